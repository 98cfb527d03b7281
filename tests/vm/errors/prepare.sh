# shellcheck shell=bash
# Lists the module's RDMA imports, and makes a copy of it with one CRC altered.
grep -q '^CONFIG_MODVERSIONS=y' "$KDIR/.config" || exit 0

nm --undefined-only "$KO" | awk '$2 ~ /^_*(ib|rdma)_/ { print $2 }' | sort >imports
modprobe --dump-modversions "$KO" | awk '{ print $2, $1 }' | sort | join imports - >module.crcs
awk '{ print $2, $1 }' "$KDIR/Module.symvers" | sort | join imports - >kernel.crcs

CRC=$(awk '$1 == "ib_register_client" { print $2 }' kernel.crcs) perl -0777 -pe \
	'my ($old, $new) = map { pack "V", hex($ENV{CRC}) ^ $_ } 0, 1; s/\Q$old\E/$new/g' <"$KO" >altered.ko
