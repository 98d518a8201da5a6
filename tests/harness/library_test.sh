#!/usr/bin/env bash
# usage: library_test.sh SOURCE
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
use_source "$1"

printf '%s\n' abc '' aei bug abc >inputs
for bits in "${widths[@]}"; do
    library=$programs/libfuzzed$bits.so
    drive --library "$library" <inputs >looped
    expect_notice 'mode loop, workers 2,'
    expect_equal "$library" 'exit 0,exit 0,exit 0,signal 6,exit 0' "$(endings <looped)"
    drive --library "$library" --mode fork <inputs >forked
    expect_same "a loop's edges" forked looped
done
[[ $how == untraced ]] || expect_equal "distinct results" 4 "$(awk '{ print $NF }' looped | sort -u | wc -l)"

library=$programs/libfuzzed64.so
expect_equal "a library that needs its own thread" 'exit 0,exit 0,exit 0,signal 6,exit 0' \
    "$(drive --library "$library" --env EARLY_THREAD=1 --timeout 60000 <inputs | endings)"

# A loop keeps the library's state from call to call, and a snapshot does not.
expect_equal "state in a loop" 'exit 0,exit 0,signal 6,exit 0,exit 0' \
    "$(drive --library "$library" --function crash_on_third_call <inputs | endings)"
expect_equal "state in a snapshot" 'exit 0,exit 0,exit 0,exit 0,exit 0' \
    "$(drive --library "$library" --function crash_on_third_call --mode snapshot <inputs | endings)"
expect_notice 'workers 1,'

seq 120 | drive --library "$library" --function leak >/dev/null
expect_notice 'workers 2,'
