#!/usr/bin/env bash
# usage: exact_test.sh SOURCE-BITS
# The source's edges equal those from single-stepping the native process, by our decoder
# and by libipt's, whose instruction counts do too.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
use_source "${1%-*}"
bits=${1#*-}
scenes=$programs/scenes$bits
modules=(scenes liblinked libeven libodd exceptions)

# Adds up the counts of equal lines of one kind.
totals() {
    awk -v kind="$1" '$1 == kind { count = $NF; NF--; sum[$0] += count }
                      END { for (line in sum) print line, sum[line] }' | sort
}

# step FROM INPUT PROGRAM
step() {
    echo "$2" >input
    "$tools/single_step" -o stepped -f "$1" "${modules[@]/#/-m}" "$3" input >/dev/null
}

# compare KINDS INPUT DRIVE_ARGUMENT...
compare() {
    local kinds=$1 kind
    shift 2
    drive "$@" @@ <<<'<input' >traced
    expect_equal "end of '$(cat input)' with $*" "$(tail -1 stepped)" "$(endings <traced)"
    for kind in $kinds; do
        totals "$kind" <stepped >expected
        totals "$kind" <traced >actual
        expect_same "${kind}s of '$(cat input)' with $*" expected actual
    done
}

# check INPUT [PROGRAM]
check() {
    local program=${2:-$scenes}
    step "$(address_of main "$program")" "$1" "$program"
    compare edge "$1" --edges "$program"
    [[ $1 == *plugins* ]] || compare 'edge instruction' "$1" --libipt --mode fork "$program"
}

check 'branches 60 callbacks 1 oddities 5 oddities 0 jumps 2 atexit 0 exit 3'
check 'signals 2 two-signals 0 resume 2 survive 0 survive 1 survive 2 survive 3 survive 4'
check 'threads 3 children 2 execute 1 close 0'
check 'plugins 3 _exit 4'
for kind in 0 1 2 3 4 5; do
    check "branches 3 crash $kind"
done
check 'thread-crash 0'
((bits == 32)) || check ba "$programs/exceptions"

# Exec mode traces the start-up code as well. Stepping begins after the libraries'.
modules=(scenes)
step 0 'branches 20 signals 1 threads 2 crash 0' "$scenes"
compare edge '' --edges --mode exec --module "scenes$bits" "$scenes"

# An entry by its address, in a stripped copy.
entry=$(address_of act_all "$scenes")
strip -o "scenes$bits" "$scenes"
step "$entry" 'branches 20 signals 1' "./scenes$bits"
compare edge '' --edges --exclude 'liblinked*' --entry "$entry" "./scenes$bits"
compare edge '' --edges --exclude 'liblinked*' --entry "0x$entry" --mode fork "./scenes$bits"

# A signal can come between any two blocks, and changes no edge.
for interval in 0 200; do
    drive --edges "$scenes" <<<"timer $interval branches 500000" >traced
    expect_equal "a long run" "exit 0" "$(endings <traced)"
    totals edge <traced >"timer$interval"
done
expect_same "edges under a timer" timer0 timer200
