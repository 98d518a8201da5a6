#!/usr/bin/env bash
# `ptedge record` with the hardware source, on the model of the CPU and the kernel.
# shellcheck source=../libdecode/perf/common.sh
source "$(dirname "$0")/../libdecode/perf/common.sh"
on_model=$1
export MODEL_MAIN=0

# record PROGRAM OPTION...
record() {
    "$on_model" record -o t.data --source hardware "${@:2}" "$1" 2>recorded.txt && return
    grep -q 'PT is forbidden' recorded.txt && skip "this user may not call perf_event_open"
    fail "$(cat recorded.txt)"
}

vdso_instructions() {
    perf script -i t.data --itrace=i1i -F ip,dso | grep -c vdso
}

for program in "$2" "$3"; do
    for mode in exec fork; do
        rm -rf .debug
        record "$program" --mode $mode
        expect_perf_agrees t.data
        (($(vdso_instructions) > 0)) || fail "the vdso did not run in $program"
        expect_equal "warnings" "" "$("$PTEDGE" edges t.data 2>&1 >edges.txt)"
    done
done

# The last was a 32-bit program, whose vdso this process does not have.
rm -r .debug
expect_exit 0 'vdso32.* is missing' "$PTEDGE" edges t.data
