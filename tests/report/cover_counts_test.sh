#!/usr/bin/env bash
# usage: cover_counts_test.sh SINGLE_STEP
# Each instruction's count in the report equals that from single-stepping the native process.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
single_step=$1

# Both print "ADDRESS COUNT" for each instruction that ran.
reported() {
    local -A is_instruction
    local address size hits at
    for address in $(objdump -d --no-show-raw-insn "$1" | sed -nE 's/^ +([0-9a-f]+):\t.*/\1/p'); do
        is_instruction[$((16#$address))]=1
    done
    jq -r '.modules[].blocks[] | (.parts // [.])[] | select(.hits > 0) | "\(.address) \(.size) \(.hits)"' "$2" |
        while read -r address size hits; do
            for ((at = address; at < address + size; at++)); do
                [[ ! ${is_instruction[$at]-} ]] || printf '%x %s\n' "$at" "$hits"
            done
        done | sort
}

stepped() {
    local main input
    main=$(nm "$1" | awk '$3 == "main" { print $1 }')
    for input in inputs/*; do
        "$single_step" -f "$main" "$1" <"$input"
    done | awk '$1 == "instruction" { sum[$3] += $4 } END { for (at in sum) print at, sum[at] }' | sort
}

corpus inputs aab cde af gz
while read -r modes flags; do
    [[ $flags != *-m32 ]] || has_qemu "a 32-bit program" || continue
    # shellcheck disable=SC2086 # several flags
    build_scenes scenes $flags
    stepped ./scenes >expected
    (($(wc -l <expected) > 100)) || fail "$flags: single-stepping saw too little"
    strip -o stripped scenes
    for mode in ${modes//,/ }; do
        cover -i inputs --mode "$mode" --json report.json -- ./stripped >/dev/null
        reported scenes report.json | diff expected - || fail "$flags, $mode mode: counts differ"
        expect_equal "$flags, $mode mode: blocks that a fault cut short" 1 \
            "$(jq '[.modules[].blocks[] | select(.parts and .parts[-1].hits == 0)] | length' report.json)"
    done
done <<END
auto,fork -O0
auto -O2 -no-pie
auto -O2 -m32
END
