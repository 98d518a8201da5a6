# shellcheck shell=bash
# Leaves run.data in the working folder: a recording of a real program, with the C library.
# shellcheck source=../../lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../lib.sh"

export HOME=$PWD
seq 300 | rev >lines
"$PTEDGE" record -o run.data --source native --mode exec --module sort --module libc \
    -- "$(type -P sort)" --parallel=1 lines >/dev/null 2>&1 || fail "cannot record sort"
