#!/usr/bin/env bash
# usage: triage_kinds_test.sh KIND
# The kind, the stack and the bucket of each bug, in one kind of program.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

control='control of the instruction pointer'
crashes=(A C D E G H J K M N P0 P1 P7 'R\x01' 'R\x01\x28' 'R\x01\x3e' SA 'S\x00' T W WAAAA WAAAAAAAA Z)
buckets='A C D E G H J K M N P0+P1+P7 Rx01+Rx01x28+Rx01x3e SA+Sx00 T W+WAAAA+WAAAAAAAA Z'

# check_c LIBRARY_FRAMES START_FRAMES [HANDLED_KIND]: patterns for what a static program has more of.
check_c() {
    local more=$1 start=$2
    expect_equal buckets "$buckets" "$(groups)"
    expect_bug A abort "${more}abort give_up act main$start"
    expect_equal message 'the \x1btable is full' "$(of_bug A .message)"
    expect_bug C 'null write' "compare ${more}qsort(_r)? (qsort )?in_callback act main$start"
    expect_bug D 'double free' "$more(_*c?free|__libc_free) free_twice act main$start"
    expect_bug E 'stack exhaustion' "(ping pong |pong ping ){1,2}(ping )?act main$start"
    expect_bug G 'null write' "null_write after_signal act main$start"
    expect_bug H "${3:-null write}" "null_write behind_handler act main$start"
    expect_bug J 'null write' "null_write after_longjmp act main$start"
    expect_bug K 'null write' "null_write after_long_run act main$start"
    expect_bug M 'null read' "[a-z_]*strlen[a-z0-9_]* measure_one act main$start"
    expect_bug Rx01 'wild read' "read_at act main$start"
    expect_bug SA "$control" "smash act main$start"
    expect_bug T 'null write' "null_write in_thread.*"
    expect_bug W "$control" "call_pointer act main$start"
    expect_bug Z 'arithmetic error' "act main$start"
}

case $1 in
plain)
    build_bugs bugs -O0 -g
    inputs in "${crashes[@]}"
    triage -i in -- ./bugs @@
    check_c '' ''
    expect_equal 'the fault' '["0x0","0x0",true]' "$(of_bug J '[.address, .registers.rax, .repeats_alone]')"
    expect_equal 'the line' "bugs.c:$(grep -n 'nowhere = 1' "$here/bugs.c" | cut -d: -f1)" "$(of_bug J '.frames[0].source')"
    expect_equal 'the target' '["ret","call","0x41414141"]' \
        "$(jq -c '[.buckets[0].instruction, .buckets[1].instruction[:4], .buckets[1].address]' bugs.json)"

    inputs more F O0 O3 U B I L1 L7
    triage -i more --timeout 600 -- ./bugs @@
    expect_equal buckets 'B F I L1+L7 O0+O3 U' "$(groups)"
    expect_bug F 'null write' 'null_write in_child act main'
    expect_bug O0 'heap overflow' '(free )?overflow act main'
    expect_bug U 'use after free' 'use_freed act main'
    expect_equal 'a silent error' '[false,"malloc","free"]' \
        "$(of_bug U '[.repeats_alone, .allocated[0].function, .freed[0].function]')"
    expect_bug B hang 'pause block act main'
    expect_bug I hang 'idle act main'
    expect_bug L1 hang 'spin act main'
    ;;
optimized)
    build_bugs bugs -O2 -s -fno-plt
    inputs in "${crashes[@]}"
    triage -i in -- ./bugs @@
    expect_equal buckets "$buckets" "$(groups)"
    expect_bug C 'null write' 'sub_\w+ qsort sub_\w+ sub_\w+ main'
    expect_bug J 'null write' 'sub_\w+ sub_\w+ sub_\w+ main'
    expect_bug M 'null read' 'strlen sub_\w+ sub_\w+ main'
    ;;
static)
    build_bugs bugs -O1 -static
    inputs in "${crashes[@]}"
    triage -i in -- ./bugs @@
    check_c '([a-zA-Z0-9_.]+ )*' '.*'
    strip bugs && triage -i in -- ./bugs @@
    expect_equal 'buckets with no names' "$buckets" "$(groups)"
    ;;
emulated)
    need_qemu
    build_bugs bugs -O1
    inputs in "${crashes[@]}"
    triage -i in --source emulated -- ./bugs @@
    check_c '' '' 'bad write'
    ids=$(jq -c '[.buckets[].id] | sort' bugs.json)
    triage -i in --source native -- ./bugs @@
    expect_equal 'the ids on another source' "$ids" "$(jq -c '[.buckets[].id] | sort' bugs.json)"
    ;;
c++)
    c++ -O2 -o bugs "$here/bugs.cc"
    inputs in T V0 V3 W
    triage -i in -- ./bugs
    expect_equal buckets 'T V0+V3 W' "$(groups)"
    expect_bug T 'null write' 'crash\(\) catcher\(\) main'
    expect_bug V0 abort '__cxa_throw thrower.* main'
    [[ $(of_bug V0 .message) == *std::runtime_error*'too deep' ]] || fail "no message in $(cat bugs.txt)"
    ;;
asan)
    # clang links the sanitizer into the program, where stripping takes most of its names.
    command -v clang >/dev/null || skip "clang is not installed"
    clang -fsanitize=address -s -o bugs "$here/sanitized.c"
    inputs in A Aa B C D
    triage -i in -- ./bugs
    expect_equal buckets 'A+Aa B C D' "$(groups)"
    expect_bug A 'heap overflow' '.* main'
    expect_equal 'the own frames' 2 "$(of_bug C '[.frames[] | select(.own)] | length')"
    ;;
ubsan)
    gcc -fsanitize=undefined -o bugs "$here/sanitized.c"
    inputs in I M
    triage -i in -- ./bugs
    expect_bug I 'sanitizer report' '.* add main'
    [[ $(of_bug I .gdb) == *halt_on_error* ]] || fail "gdb would not stop: $(cat bugs.txt)"
    [[ $(of_bug M .message) == *'misaligned address'* ]] || fail "no message in $(cat bugs.txt)"
    ;;
rust)
    has_rust || skip "rustc is not installed"
    rustc -O -o bugs "$here/bugs.rs"
    inputs in IA IB R Ra U
    triage -i in -- ./bugs
    expect_equal buckets 'IA+IB R+Ra U' "$(groups)"
    expect_bug IA panic '.* bugs::index[^ ]* bugs::main.*'
    expect_bug R 'stack exhaustion' 'bugs::recurse.*'
    [[ $(of_bug U .message) == *bugs.rs:11:*unwrap* ]] || fail "no message in $(cat bugs.txt)"
    ;;
go)
    command -v go >/dev/null || skip "go is not installed"
    go build -ldflags=-s -o bugs "$here/bugs.go"
    inputs in IA IB N Na
    triage -i in -- ./bugs
    expect_equal buckets 'IA+IB N+Na' "$(groups)"
    expect_bug IA panic '.* main.index main.main.*'
    expect_bug N panic '.* main.follow main.main.*'
    [[ $(of_bug IA .message) == 'panic: '*'index out of range'* ]] || fail "no message in $(cat bugs.txt)"
    ;;
esac
