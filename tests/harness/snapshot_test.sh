#!/usr/bin/env bash
# usage: snapshot_test.sh SOURCE
# After any earlier inputs, a run from the snapshot sees and does what a fork does.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
use_source "$1"

# make_inputs COUNT: distinct ones, of scenes that a snapshot can undo.
make_inputs() {
    local scenes=(globals heap brk trim discard mapping handlers descriptors settings atexit
        close locale callbacks signals survive jumps plugins threads children) ends=('' '' 'exit 2' '_exit 3') i
    RANDOM=1
    for ((i = 0; i < $1; i++)); do
        printf 'print %d ' $i
        for _ in 0 1 2; do
            printf '%s %d ' "${scenes[RANDOM % ${#scenes[@]}]}" $((RANDOM % 4))
        done
        echo "heap $((RANDOM % 3 * 150)) ${ends[RANDOM % 4]}"
    done
}

# The result of each run, after all that it printed, on a line; sorted.
results() {
    awk '{ printf "%s;", $0 } /^print / { print "" }' | sort -u
}

# compare COUNT [OPTION...] TARGET...
compare() {
    make_inputs "$1" >inputs
    shift
    drive --output --mode fork "$@" <inputs | results >forked
    expect_equal "runs in fork mode" "$(wc -l <inputs)" "$(grep -cE ' exit [023] [0-9]+ ' forked)"
    { cat inputs && tac inputs && shuf --random-source="$programs/scenes64" inputs; } >orders
    drive --output "$@" <orders | results >restored
    expect_notice 'mode snapshot, workers 1,'
    expect_same "snapshots of $*" forked restored
}

compare 200 "$programs/scenes64" @@
[[ $how == native ]] || compare 20 "$programs/scenes32"
compare 20 --entry act_all "$programs/scenes64"

resident_kib() {
    ps -o rss= -p "$(paste -sd, pids)" | awk '{ sum += $1 } END { print sum }'
}

open_descriptors() {
    xargs -I{} ls /proc/{}/fd <pids | wc -l
}

repeat_inputs() {
    local count=$(($1 * 20)) i
    for ((i = 0; i < $1; i++)); do cat inputs; done >&"$requests" &
    head -$count <&"$replies" >/dev/null
    wait $!
}

# QEMU itself leaks with these two, until the worker is replaced.
sed -Ei 's/threads|plugins/mapping/g' inputs
ASAN_OPTIONS=quarantine_size_mb=0:thread_local_quarantine_size_kb=0 start_session "$programs/scenes64" @@
repeat_inputs 5
{ echo "$session" && descendants "$session"; } >pids
memory=$(resident_kib) descriptors=$(open_descriptors)
repeat_inputs 50
expect_equal "open descriptors" "$descriptors" "$(open_descriptors)"
(($(resident_kib) < memory + 1000)) || fail "memory grew from $memory to $(resident_kib) KiB"
end_session
expect_notice 'workers 1,'
