#!/usr/bin/env bash
# usage: damaged_traces_test.sh DAMAGE_CHECK
# Damage to a real trace costs only the edges near it, and no command crashes or hangs on it.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
ulimit -t 120

"$1" 2000 run.data
if [[ -d $PTEDGE_TRACES/recorded/unzip ]]; then
    "$1" 500 "$PTEDGE_TRACES"/recorded/unzip/*.pt "$PTEDGE_TRACES/recorded/unzip/image"
else
    skip_part "damage to a trace from hardware" "no trace sets at $PTEDGE_TRACES"
fi

# Some of these hit the records, and most the trace.
size=$(stat -c %s run.data)
RANDOM=1
for ((round = 0; round < 6; round++)); do
    cp run.data t.data
    for ((i = 0; i < 8; i++)); do
        printf -v bytes '\\x%x\\x%x' $((RANDOM % 256)) $((RANDOM % 256))
        offset=$(((RANDOM << 15 | RANDOM) % (round == 0 ? 1500 : size)))
        printf '%b' "$bytes" | dd of=t.data bs=1 seek="$offset" conv=notrunc status=none
    done
    for command in edges map dump "flow --resync-on-error --no-inst"; do
        status=0
        # shellcheck disable=SC2086 # a command with its options
        "$PTEDGE" $command t.data >/dev/null 2>stderr.txt || status=$?
        ((status <= 1)) || fail "$command ended with $status in round $round: $(cat stderr.txt)"
        ! grep -E 'Sanitizer|runtime error' stderr.txt || fail "$command, in round $round"
        ((status == 0)) || grep -q 't.data: ' stderr.txt || fail "$command did not say why it failed"
    done
done
