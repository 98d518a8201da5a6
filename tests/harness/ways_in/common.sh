# shellcheck shell=bash
# shellcheck source=../../lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../lib.sh"
export AFL_NO_UI=1 AFL_NO_AFFINITY=1 AFL_SKIP_CPUFREQ=1 AFL_ALLOW_TMP=1 AFL_QUIET=1

# shellcheck disable=SC2153 # ctest sets it
ptedge=$PTEDGE source=native

# gives INPUT EXPECTED RUN_ARGUMENT...: the lines of the target and the outcome, joined by "|".
gives() {
    printf %s "$1" >given
    "$ptedge" run --source "$source" --timeout 60000 "${@:3}" <given >stdout.txt 2>stderr.txt ||
        fail "run ${*:3}: $(cat stderr.txt)"
    local said
    said=$(sed '/^outcome/q' stdout.txt | sed 's/^outcome *//' | paste -sd'|')
    # shellcheck disable=SC2053 # a pattern
    [[ $said == $2 ]] || fail "run ${*:3} on '${1:0:20}' gave '$said', not '$2': $(cat stderr.txt)"
}

# repeats FOLDER RUN_ARGUMENT...: one worker gives a1, a2 and a3 one map, and b another.
repeats() {
    rm -rf maps
    afl-showmap -r -t 60000 -i "$1" -o maps -- "$ptedge" run --source "$source" "${@:2}" \
        >log.txt 2>&1 || fail "afl-showmap ${*:2}: $(cat log.txt)"
    expect_equal "maps like a1's, of ${*:2}" 'a1 a2 a3' \
        "$(cd maps && for map in a? b; do ! cmp -s a1 "$map" || echo "$map"; done | paste -sd' ')"
}

address_of() {
    nm "$2" | awk -v name="$1" '$3 == name { sub(/^0+/, "", $1); print $1 }'
}
