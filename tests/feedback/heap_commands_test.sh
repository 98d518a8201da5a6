#!/usr/bin/env bash
# Heap checking as the commands and the fuzzers offer it.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh" "" ""
built=$1 program=$1/heap_acts64

# says PATTERN COMMAND...
says() {
    "${@:2}" >said.txt 2>&1 || fail "${*:2}: $(cat said.txt)"
    grep -qE -- "$1" said.txt || fail "${*:2} did not say '$1': $(cat said.txt)"
}

checked=("$PTEDGE" run --heap-check all)
inputs in one_byte over_read strings never_freed free_twice
one_byte='heap overflow: a write at offset 13 of a block of 13 bytes'

says "^outcome  crashed with $one_byte" "${checked[@]}" -- "$program" in/one_byte
says '^heap     no error found' "${checked[@]}" -- "$program" in/strings
says '^heap     not checked; --heap-check all' "$PTEDGE" run -- "$program" in/one_byte
says '^heap     double free' "${checked[@]}" -- "$program" in/free_twice
grep -q '^outcome  crashed with signal 6' said.txt || fail "a crash lost its own signal"
expect_exit 2 'takes off, new or all' "$PTEDGE" run --heap-check some -- "$program"

# Every way in, and every way for a run to end.
never_freed='offset 5 of a block of 5 bytes'
printf never_freed | says "$never_freed" "${checked[@]}" -- "$program"
says "$never_freed" "${checked[@]}" --mode exec -- "$program" <in/never_freed
says "$never_freed" "${checked[@]}" -f fixed -- "$program" fixed <in/never_freed
[[ ! -e fixed ]] || fail "-f left its file"
says "$never_freed" "${checked[@]}" --library "$built/libheap_acts_library.so" --function act <in/never_freed
says "$never_freed" "${checked[@]}" --function act -- "$program" <in/never_freed
says 'a read at offset 20' "${checked[@]}" --function act -- "$program" <in/over_read
says "$one_byte" "${checked[@]}" --follow-exec -- sh -c "'$program' in/one_byte; true"
if has_qemu "beside the emulated source"; then
    says "$one_byte" "${checked[@]}" --source emulated -- "$program" in/one_byte
fi

says 'no error found' "${checked[@]}" -- "$built/heap_objects"
says 'write at offset 20 of a block of 20 bytes' "${checked[@]}" -- "$built/heap_objects" array
says 'read at offset 256 of a block of 256 bytes' "${checked[@]}" -- "$built/heap_objects" aligned
says 'use after free: a read at offset 4 of a block of 16' "${checked[@]}" -- "$built/heap_objects" vector

# What cannot be checked is said to be so, once.
says 'not checked: the target is linked statically' "$PTEDGE" cover -i in -- "$built/heap_acts_static" @@
expect_equal notices 1 "$(grep -c 'not checked' said.txt)"
says 'not checked: the target has its own allocator' "${checked[@]}" \
    --env "LD_PRELOAD=$built/libheap_own_allocator.so" -- "$program" in/one_byte
says 'calls no malloc; if it has its own allocator' "${checked[@]}" -- "$built/heap_pool"

# A campaign finds an error that no edge and no count tells of, and the tools repeat it.
inputs seeds 'xx'
AFL_BENCH_UNTIL_CRASH=1 quietly "$PTEDGE" fuzz -i seeds -o out -s 1 -E 200000 -- "$built/heap_lengths" @@
crash=$(find out/default/crashes -name 'id:000000*')
[[ $crash ]] || fail "no crash: $(tail log.txt)"
says 'heap overflow: a write at offset 20 of a block of 20 bytes' cat out/default/heap_errors/*.txt
says '^outcome  crashed with heap overflow' "$PTEDGE" run -- "$built/heap_lengths" "$crash"
says 'id:000000.*: heap overflow' "$PTEDGE" cover -i out -- "$built/heap_lengths" @@
quietly afl-tmin -i "$crash" -o smallest -- "$PTEDGE" run -- "$built/heap_lengths" @@
expect_equal "the smallest input" 21 "$(wc -c <smallest)"

quietly "$PTEDGE" fuzz -i seeds -o off -s 1 -E 500 --heap-check off -- "$built/heap_lengths" @@
expect_equal "checks when off" 0 "$(statistic off heap_checks)"

# An error in the only seed does not keep a campaign from starting.
inputs faulty one_byte
quietly "$PTEDGE" fuzz -i faulty -o on -s 1 -E 100 --no-mutator -- "$program" @@
says 'the first input already has an error' cat on/default/ptedge.log
