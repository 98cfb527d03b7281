# shellcheck shell=bash
cp --update "$SCENARIO/warn.c" .
echo 'obj-m := warn.o' >Kbuild
make -C "$KDIR" M="$PWD" modules
