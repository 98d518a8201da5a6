#!/usr/bin/env bash
# usage: faults_test.sh SOURCE
# Whatever happens to a target's processes, the next run is right and nothing is left behind.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
use_source "$1"
scenes=$programs/scenes64

# The keeper is 1, the fork server 2 and the worker 3.
generation() {
    local pids=$session i
    for ((i = 0; i < $1; i++)); do
        pids=$(pgrep -d, -r DRST -P "$pids") || return 1
    done
    echo "$pids"
}

start_hanging() {
    rm -f hanging
    send "$1 hang 1"
    wait_until "the target hangs" test -e hanging
}

expect_recovery() {
    expect_equal "the run after $1" "$normal" "$(ask 'branches 30')"
}

start_session "$scenes" @@
normal=$(ask 'branches 30')
expect_equal "a normal run" 'exit 0' "$(endings <<<"$normal")"

for victim in 3 2; do
    pid=$(generation $victim)
    kill -KILL "$pid"
    wait_until "it is dead" all_dead "$pid"
    expect_recovery "process $victim was killed between runs"
done

start_hanging 'branches 30'
kill -KILL "$(generation 3)"
killed=$(receive)
expect_equal "a killed worker" 'signal 9' "$(endings <<<"$killed")"
[[ $how == untraced || $killed != *' 0 0000'* ]] || fail "a killed worker's trace was lost"
expect_recovery "a killed worker"

expect_equal "a killed fork server" 'signal 9 lost' "$(ask 'signal-parent 9' | endings)"
expect_recovery "a killed fork server"

for orphan in 0 1; do
    ask "daemon $orphan" >/dev/null
    expect_recovery "a daemon"
    expect_equal "live processes" 3 "$(descendants "$session" | xargs ps -o state= | grep -vc Z)"
done

for seed in 1 2 3; do
    ask "babble $seed" >/dev/null
    expect_recovery "writes to every descriptor"
done
end_session

for mode in exec fork snapshot; do
    printf '%s\n' 'hang 0' 'raise 19' >inputs
    expect_equal "hangs in $mode mode" 'timeout,timeout' \
        "$(drive --mode $mode --timeout 100 "$scenes" <inputs | sed 's/ damaged//' | endings)"
done

# Only the keeper can find a daemon.
for victim in 0 1; do
    start_session "$scenes" @@
    start_hanging "leave-thread 0 $( ((victim == 1)) || echo daemon 0)"
    mapfile -t family < <(descendants "$session")
    kill -KILL "$(generation $victim)"
    ((victim == 0)) || wait_until "the runner gives up" all_dead "$session"
    end_session 2>/dev/null && fail "the runner survived the death of process $victim"
    wait_until "all of the target's processes are dead" all_dead "${family[@]}"
    expect_equal "folders left behind" '' "$(find . -name 'ptedge-*')"
done
expect_notice 'ptedge-keeper, was killed'

[[ $how != untraced ]] || exit 0

for seed in 1 2 3 4 5 6; do
    printf '%s\n' "scribble $seed" 'branches 30'
done | drive --output --timeout 3000 "$scenes" @@ >results
expect_equal "runs that scribbled" 6 "$(grep -c 'scribbled on [1-9]' results)"
expect_equal "the runs after scribbling" "$normal" "$(grep '^branches' results | uniq)"

# Some 40 MB of trace pass through, and no process grows.
peaks() {
    for pid in "$session" "$(generation 3)"; do cat "/proc/$pid/status"; done |
        awk '$1 == "VmHWM:" { sum += $2 } END { print sum }'
}
start_session --module liblinked64 --module scenes64 "$scenes"
ask 'spin 100000' >/dev/null
before=$(peaks)
expect_equal "a long run" 'exit 0' "$(ask 'spin 7000000' | endings)"
(($(peaks) < before + 8000)) || fail "a long run took $(($(peaks) - before)) KiB more"
end_session
expect_notice 'trace bytes [0-9]{8}'
