#!/usr/bin/env bash
# usage: step_test.sh SINGLE_STEP PROGRAM...
# shellcheck source=../../lib.sh
source "$(dirname "$0")/../../lib.sh"
single_step=$1
shift

at() { nm "$program" | awk -v name="$1" '$3 == name { sub(/^0+/, "", $1); print $1 }'; }
runs() { awk -v at="$(at "$1")" '$1 == "instruction" && $3 "" == at { n = $4 } END { print n + 0 }' out; }
taken() {
    awk -v from="$(at "$1")" -v to="$(at "$2")" \
        '$1 == "edge" && $3 "" == from && $5 "" == to { n = $6 } END { print n + 0 }' out
}
edges_to() { awk -v to="$(at "$1")" '$1 == "edge" && $5 "" == to { n += $6 } END { print n + 0 }' out; }

# check SCENE CALLS_OF_COUNT_DOWN LAST_LINE
check() {
    "$single_step" -o out -f "$(at main)" "$program" "$1"
    local what="$program $1"
    expect_equal "$what: end" "$3" "$(tail -n 1 out)"
    expect_equal "$what: loop" $((5 * $2)) "$(runs again)"
    expect_equal "$what: taken" $((4 * $2)) "$(taken test_again again)"
    expect_equal "$what: not taken" "$2" "$(taken test_again counted)"
    expect_equal "$what: direct jump" "$2" "$(taken counted leave_count)"
    expect_equal "$what: rep" 1 "$(runs repeated)"
    expect_equal "$what: edges into the handler" 0 "$(edges_to count_in_handler)"
}

for program in "$@"; do
    check plain 1 "exit 7"
    expect_equal "before main" 0 "$(runs _start)"
    check thread 2 "exit 7"
    check child 2 "exit 7"
    check signal 2 "exit 7"
    check execve 1 "exit 7"
    check trap 2 "exit 7"
    expect_equal "int3 and what follows" "1 1 0" "$(runs trap) $(runs trapped) $(edges_to trapped)"
    check fault 1 "signal 11"
    expect_equal "up to the fault" "1 0" "$(runs fault) $(runs faulting)"

    "$single_step" -o out -m counted -m libc.so "$program"
    expect_equal "from the entry point" 1 "$(runs _start)"
    expect_equal "from libc to main" 1 "$(grep -c "^edge libc.so.6 .* counted.* $(at main) 1$" out)"
done
expect_exit 1 "execve: No such file" "$single_step" ./missing
