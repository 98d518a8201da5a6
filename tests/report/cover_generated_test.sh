#!/usr/bin/env bash
# Code that the target generates or rewrites is in every output, with exact counts.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

cc -O0 -g -o generator "$here/generator.c"

# report TEXT...: of these inputs.
report() {
    rm -rf inputs
    corpus inputs "$@"
    cover -i inputs -j 1 --source native --mode "$mode" --json report.json --drcov report.drcov \
        --lcov report.info -- ./generator >summary.txt
}

# For each module with no file, by name: the offset, instructions and hits of its blocks that ran.
ran() {
    jq -r '[.modules[] | select(.path == null)] | sort_by(.name) | map(
        [.blocks[] | (.parts // [.])[] | select(.hits > 0) | "\(.address) \(.instructions)x\(.hits)"] |
        join(" ")) | join(", ")' report.json
}

for mode in snapshot exec; do
    report a b
    expect_equal "$mode: unpacked" "0x0 2x2 0x7 1x2" "$(ran)"
    grep -q '^\[generated 1\] .* 2/3 .* 1/2 ' summary.txt || fail "$(cat summary.txt)"
    expect_equal "$mode: its frontier" "0x3 fall-through 1" "$(jq -r '
        .frontier[] | select(.module == "[generated 1]") | "\(.address) \(.missed) \(.blocks_behind)"' report.json)"

    report 1 23 32 1
    expect_equal "$mode: written again" "0x10 2x2, 0x10 3x4, 0x10 4x6" "$(ran)"
    report s t st
    expect_equal "$mode: written by itself" "0x40 1x4, 0x47 2x2, 0x47 2x2" "$(ran)"

    # The nops are the same in both versions, so only their sum is fixed.
    report x y xy
    expect_equal "$mode: the end of a long line" "[$((8 * 3002)),4,4]" "$(jq -c '
        [.modules[] | select(.path == null) | [.blocks[] | (.parts // [.])[]]] |
        [(flatten | map(.hits * .instructions) | add), (.[] | last.hits)]' report.json)"

    report p pp
    expect_equal "$mode: a patched file" "generator 6 generator (version 2) 6" "$(jq -r '
        [.modules[] | .name, (.functions[] | select(.name == "patched").hits)] | join(" ")' report.json)"
    grep -qx 'FNDA:12,patched' report.info || fail "lcov: $(grep patched report.info)"
done

report a
grep -qaE '^1, 0x[0-9a-f]+, 0x[0-9a-f]+, 0x0+, \[generated 1\]$' report.drcov || fail "drcov's module"
expect_equal "drcov's entries" "0 0 5 1 7 0 1 1" "$(tail -c 16 report.drcov | od -An -tu2 | xargs)"
cp report.json before.json
corpus crash P
cover -i crash --source native --baseline before.json --json after.json -- ./generator >/dev/null
expect_equal "changes" '[null,"lost"]' "$(jq -c '[.modules[] | select(.path == null).blocks[0, -1].change]' after.json)"

expect_exit 0 'leaves some out' report m
expect_equal "versions" 256 "$(jq '[.modules[] | select(.path == null)] | length' report.json)"
