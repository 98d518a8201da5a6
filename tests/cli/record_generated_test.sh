#!/usr/bin/env bash
# A recording keeps each version of generated code, and each process's own libraries.
# shellcheck source=../libdecode/perf/common.sh
source "$(dirname "$0")/../libdecode/perf/common.sh"
generator=$1

for name in a:1 b:6; do
    as -o work.o <<<".globl work; work: .fill ${name#*:}, 1, 0x90; dec %edi; jnz work; ret"
    ld -shared -z noexecstack --build-id -Bsymbolic -o "lib${name%:*}.so" work.o
done

# The edges of the conditional branches that `flow` lists. An interrupt may follow one.
conditional_edges() {
    awk '/^\[thread/ { from = "" } /^\[/ { next }
         from { print from, $1 } { from = $2 ~ /^j/ && $2 != "jmp" ? $1 : "" }' "$1" |
        sort | uniq -c | awk '{ print $2, $3, $1 }'
}

# expect_as_live ARGUMENT...
expect_as_live() {
    "$PTEDGE" run --source native "$@" >live.txt
    "$PTEDGE" record --source native -o recorded.data "$@" 2>recorded.txt
    mv recorded.data t.data
    { "$PTEDGE" map t.data >map.txt && "$PTEDGE" edges t.data >edges.txt &&
        "$PTEDGE" flow t.data >flow.txt; } 2>stderr.txt
    expect_equal "warnings for $*" "" "$(cat stderr.txt)"
    expect_equal "the map of $*" "$(awk '$1 == "map" { print $2, $NF }' live.txt)" \
        "$(cut -d' ' -f2- map.txt)"
    expect_equal "the branches of $*" "$(awk '$1 == "edges" { print $4 }' live.txt)" \
        "$(awk '{ sum += $3 } END { print sum }' edges.txt)"
    conditional_edges flow.txt >expected.txt
    awk 'NR == FNR { listed[$1, $2]; next } ($1, $2) in listed' expected.txt edges.txt >actual.txt
    expect_same "the flow of $*" expected.txt actual.txt
}

expect_as_live --mode exec "$generator" rewrite 3
expect_equal "each version's loop" "3 8 15" "$(awk '/^\[/ { next } $2 == "nop" || $2 == "dec" { n++ }
    $2 == "ret" && last == "jne" { print n } $2 == "call" { n = 0 } { last = $2 }' flow.txt |
    tail -3 | paste -sd' ')"
"$PTEDGE" cover t.data >stdout.txt
expect_equal "versions in the report" 3 "$(grep -c '^\[generated' stdout.txt)"

expect_as_live --mode exec "$generator" rewrite 300 fork patch libraries
expect_as_live --mode fork "$generator" threads
expect_as_live --mode exec --follow-exec "$generator" patch once exec "$generator" rewrite 4 patch

# perf finds the bytes in the recording itself, and knows one version of them.
"$PTEDGE" record --source native -o once.data "$generator" once 2>recorded.txt
expect_perf_agrees once.data
