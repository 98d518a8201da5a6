#!/usr/bin/env bash
# `ptedge fuzz`: options, several jobs, resuming and stopping.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

fuzz=("$PTEDGE" fuzz -t 2000 --no-mutator)
inputs 'the seeds' ok
mkdir memory
export AFL_TMPDIR=$PWD/memory

expect_exit 2 '-o OUT is needed' "${fuzz[@]}" -i 'the seeds' -- "$outcomes"
expect_exit 2 '-i SEEDS is needed' "${fuzz[@]}" -o out -- "$outcomes"
expect_exit 2 'other instrumentation' "${fuzz[@]}" -Q -i 'the seeds' -o out -- "$outcomes"
expect_exit 2 'several jobs' "${fuzz[@]}" -j 2 -f input -i 'the seeds' -o out -- "$outcomes"
expect_exit 1 'no-such-program' "${fuzz[@]}" -i 'the seeds' -o out -- ./no-such-program
[[ ! -e out ]] || fail "a campaign that never began left a folder"
expect_exit 1 'package afl\+\+' env PATH=/nowhere "${fuzz[@]}" -i 'the seeds' -o out -- "$outcomes"
expect_exit 1 'no-such-seeds' "${fuzz[@]}" -j 2 -i no-such-seeds -o failed -- "$outcomes"

# Two jobs, then the same again with no seeds.
target=(-- "$examples/unarchive" @@)
quietly "${fuzz[@]}" -j 2 -i "$seeds/archive" -o 'the output' -E 300 -p explore "${target[@]}"
grep -Eq '^default2 +[1-9]' log.txt || fail "no status of the second job: $(cat log.txt)"
grep -q -- '-M default .*-p explore' 'the output/default/fuzzer_stats' || fail "options were lost"
grep -q -- '-S default2' 'the output/default2/fuzzer_stats' || fail "no secondary instance"
runs=$(statistic 'the output' execs_done) corpus=$(found 'the output' queue)
(($(statistic 'the output' trace_bytes) > 0 && corpus > 1)) || fail "no trace, or no finds"
quietly "${fuzz[@]}" -j 2 -o 'the output' -E $((runs + 100)) "${target[@]}"
(($(statistic 'the output' execs_done) > runs && $(found 'the output' queue) >= corpus)) ||
    fail "the campaign did not resume"

# What the proxies say reaches the user, once.
inputs stateful R. F.
quietly "${fuzz[@]}" -j 2 -i stateful -o notices -E 1 --library "$outcomes_library" --function act
expect_equal notices 1 "$(grep -c 'did not repeat' log.txt)"

# afl-whatsup runs the statistics as shell code.
name="a\$(b) \"c"
cp "$outcomes" "$name"
quietly "${fuzz[@]}" -i 'the seeds' -o named -E 1 -- "./$name"
expect_equal banner a__b___c "$(statistic named afl_banner)"

family() {
    echo "$1"
    for child in $(pgrep -P "$1"); do family "$child"; done
}

# Zombies do not count: a container's first process may never reap them.
all_ended() {
    [[ ! $(ps -o stat= "$@" | tr -d 'Z<NLsl+ \n') ]]
}

# stop SIGNAL JOBS: nothing outlives the command.
stop() {
    "${fuzz[@]}" -j "$2" -i "$seeds/archive" -o "$1$2" -V 200 "${target[@]}" >log.txt 2>&1 &
    local pid=$! pids
    eventually test -e "$1$2/default${2#1}/fuzzer_stats"
    mapfile -t pids < <(family $pid)
    ((${#pids[@]} > 2 * $2)) || fail "only ${pids[*]} were running"
    kill -s "$1" $pid
    status=0
    wait $pid 2>/dev/null || status=$?
    eventually all_ended "${pids[@]}"
}

stop INT 2
expect_equal "status after Ctrl-C" 0 $status
grep -q '^all ' log.txt || fail "no final status: $(cat log.txt)"
expect_equal "input folders left" "" "$(ls memory)"
stop KILL 2
stop KILL 1
