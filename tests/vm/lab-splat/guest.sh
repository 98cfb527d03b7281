#!/bin/bash
# A kernel warning fails the run, although the script succeeds.
# lab: kernels= all=checked cpus=1 module=no rdmalat=no fails=WARNING
insmod "$FILES/warn.ko"
