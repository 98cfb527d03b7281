// SPDX-License-Identifier: GPL-2.0

/* Sockets that siw owns. */

#include <net/inet6_hashtables.h>
#include <net/sock.h>
#include <net/tcp.h>

#define TCP_HASH (init_net.ipv4.tcp_death_row.hashinfo)

/* Older kernels want the table named beside its namespace. */
#ifdef HAVE_TCP_LOOKUP_BY_NET
#define TCP_TABLE &init_net
#else
#define TCP_TABLE &init_net, TCP_HASH
#endif
struct sock *shim_tcp4_lookup(const struct sockaddr_in *local, const struct sockaddr_in *peer, int interface) { guard(rcu)(); return inet_lookup(TCP_TABLE, NULL, 0, peer->sin_addr.s_addr, peer->sin_port, local->sin_addr.s_addr, local->sin_port, interface); }
#if IS_ENABLED(CONFIG_IPV6)
struct sock *shim_tcp6_lookup(const struct sockaddr_in6 *local, const struct sockaddr_in6 *peer, int interface) { guard(rcu)(); return inet6_lookup(TCP_TABLE, NULL, 0, &peer->sin6_addr, peer->sin6_port, &local->sin6_addr, local->sin6_port, interface); }
#else
struct sock *shim_tcp6_lookup(const struct sockaddr_in6 *local, const struct sockaddr_in6 *peer, int interface) { return NULL; }
#endif

unsigned int shim_tcp_last_bucket(void) { return TCP_HASH->ehash_mask; }
bool shim_tcp_bucket_is_empty(unsigned int bucket) { return hlist_nulls_empty(&TCP_HASH->ehash[bucket].chain); }
void shim_tcp_lock_bucket(unsigned int bucket) { spin_lock_bh(inet_ehash_lockp(TCP_HASH, bucket)); }
void shim_tcp_unlock_bucket(unsigned int bucket) { spin_unlock_bh(inet_ehash_lockp(TCP_HASH, bucket)); }
struct sock *shim_tcp_first_in_bucket(unsigned int bucket) { return sk_nulls_head(&TCP_HASH->ehash[bucket].chain); }
struct sock *shim_tcp_next_in_bucket(const struct sock *sk) { return sk_nulls_next(sk); }

bool shim_sk_fullsock(const struct sock *sk) { return sk_fullsock(sk); }
bool shim_sk_is_listening(const struct sock *sk) { return READ_ONCE(sk->sk_state) == TCP_LISTEN; }
bool shim_sk_is_established(const struct sock *sk) { return READ_ONCE(sk->sk_state) == TCP_ESTABLISHED; }
bool shim_sk_has_unread_data(const struct sock *sk) { return !skb_queue_empty(&sk->sk_receive_queue); }
void shim_sk_data_ready(struct sock *sk) { READ_ONCE(sk->sk_data_ready)(sk); }
void shim_lock_sock(struct sock *sk) { lock_sock(sk); }
void shim_sk_halve_backlog(struct sock *sk) { WRITE_ONCE(sk->sk_max_ack_backlog, READ_ONCE(sk->sk_max_ack_backlog) / 2); }
void shim_sk_never_wait_for_data(struct sock *sk) { WRITE_ONCE(sk->sk_rcvtimeo, 0); }
void shim_local_bh_disable(void) { local_bh_disable(); }
void shim_local_bh_enable(void) { local_bh_enable(); }

typedef void (*shim_sk_callback)(struct sock *sk);
void shim_sk_lock_callbacks(struct sock *sk) { write_lock_bh(&sk->sk_callback_lock); }
void shim_sk_unlock_callbacks(struct sock *sk) { write_unlock_bh(&sk->sk_callback_lock); }
shim_sk_callback shim_sk_state_callback(const struct sock *sk) { return READ_ONCE(sk->sk_state_change); }
shim_sk_callback shim_sk_space_callback(const struct sock *sk) { return READ_ONCE(sk->sk_write_space); }
void shim_sk_set_state_callback(struct sock *sk, shim_sk_callback callback) { smp_store_release(&sk->sk_state_change, callback); }
void shim_sk_replace_state_callback(struct sock *sk, shim_sk_callback old, shim_sk_callback new) { (void)cmpxchg(&sk->sk_state_change, old, new); }
bool shim_sk_has_one_callback_for_both(const struct sock *sk) { return shim_sk_state_callback(sk) == shim_sk_space_callback(sk); }
void shim_callback_name(shim_sk_callback callback, char *name, size_t size) { snprintf(name, size, "%ps", callback); }
