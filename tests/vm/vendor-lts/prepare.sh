# shellcheck shell=bash
mkdir -p inbox/scripts
cp -a /repo/{Makefile,Kbuild,bindings,src} inbox
cp -a /repo/scripts/build inbox/scripts
make -C inbox -j2 STACK=inbox
