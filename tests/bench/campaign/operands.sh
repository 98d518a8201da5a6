# shellcheck shell=bash
# The parts that measure what the mutator gains from operands.
# shellcheck disable=SC2154,SC2034 # campaign.sh sets the first, and race.sh reads the second

# fallen OUT PROGRAM: a line "MILLISECONDS NAME" for each obstacle that a saved crash passes, on the
# program as it is.
fallen() {
    local crash
    ulimit -c 0
    for crash in "$1"/default/crashes/id*; do
        [[ $crash =~ time:([0-9]+) ]] || continue
        { "$2" "$crash" || true; } 2>&1 | sed -n "s/^BUG /${BASH_REMATCH[1]} /p"
    done | sort -n | awk '!seen[$2]++'
}

# until_all_fall TRY FUZZER PROGRAM COUNT
until_all_fall() {
    local out=${3##*/}-$2-$1
    local target=("$3" @@)
    start "$2" "$out" "${DURATION:-60}" 0
    while kill -0 "${jobs_running[$out]}" 2>/dev/null && (($(fallen "$out" "$3" | wc -l) < $4)); do
        sleep 3
    done
    stop_fuzzers
    finish
    fallen "$out" "$3" | awk -v count="$4" '{ last = $1 }
        END { printf NR == count ? " all in %.1f s |" : " %.0s%d of %d |", last / 1000, NR, count }'
}

part_obstacles() {
    local source=$parts/../../feedback/obstacles.c count build_command program
    count=$(grep -c '^ \+OBSTACLE(' "$source")
    [[ -z ${OBSTACLES-} ]] || read -r count source <<<"$OBSTACLES"
    seeds=$PWD/obstacle-seeds
    mkdir "$seeds" && printf 'A%.0s' {1..64} >"$seeds/letters"
    five_tries_heading
    for build_command in 'gcc -O2' 'gcc -O2 -static' 'clang -O2' 'gcc -O0'; do
        program=$PWD/obstacles-${build_command// /}
        $build_command -D_GNU_SOURCE -s "$source" -o "$program"
        five_tries "$build_command" until_all_fall ptedge "$program" "$count"
    done
    [[ $qemu_trace == - ]] ||
        five_tries 'gcc -O2, QEMU mode with CmpLog' until_all_fall afl-cmplog "$PWD/obstacles-gcc-O2" "$count"
}

# The middle one of the numbers on standard input.
median() { sort -n | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'; }

# parser_cell PROGRAM FUZZER: blocks, as a median and for each try; then the median CPU time, and the
# median number of inputs that the mutator or CmpLog found.
parser_cell() {
    local out blocks
    blocks=$(for out in "$1"-?-"$2"; do
        "$ptedge" cover "${source_option[@]}" -i "$out/default/queue" --json "$out.json" \
            -- "${target[@]}" >/dev/null 2>&1
        jq .totals.blocks.covered "$out.json"
    done)
    printf ' %s (%s); %.0f s; %s |' "$(median <<<"$blocks")" "$(paste -sd' ' <<<"$blocks")" \
        "$(cat "$1"-?-"$2".cpu | median)" "$(for out in "$1"-?-"$2"; do
            find "$out/default/queue" -maxdepth 1 -regex '.*op:\(ptedge\|its\|colorization\).*' | wc -l
        done | median)"
}

# The contenders of one try share a core, so that each gets as much of it. Each core takes a try.
part_parsers() {
    local programs fuzzers=(ptedge no-mutator) lane=0 program fuzzer try
    programs=$(chosen_programs readelf xmllint tiffinfo exiv2)
    [[ $qemu_trace == - ]] || fuzzers+=(afl-cmplog)
    for program in $programs; do
        choose "$program"
        for try in $(seq "${TRIES:-3}"); do
            for fuzzer in "${fuzzers[@]}"; do
                start "$fuzzer" "$program-$try-$fuzzer" "${DURATION:-300}" $lane
            done
            ((++lane % ${#cores[@]})) || finish
        done
    done
    finish
    echo "Blocks (in each try); CPU time; inputs found by the mutator or by CmpLog."
    printf '\n| program | seed bytes |' && printf ' %s |' "${fuzzers[@]}"
    printf '\n|---|---|' && printf -- '---|%.0s' "${fuzzers[@]}" && echo
    for program in $programs; do
        choose "$program"
        printf '| %s | %s |' "$program" "$(cat "$seeds"/* | wc -c)"
        for fuzzer in "${fuzzers[@]}"; do parser_cell "$program" "$fuzzer"; done
        echo
    done
}
