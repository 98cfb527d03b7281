// SPDX-License-Identifier: GPL-2.0

/* Addresses go as void pointers: their type in these calls differs between kernels. */

int shim_tcp_create(struct net *net, int family, struct socket **sock, bool kern)
{
	return __sock_create(net, family, SOCK_STREAM, IPPROTO_TCP, sock, kern);
}

int shim_kernel_bind(struct socket *sock, void *addr, int len)
{
	return kernel_bind(sock, addr, len);
}

int shim_kernel_connect_nowait(struct socket *sock, void *addr, int len)
{
	return kernel_connect(sock, addr, len, O_NONBLOCK);
}

int shim_kernel_accept_nowait(struct socket *sock, struct socket **accepted)
{
	return kernel_accept(sock, accepted, O_NONBLOCK);
}

int shim_kernel_getpeername(struct socket *sock, void *addr)
{
	return kernel_getpeername(sock, addr);
}

int shim_kernel_send_nowait(struct socket *sock, const void *data, size_t len)
{
	struct msghdr message = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	struct kvec piece = { (void *)data, len };

	return kernel_sendmsg(sock, &message, &piece, 1, len);
}

int shim_kernel_recv_nowait(struct socket *sock, void *data, size_t len)
{
	struct msghdr message = {};
	struct kvec piece = { data, len };

	return kernel_recvmsg(sock, &message, &piece, 1, len, MSG_DONTWAIT);
}

void shim_sock_set_reuseaddr(struct socket *sock)
{
	sock_set_reuseaddr(sock->sk);
}

void shim_sock_set_keepalive(struct socket *sock)
{
	sock_set_keepalive(sock->sk);
}

void shim_tcp_set_nodelay(struct socket *sock)
{
	tcp_sock_set_nodelay(sock->sk);
}

int shim_tcp_set_keepidle(struct socket *sock, int seconds)
{
	return tcp_sock_set_keepidle(sock->sk, seconds);
}

int shim_tcp_set_keepintvl(struct socket *sock, int seconds)
{
	return tcp_sock_set_keepintvl(sock->sk, seconds);
}
