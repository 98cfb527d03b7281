# shellcheck shell=bash
# The library of the guest tests; docs/lab.md describes it.
set -u
shopt -s inherit_errexit

. /repo/scripts/lab/guest/peers.sh
. /repo/tests/vm/lib/cases.sh
. /repo/tests/vm/lib/guests.sh
. /repo/tests/vm/lib/module.sh
. /repo/tests/vm/lib/system.sh
