#!/usr/bin/env bash
# libFuzzer finds the example library's bug by our coverage.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

libfuzzer=$PTEDGE_BUILD/bin/ptedge-libfuzzer
[[ -x $libfuzzer ]] || skip "libFuzzer's archive was not found"
library=(--library "$examples/libarchive.so" --function archive_parse)

mkdir corpus
expect_exit 77 'target crashed: heap overflow' "$libfuzzer" corpus "$seeds/archive" -seed=1 \
    -runs=1000000 -max_len=32 -- "${library[@]}"
expect_exit 77 'target crashed: heap overflow' "$libfuzzer" crash-* -- "$examples/unarchive" @@

# Random changes do not pass these three magic values.
mkdir magic
expect_exit 77 'target crashed: Aborted' "$libfuzzer" magic "$seeds/magic" -seed=1 -runs=20000 \
    -- "$examples/magic" @@

expect_exit 2 'always 64K' "$libfuzzer" -- --map-size 1M "${library[@]}"
expect_exit 2 'Usage' "$libfuzzer" corpus
expect_exit 1 'no_such_function' "$libfuzzer" -- --library "$examples/libarchive.so" --function no_such_function
