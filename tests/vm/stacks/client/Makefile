# SPDX-License-Identifier: GPL-2.0
# The usual Makefile, which knows nothing of RDMA stacks.
obj-m := client.o

all:
	$(MAKE) -C /lib/modules/$(shell uname -r)/build M=$(PWD) modules
