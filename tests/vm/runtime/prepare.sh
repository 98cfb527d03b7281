# shellcheck shell=bash
mkdir -p tree/scripts
cp -a /repo/{Makefile,Kbuild,bindings} tree
cp -a /repo/scripts/build tree/scripts
mkdir -p tree/src
cp -a /repo/src/{os,os.rs,sys.rs} tree/src
cp -a "$SCENARIO/main.rs" tree/src/ib_rdma_lat_main.rs
make -C tree -j2 RUNTIME=own
