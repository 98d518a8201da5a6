#!/usr/bin/env bash
# What afl-fuzz finds with our coverage, dictionary and mutator.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

# fuzz OUT RUNS ARGUMENT...
fuzz() {
    quietly "$PTEDGE" fuzz -o "$1" -E "$2" -s 1 -t 2000 "${@:3}"
}

until_crash() {
    AFL_BENCH_UNTIL_CRASH=1 fuzz "$@"
    (($(found "$1" crashes) > 0)) || fail "no crash in $1"
}

until_crash program 200000 -i "$seeds/archive" -- "$examples/unarchive" @@
expect_equal stability 100.00% "$(statistic program stability)"
grep -q '^heap overflow' program/default/heap_errors/*.txt || fail "the crash is not the planted one"

library=(-i "$seeds/archive" --library "$examples/libarchive.so" --function archive_parse)
until_crash library 200000 "${library[@]}"
until_crash wrapper 200000 -i "$seeds/archive" --library "$examples/libwrapper.so"

# The dynamic linker does the same for every input, so its map is constant.
fuzz blind $(($(statistic library execs_done) + 5000)) "${library[@]}" --module ld-linux-x86-64.so.2
expect_equal "the queue with a constant map" 1 "$(found blind queue)"
expect_equal "crashes with a constant map" 0 "$(found blind crashes)"

# The mutator follows its own finds through all three magic values, without waiting for the queue.
# pass_magic OUT ARGUMENT...
pass_magic() {
    until_crash "$1" 1000 -i "$seeds/magic" --no-dictionary "${@:2}"
    expect_equal "the mutator's crashes in $1" 1 "$(found "$1" crashes 'src:000000*op:ptedge,branch:')"
}

pass_magic magic -- "$examples/magic"
pass_magic named-file -f "$PWD/input" -- "$examples/magic" "$PWD/input"
if ! cc -m32 "$seeds/../magic.c" -o magic32 2>/dev/null; then
    skip_part "the mutator on a 32-bit target" "gcc-multilib is not installed"
elif has_qemu "the mutator on a 32-bit target"; then
    pass_magic by-constants -- ./magic32 @@
fi

fuzz dictionary 1 -i "$seeds/magic" --no-mutator -- "$examples/magic"
grep -aq 'Loaded 3 autodictionary entries' log.txt || fail "no dictionary: $(cat log.txt)"

# A crash that needs an earlier input is counted, not reported.
inputs stateful R. F.
cp stateful/{F.,last} # versions of AFL++ take the seeds in opposite orders
fuzz state 1 -i stateful --library "$outcomes_library" --function act
grep -q 'did not repeat' state/default/ptedge.log || fail "the crash was not checked"

if grep -qs 'raise --map-size' program/default/ptedge.log; then fail "a roomy map was called crowded"; fi
fuzz crowded 1 -i "$seeds/magic" --map-size 64 --module '*' -- "$examples/magic" @@
grep -q 'raise --map-size' crowded/default/ptedge.log || fail "no word of a crowded map"
