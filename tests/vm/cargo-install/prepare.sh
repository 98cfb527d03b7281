#!/bin/bash
# Commits the working tree to a repository of its own, and installs rdmalat from that.
rm -rf source installed build
git init --quiet source
git -C source --work-tree=/repo add --all
git -C source -c user.name=lab -c user.email=lab@localhost commit --quiet --message "The working tree"

# With the lab's target folder, cargo would take the working tree's build for that of the clone.
export CARGO_TARGET_DIR=$PWD/build
install=(cargo install --git "file://$PWD/source" --locked --debug --root installed rdmalat)
# Offline, cargo will not clone even a local repository. Online, it clones and then fails to reach the registry.
CARGO_NET_OFFLINE=false CARGO_NET_RETRY=0 "${install[@]}" || "${install[@]}"
