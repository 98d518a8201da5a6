#!/usr/bin/env bash
# Static, musl and Go programs get forks and snapshots from the hardware source too, and the edges
# that the native source gives.
sources=$(realpath "$(dirname "$0")/programs")
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
export MODEL_FILTERS=2

musl-gcc -o musl "$sources/letters.c"
musl-gcc -static -o musl_static "$sources/letters.c"
GOCACHE=$scratch/cache GOPATH=$scratch/go go build -o go_letters "$sources/letters.go"

if ! "$tools/drive_$how" --source hardware --mode fork ./musl </dev/null 2>notices.txt; then
    expect_notice 'only run with --mode exec'
    skip "this kernel is older than 5.11"
fi

# from_functions PROGRAM PATTERN: keeps the endings, and the edges that leave these functions. What
# a C library or Go's scheduler does depends on addresses and on time.
from_functions() {
    nm -S -t d "$1" | awk -v pattern="$2" '$4 ~ pattern {
        for (at = $1 + 0; at < $1 + $2; at++) printf "^[0-9]+ edge [^ ]+ %x \n", at }' >wanted
    grep -E -e '^[0-9]+ (exit|signal)' -f wanted
}

# compare FILTER MODE DRIVE_ARGUMENT...: with the lines of the file "inputs".
compare() {
    how=native drive --edges --mode "${@:2}" <inputs | by_run | eval "$1" >expected
    grep -q edge expected || fail "no edges in ${*:2}"
    on_model --edges --mode "${@:2}" <inputs | by_run | eval "$1" >actual
    expect_same "edges with --mode ${*:2}" expected actual
    expect_notice "mode $2,"
}

printf '%s\n' AxA AAA 'A!' xA >inputs
compare cat snapshot ./musl
expect_equal "runs" '0 exit 12,1 exit 13,2 signal 6,3 exit 11' "$(grep -v edge actual | paste -sd,)"
expect_notice 'workers 2,'
compare cat fork --entry count ./musl_static
MODEL_KERNEL=517 compare cat snapshot --entry "0x$(address_of count musl_static)" ./musl_static
expect_logged 'filters set'

# One library in another's place.
even=$programs/libeven64.so odd=$programs/libodd64.so
compare cat snapshot ./musl "$even" "$(address_of plugin_apply "$even")" "$odd" "$(address_of plugin_apply "$odd")"
grep -q libodd actual || fail "the libraries were not traced"

printf '%s\n' 'branches 5 signals 1 exit 3' 'threads 1 children 1' >inputs
compare "from_functions $programs/scenes_static '^(act|branches|collatz|signals|threads|children)'" \
    snapshot "$programs/scenes_static"

# Stepping is so slow that Go would do little but preempt.
printf '%s\n' AxA AAA >inputs
compare 'from_functions go_letters ^main.count$' snapshot --env GODEBUG=asyncpreemptoff=1 \
    --entry main.main ./go_letters
expect_notice 'workers 1,'

# At full speed, on the real kernel with no trace: Go's start-up and panic take too long to step.
for _ in {1..20}; do printf '%s\n' A AA '!'; done >inputs
expect_equal "Go's endings" '20 exit 11,20 exit 12,20 signal 6' \
    "$(how=on_counter drive --source hardware ./go_letters <inputs | endings | tr , '\n' | sort | uniq -c |
        sed 's/^ *//' | paste -sd,)"
