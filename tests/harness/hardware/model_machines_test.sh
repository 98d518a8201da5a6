#!/usr/bin/env bash
# Machines differ in speed, kernel, file systems and locked memory. The edges do not.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
scenes=$programs/scenes64
start_at_main "$scenes"

# runs INPUT...: the edges and the ending of each, in fork mode.
runs() {
    printf '%s\n' "$@" | on_model --edges --mode fork "$scenes" | by_run
}

inputs=('branches 30 _exit 0' 'threads 1 children 1 _exit 0')
runs "${inputs[@]}" >expected
expect_equal "plain runs" '0 exit 0,1 exit 0' "$(grep -v edge expected | paste -sd,)"

# same_with VARIABLE...
same_with() {
    (export "${@?}" && runs "${inputs[@]}" >actual)
    expect_same "with $*" expected actual
}

same_with MODEL_PADDING=3000
(($(grep -c 'target held' "$MODEL_LOG") > 10)) || fail "the runs were not many rings long"

same_with MODEL_FILTERS=2 MODEL_KERNEL=0 MODEL_PREFIX=/var/lib/layers/1/diff
mkdir decoys
cp "$programs/libodd64.so" decoys/liblinked64.so
cp "$programs/scenes_static" decoys/scenes64
same_with MODEL_PATH="$scratch/decoys"

# Filters by file hold for threads and children. Code that is loaded later costs one run.
MODEL_FILTERS=2 MODEL_KERNEL=517 runs "${inputs[@]}" 'plugins 1 _exit 0' 'plugins 1 _exit 0' >actual
expect_logged 'filters set'
expect_same "with filters by file" expected <(grep '^[01] ' actual)
expect_equal "runs that load code" '2 exit 0 lost,3 exit 0' "$(grep '^[23] exit' actual | paste -sd,)"
grep -q '^3 edge libeven' actual || fail "the loaded code is not traced"

# Eight CPUs, and the smallest 'ulimit -l' that distributions set.
export MODEL_CPUS=8 MODEL_MLOCK_KB=516 MODEL_RLIMIT_KB=64 MODEL_LOCKED=$scratch/locked
echo 0 >locked
mkfifo idle
exec {idle}<>idle
has_locked() { (($(<locked) == $1)); }
for ((instance = 1; instance <= 8; instance++)); do
    "$tools/drive_$how" --source hardware --mode exec "$scenes" <idle {idle}<&- 2>/dev/null &
    wait_until "instance $instance has a ring of 256 KiB" has_locked $((instance * (256 + 132)))
done
exec {idle}<&-
wait
