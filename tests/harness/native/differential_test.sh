#!/usr/bin/env bash
# usage: differential_test.sh [FIRST_SEED [LAST_SEED]]
# Random code leaves the same registers, flags and memory translated as untranslated. Its faults and
# its edges are the same too, and a timer's handler sees only states that single-stepping saw.
# With seeds, it tries every way and place with each. KEEP names a folder for the files of a failure.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
grep -qw avx2 /proc/cpuinfo || skip "the cases need a CPU with AVX2"
cases=60 repeats=256
trap '[[ $? == 0 || -z ${KEEP-} ]] || cp -r "$scratch" "$KEEP"; rm -rf "$scratch"' EXIT

generate() {
    seed=$1
    "$built/generate_cases" "$seed" $cases >cases.S
    cc -shared -nostdlib -I"$here/differential" cases.S -o libcases.so
}

# count_edges: adds up lines "FROM TO COUNT". Offsets count from the lowest, as modules start anywhere.
count_edges() {
    perl -lane '($from, $to) = map hex, @F[0, 1]; $sums{"$from $to"} += $F[2];
                $low = $from if !defined $low || $from < $low;
                END { printf "%x %x %d\n", (map $_ - $low, split), $sums{$_} for keys %sums }' | sort
}

# compare WAY PLACE once|REPEATS [DRIVE_OPTION...]
compare() {
    local what="seed $seed, $*" address
    drive --output --edges "${@:4}" "$built/run_cases" "$PWD/libcases.so" "$1" "$2" "$3" <<<'' >translated
    expect_equal "$what: the end" 'exit 0' "$(endings <translated)"
    address=$(awk '$1 == "address" { print $2 }' translated)
    "$built/run_cases" libcases.so "$1" "$address" once >expected
    grep -E '^(address|fault|result) ' translated >actual
    expect_same "$what: results" expected actual

    "$built/run_cases" libcases.so "$1" "$address" stepped >steps
    if [[ $3 != once ]]; then
        sed -n '/^state /p' translated | sort -u | comm -23 - <(sort steps) >strange
        [[ ! -s strange ]] || fail "$what: the timer saw $(wc -l <strange) states that never are: $(head strange)"
    fi
    [[ $* != *--exclude* ]] || return 0
    awk -v repeats="${3/once/1}" '$1 == "state" { count = $2 % 2 ? int((repeats + 31) / 32) : repeats }
        $1 == "edge" { print $2, $3, count }' steps | count_edges >expected
    numbered_modules_as_one <translated |
        awk '$1 == "edge" && $2 != "run_cases" && $4 != "run_cases" { print $3, $5, $6 }' |
        count_edges >actual
    expect_same "$what: edges" expected actual
}

untraced=(--exclude libcases --exclude '[generated]')
if (($# == 0)); then
    generate 1
    compare file mapped $repeats
    compare file far once
    compare anonymous low $repeats
    generate 2
    compare writable far $repeats --translation-cache 1M
    compare file mapped $repeats "${untraced[@]}"
    exit
fi
for number in $(seq "$1" "${2:-$1}"); do
    generate "$number"
    for place in low far mapped; do
        for way in file anonymous writable; do compare $way $place $repeats; done
        compare file $place $repeats "${untraced[@]}"
    done
    for way in file writable; do compare $way mapped $repeats --translation-cache 1M; done
    echo "seed $number passed"
done
