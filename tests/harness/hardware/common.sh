# shellcheck shell=bash
# What the tests of the hardware source share. model/model.h explains the MODEL_ variables.
# shellcheck source=../common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

how=on_model
export MODEL_LOG=$scratch/model.log

# The model takes its records of mappings from the real kernel.
if ! "$tools/drive_$how" --source hardware --mode exec /bin/true </dev/null 2>notices.txt; then
    expect_notice 'PT is forbidden'
    skip "this user may not call perf_event_open"
fi

on_model() {
    : >"$MODEL_LOG"
    drive --source hardware "$@"
}

# start_at_main PROGRAM: in fork and snapshot mode, what comes before is not stepped.
start_at_main() {
    export MODEL_MAIN=$((0x$(address_of main "$1") - 0x$(address_of _start "$1")))
}

expect_logged() {
    grep -qx "$1" "$MODEL_LOG" || fail "the model never said '$1'"
}
