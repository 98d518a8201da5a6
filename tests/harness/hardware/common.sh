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

# Numbers each edge by its run, adds up the counts of equal ones, and keeps how each run ended.
by_run() {
    awk '$1 == "edge" { count = $NF; NF--; sum[run + 0 " " $0] += count }
         $1 != "edge" && $1 != "instruction" {
             match($0, /(exit|signal) [0-9]+( lost)?( damaged)?( [0-9]+ [0-9a-f]+)?$/)
             ending = substr($0, RSTART); sub(/ [0-9]+ [0-9a-f][0-9a-f][0-9a-f][0-9a-f]+$/, "", ending)
             print run++, ending }
         END { for (line in sum) print line, sum[line] }' | sort
}

expect_logged() {
    grep -qx "$1" "$MODEL_LOG" || fail "the model never said '$1'"
}
