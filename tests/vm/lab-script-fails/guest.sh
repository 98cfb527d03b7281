#!/bin/bash
# One failing script fails the run.
# lab: guests=2 kernels= all=checked cpus=1 module=no rdmalat=no fails=status_3
((GUEST == 1)) || exit 3
