#!/bin/bash
# Prints src/ffi/generated.rs. Needs bindgen, rustfmt, libibverbs-dev and librdmacm-dev:
#   cargo xtask lab exec /repo/cli/verbs/bindings/generate.sh >cli/verbs/src/ffi/generated.rs
#
# The result is committed so that building rdmalat needs none of those. It holds for every
# architecture, because the C library's types are left to the libc crate.
set -euo pipefail

bindgen "$(dirname "$0")/rdma.h" \
	--rust-target 1.82 --use-core --ctypes-prefix libc \
	--disable-header-comment --no-doc-comments --no-layout-tests \
	--no-derive-debug --no-prepend-enum-name --default-non-copy-union-style manually_drop \
	--raw-line '// Made by bindings/generate.sh. Do not edit.' \
	--raw-line 'use libc::{pthread_cond_t, pthread_mutex_t, sockaddr, sockaddr_in, sockaddr_in6, sockaddr_storage};' \
	--allowlist-type '(ibv|rdma)_.*_fn' \
	--allowlist-type 'ibv_(access_flags|port_attr|qp_attr_mask|send_flags)' \
	--allowlist-var 'RDMA_(OPTION_ID.*|UDP_QKEY)' \
	--blocklist-type '(__)?pthread.*|__atomic.*|sockaddr.*|in6?_(addr|port).*|sa_family_t' |
	rustfmt --edition 2024
