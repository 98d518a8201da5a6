#!/usr/bin/env bash
# libFuzzer finds the example library's bug by our coverage, and not with a constant map.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

libfuzzer=$PTEDGE_BUILD/bin/ptedge-libfuzzer
[[ -x $libfuzzer ]] || skip "libFuzzer's archive was not found"
library=(--library "$examples/libarchive.so" --function archive_parse)

mkdir corpus
expect_exit 77 'target crashed: Segmentation' "$libfuzzer" corpus "$seeds/archive" -seed=1 \
    -runs=1000000 -max_len=32 -- "${library[@]}"
grep -qF ../~ crash-* || fail "the crash is not the planted one"

expect_exit 2 'Usage' "$libfuzzer" corpus
expect_exit 1 'no_such_function' "$libfuzzer" -- --library "$examples/libarchive.so" --function no_such_function
