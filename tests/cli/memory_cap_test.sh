#!/usr/bin/env bash
# Under any cap on its memory, a command gives its whole result or says that memory ran out.
# shellcheck source=../libdecode/faults/common.sh
source "$(dirname "$0")/../libdecode/faults/common.sh"
skip_if_sanitized "AddressSanitizer cannot start under a cap on the address space"

within_kib() (
    ulimit -v "$1" -t 60 -c 0
    exec "$PTEDGE" "${@:2}"
)

# Under less than this, the program cannot even be loaded.
least=4096
until within_kib $least --version &>/dev/null; do
    ((least += 512, least < 1 << 20)) || fail "it does not start"
done

for command in edges map "flow --stat --quiet" dump cover; do
    read -ra words <<<"$command run.data"
    "$PTEDGE" "${words[@]}" >expected.txt
    refusals=0
    for ((extra = 256; ; extra += extra / 8)); do
        status=0
        within_kib $((least + extra)) "${words[@]}" >stdout.txt 2>stderr.txt || status=$?
        ((status)) || break
        # The C library may have DWARF, and libdw asserts that it can grow its tables for that.
        if ! grep -q dynamicsizehash stderr.txt && { ((status != 1)) || ! grep -qi memory stderr.txt; }; then
            fail "$command with $extra KiB ended with $status: $(cat stderr.txt)"
        fi
        ((++refusals, extra < 1 << 18)) || fail "$command needs over 256 MiB"
    done
    cmp expected.txt stdout.txt || fail "$command with $extra KiB: $(cat stderr.txt)"
    echo "$command: refused $refusals times, and done with $extra KiB"
done
