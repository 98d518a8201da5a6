#!/usr/bin/env bash
# --socket, --input-in and --exit give the hardware source the edges that the native source has.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
server=$1 buried=$2 library=$3
export MODEL_FILTERS=2

if ! "$tools/drive_$how" --source hardware --exit cleanup "$buried" </dev/null 2>notices.txt; then
    expect_notice 'Linux 5.11'
    skip "this kernel is older than 5.11"
fi

# compare ENDINGS MODE DRIVE_ARGUMENT...: with the lines of the file "inputs". To step through the
# restoring of a snapshot is slow, so most use forks.
compare() {
    how=native drive --edges --mode "${@:2}" <inputs | by_run >expected
    grep -q edge expected || fail "no edges in ${*:2}"
    on_model --edges --mode "${@:2}" <inputs | by_run >actual
    expect_same "edges of ${*:2}" expected actual
    expect_equal "runs of ${*:2}" "$1" "$(grep -v edge actual | cut -d' ' -f2- | paste -sd,)"
    expect_notice "mode $2,"
}

printf HEADsample >sample
printf '%s\n' abc BUG >inputs
compare 'exit 0,signal 6' snapshot --function parse --input-in rsi,rdx "$buried" sample
compare 'exit 0,exit 0' fork --function "${library##*/}:hidden" --exit abort "$buried" sample "$library"

# A nested call returns to the same place. The breakpoint is there again for the next run.
expect_equal "nested calls" 'exit 0,exit 0,signal 6' \
    "$(printf '%s\n' '(x' x '(BUG' | how=on_counter drive --source hardware --function parse --input-in rsi,rdx "$buried" sample | endings)"

printf '%s\n' HEADabc nothing >inputs
compare 'exit 0,exit 7' fork --exit cleanup "$buried" @@

printf '%s\n' abc BUG >inputs
compare 'exit 0,signal 6' fork --socket 47391 "$server" tcp 4 poll plain
compare 'exit 0,signal 6' snapshot --socket udp:47391 "$server" udp 6 block plain
printf '%s\n' abc >inputs
compare 'exit 0' fork --socket 47391 "$server" tcp 4 block thread

expect_exit 1 'needs fork or snapshot mode' \
    "$tools/ptedge_on_model" run --source hardware --mode exec --exit cleanup "$buried"
