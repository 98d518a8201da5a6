#!/usr/bin/env bash
# usage: model_exact_test.sh BITS
# On the model, the hardware source's edges equal those from single-stepping, run after run.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
bits=$1
scenes=$programs/scenes$bits
((bits == 64)) ||
    skip_if_sanitized "it spends its time single-stepping, and other tests run the same code of ours"

# step FROM PROGRAM INPUT...
step() {
    local from=$1 program=$2 input
    shift 2
    printf '%s\n' "$@" >inputs
    for input; do
        echo -n "$input" >input
        "$tools/single_step" -f "$from" -m{scenes,liblinked,libeven,libodd,exceptions} "$program" input
    done | by_run >expected
}

# compare FILTERS DRIVE_ARGUMENT...
compare() {
    MODEL_FILTERS=$1 on_model --edges "${@:2}" @@ <inputs | by_run >actual
    expect_same "edges with $1 filters and ${*:2}" expected actual
    expect_equal "events opened" 1 "$(grep -c 'event opened' "$MODEL_LOG")"
    (($1 == 0)) || expect_logged 'filters set'
}

start_at_main "$scenes"
step "$(address_of main "$scenes")" "$scenes" 'branches 40 callbacks 1 jumps 1 exit 3' \
    'signals 1 survive 0 plugins 2' 'branches 3 crash 0' 'threads 2 children 1 execute 1 close 0' \
    'execute 0' 'branches 9'
compare $((bits == 64 ? 0 : 4)) --mode fork "$scenes"
expect_notice 'started another program with execve'
expect_logged 'wrapped inside a packet'
if ((bits == 32)); then
    step "$(address_of main "$scenes")" "$scenes" 'branches 3 exit 1' 'branches 5'
    # This makes memcpy restore the snapshot with a REP, which the model need not step through.
    compare 2 --env GLIBC_TUNABLES=glibc.cpu.hwcaps=-SSSE3,-Fast_Unaligned_Load --mode snapshot "$scenes"
    exit
fi
expect_logged 'events swapped'
compare 2 --mode snapshot "$scenes"

step "$(address_of main "$programs/exceptions")" "$programs/exceptions" a
start_at_main "$programs/exceptions"
compare 4 --mode fork "$programs/exceptions"

# In exec mode addresses are fixed, so the other program's code lies where the target's does.
step 0 "$scenes" 'execute 1 _exit 0' 'branches 2 execute 0'
compare 0 --mode exec "$scenes"
