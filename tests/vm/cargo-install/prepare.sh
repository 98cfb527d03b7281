#!/bin/bash
# Commits the working tree to a repository of its own, and installs rdmalat from that.
rm -rf source installed
git init --quiet source
git -C source --work-tree=/repo add --all
git -C source -c user.name=lab -c user.email=lab@localhost commit --quiet --message "The working tree"

# Offline, cargo will not clone even a local repository. The debug profile reuses the lab's builds.
CARGO_NET_OFFLINE=false CARGO_NET_RETRY=0 \
	cargo install --git "file://$PWD/source" --locked --debug --root installed rdmalat
