# shellcheck shell=bash
# One key serves as every guest's host key and as root's own.
[[ -f key ]] || ssh-keygen -q -t ed25519 -N '' -C lab -f key
