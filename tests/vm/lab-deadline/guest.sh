#!/bin/bash
# A script that never ends fails the run.
# lab: deadline=2 kernels= all=checked cpus=1 module=no rdmalat=no fails=did_not_finish
sleep infinity
