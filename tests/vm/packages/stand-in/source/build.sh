#!/bin/sh
# build.sh RELEASE TREE: builds STAND-INS that export the names of the kernel's own RDMA core, and their tree.
set -eu
kernel=/lib/modules/$1

for module in ib_core rdma_cm; do
	{
		echo '#include <linux/module.h>'
		echo 'MODULE_LICENSE("GPL"); MODULE_DESCRIPTION("stand-in"); MODULE_VERSION("@VERSION@");'
		awk -v module="/$module\$" '$3 ~ module && $2 !~ /^__(SC|trace)/ {
			printf "char %s; EXPORT_SYMBOL_GPL(%s);\n", $2, $2
		}' "$kernel/build/Module.symvers"
	} >"$module.c"
done
echo 'obj-m := ib_core.o rdma_cm.o' >Kbuild
make -C "$kernel/build" M="$PWD" modules

mkdir -p "$2/include"
cp -r "$kernel/source/include/rdma" "$2/include"
cp Module.symvers "$2"
echo "KVERSION=$1" >"$2/configure.mk.kernel"
