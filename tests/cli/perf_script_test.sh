#!/usr/bin/env bash
# Linux perf decodes what `ptedge record` writes to the same branches and instructions.
# shellcheck source=../libdecode/perf/common.sh
source "$(dirname "$0")/../libdecode/perf/common.sh"
scenes64=$1 scenes32=$2

# record FILE SCENES ARGUMENT...
record() {
    "$PTEDGE" record -o "$1" --source native "${@:3}" <<<"$2"
}

record linked.data "branches 300 callbacks 3 jumps 2 plugins 1" -- "$scenes64"
expect_perf_agrees linked.data
grep -q liblinked <(perf script -i linked.data --itrace=b -F ip,dso) || fail "no library is traced"

record threads.data "threads 11 children 2" -- "$scenes64"
expect_perf_agrees threads.data
expect_equal "threads and processes" 14 "$(cut -d' ' -f1 actual.txt | uniq | wc -l)"

record whole.data "branches 10" --module '*' -- "$scenes64"
expect_perf_agrees whole.data

has_qemu "a 32-bit program, and the emulated source's small chunks" || exit 0
record narrow.data "branches 300 threads 2" --source emulated --mode fork -- "$scenes32"
expect_perf_agrees narrow.data

# A thread's trace in several chunks.
record long.data "branches 20000" --source emulated -- "$scenes64"
(($(perf report -D -i long.data | grep -c 'RECORD_AUXTRACE ') > 2)) || fail "too few chunks"
branches_by_perf long.data >expected.txt
taken_edges long.data >actual.txt
expect_same "branches of long.data" expected.txt actual.txt
