#!/usr/bin/env bash
# A run that lost trace is marked so, and the next is right again. A refusal names its remedy.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
scenes=$programs/scenes64
start_at_main "$scenes"
run='branches 9 _exit 0'

edges_of_run() {
    awk -v wanted="$1" '$1 != "edge" { run++ } $1 == "edge" && run + 0 == wanted' runs | sort
}

# loses LOSS AT MODE NOTICE INPUT: of three runs, the second.
loses() {
    printf '%s\n' "$run" "$5" "$run" | MODEL_LOSS=$1 MODEL_LOSS_AT=$2 on_model --edges --mode "$3" "$scenes" >runs
    expect_equal "$1 in $3 mode" 'exit 0,exit 0 lost,exit 0' "$(sed 's/ damaged//' runs | endings)"
    edges_of_run 0 >before
    edges_of_run 2 >after
    expect_same "after $1 in $3 mode" before after
    expect_notice "$4"
}

loses truncated 2 snapshot "filled the trace ring of 128 KiB; .*perf_event_mlock_kb" "$run"
loses truncated 1 exec 'filled the trace ring' "$run"
loses full 2 fork 'filled the trace ring' "$run"
loses partial 2 fork 'kvm.enable_virt_at_load=0' "$run"
loses records 2 fork 'dropped records' "$run"
loses late 1 exec 'their traces are mixed' 'execute 1 _exit 0'
loses none 0 exec "one library in another's place" 'plugins 2 _exit 0'

# A loss in start-up costs nothing, though it comes again with every fork server.
echo "$run" | on_model --edges --mode fork "$scenes" | by_run >expected
echo "$run" | MODEL_LOSS=records MODEL_LOSS_AT=start-up on_model --edges --mode fork "$scenes" | by_run >actual
expect_same "after start-up lost records" expected actual
echo "$run" | MODEL_MAIN=0 MODEL_LOSS=truncated MODEL_LOSS_AT=start-up on_model --edges --mode fork "$scenes" | by_run >actual
expect_logged 'trace lost in start-up'
expect_same "after start-up lost trace" expected actual
expect_equal "notices of it" 1 "$(wc -l <notices.txt)"

expect_equal "a hang" 'timeout' "$(echo 'hang 0' | on_model --mode fork --timeout 300 "$scenes" | endings)"

# refused PATTERN VARIABLE...
refused() {
    expect_exit 1 "$1" env "${@:2}" "$tools/ptedge_on_model" run --source hardware "$scenes" /dev/null
}
refused "is 3; allow it with 'sudo sysctl kernel.perf_event_paranoid=2'" MODEL_REFUSE=13 MODEL_PARANOID=3
refused 'cap-add PERFMON' MODEL_REFUSE=1
refused 'is busy' MODEL_REFUSE=16
refused 'no locked memory.*perf_event_mlock_kb' MODEL_MLOCK_KB=200
expect_exit 0 'native source' env MODEL_REFUSE=13 bash -c '"$@" >&2' - "$tools/ptedge_on_model" run "$scenes" /dev/null
