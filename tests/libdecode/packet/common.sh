# shellcheck shell=bash
# Sourced by the tests that write their own traces.
# shellcheck source=../../lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../lib.sh"

export HOME=$scratch LC_ALL=C
unset PERF_BUILDID_DIR DEBUGINFOD_URLS

# write FILE SCRIPT...: script.h has the language.
write() {
    printf '%s\n' "${@:2}" | "$PTEDGE_BUILD/tests/bin/write_trace" >"$1"
}

# program FILE NOPS BUILD_ID: NOPS times "nop", then "jnz; nop; syscall", in the file's second page.
# The same packets give the edge from NOPS to NOPS + 3, which shows what code they were decoded with.
program() {
    as -o program.o <<<".fill $2, 1, 0x90; jnz 1f; nop; 1: syscall"
    ld -o "$1" program.o -Ttext=0x401000 -e 0x401000 "--build-id=0x$3"
}

# expect_lines WHAT COMMAND... <<< LINES: the command prints them, whatever its spacing.
expect_lines() {
    cat >lines.txt
    "${@:2}" >printed.txt </dev/null || fail "$1: ${*:2} exited with $?"
    diff -b lines.txt printed.txt >difference.txt || fail "$1: $(cat difference.txt)"
}
