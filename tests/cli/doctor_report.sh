# shellcheck shell=bash
# Assertions on what ptedge doctor prints.

# expect_report STATUS COMMAND...
expect_report() {
    local status=0
    "${@:2}" >report.txt || status=$?
    [[ $status == "$1" ]] || fail "${*:2} exited with $status, not $1: $(cat report.txt)"
}

expect_line() {
    grep -qE -- "^$1" report.txt || fail "no line '$1' in: $(cat report.txt)"
}
