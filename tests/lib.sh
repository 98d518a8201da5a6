# shellcheck shell=bash
# Sourced by each script test: strict mode, an empty working folder, and assertions.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# skip WHY: the rest of the test. The summary of scripts/test lists this and each skip_part.
skip() {
    echo "skipped: $*"
    exit 77
}

# skip_part WHAT WHY
skip_part() {
    echo "skipped: $1: $2"
}

# skip_if_sanitized WHY
skip_if_sanitized() {
    [[ $PTEDGE_SANITIZED == 0 ]] || skip "$*"
}

need_traces() {
    [[ -d $PTEDGE_TRACES ]] || skip "no trace sets at $PTEDGE_TRACES"
}

# expect_equal WHAT EXPECTED ACTUAL
expect_equal() {
    [[ $2 == "$3" ]] || fail "$1: expected '$2', got '$3'"
}

# expect_exit STATUS PATTERN COMMAND...: the command exits so, and says PATTERN on standard error.
expect_exit() {
    local expected=$1 pattern=$2 status=0
    shift 2
    "$@" >stdout.txt 2>stderr.txt || status=$?
    [[ $status == "$expected" ]] || fail "$* exited with $status, not $expected: $(cat stderr.txt)"
    grep -qE -- "$pattern" stderr.txt || fail "$* did not say '$pattern': $(cat stderr.txt)"
}

# has_qemu WHAT: if none loads plugins, says that WHAT is skipped. Debian 13's is linked statically.
has_qemu() {
    ldd "$(command -v qemu-x86_64)" 2>/dev/null | grep libc >/dev/null && return
    skip_part "$1" "no QEMU that loads plugins is installed"
    false
}

need_qemu() {
    has_qemu all >/dev/null || skip "no QEMU that loads plugins is installed"
}

# rustup's rustc is on the PATH even with no compiler behind it.
has_rust() {
    rustc --version &>/dev/null
}
