#!/usr/bin/env bash
# A write that fails is an error that says so, and leaves the earlier file and nothing else.
# shellcheck source=../libdecode/faults/common.sh
source "$(dirname "$0")/../libdecode/faults/common.sh"
example=$PTEDGE_BUILD/examples/unarchive

to_full_disk() { "$PTEDGE" "$@" >/dev/full; }

# With the signal ignored, a write past the limit fails as on a full disk.
within_kib() (
    trap '' XFSZ
    ulimit -f "$1"
    exec "$PTEDGE" "${@:2}"
)

"$PTEDGE" record -o small.data --source native "$example" lines 2>/dev/null
for command in edges map dump flow cover; do
    expect_exit 1 'cannot write to standard output' to_full_disk "$command" small.data
done
expect_exit 1 'cannot write to standard output' to_full_disk run --source native "$example" lines

mkdir out
for output in drcov json html; do
    "$PTEDGE" cover "--$output" "out/$output" small.data >/dev/null
    cp -r out before
    expect_exit 1 "out/$output.*File too large" within_kib 2 cover "--$output" "out/$output" run.data
    diff -r before out || fail "a failed --$output changed its folder"
    rm -r before
done

mkdir temporary
TMPDIR=$PWD/temporary expect_exit 1 'File too large' within_kib 2 edges - < <(cat run.data)
expect_equal "temporary files" "" "$(ls -A temporary)"

cp -r out before
# The limit comes once the target runs, as it would also refuse the memory that holds the trace.
# shellcheck disable=SC2016
record_until_full() (
    exec "$PTEDGE" record -o out/json --source native -- \
        bash -c 'prlimit --pid "$0" --fsize=2048; for ((i = 0; i < $1; i++)); do :; done' $BASHPID "$1"
)
for rounds in 0 200; do
    expect_exit 1 'cannot write out/json: File too large' record_until_full $rounds
done
diff -r before out || fail "a failed recording changed its folder"
