# shellcheck shell=bash
# The parts that measure what campaigns find.
# shellcheck disable=SC2154 # campaign.sh sets them

# until_crash SEED ARGUMENT...: the seconds and runs to afl-fuzz's first crash, within a minute.
until_crash() {
    local seed=$1 crash
    shift
    rm -rf try
    AFL_BENCH_UNTIL_CRASH=1 "${fuzz[@]}" -o try -s "$seed" -V 60 "$@" >try.log 2>&1 ||
        { tail try.log >&2 && exit 1; }
    crash=$(find try/default/crashes -name 'id:000000*')
    if [[ $crash =~ time:([0-9]+),execs:([0-9]+) ]]; then
        awk "BEGIN { printf \" %.1f s, %d runs |\", ${BASH_REMATCH[1]} / 1000, ${BASH_REMATCH[2]} }"
    else
        printf ' none in %d runs |' "$(statistic try/default/fuzzer_stats execs_done)"
    fi
}

libfuzzer_until_crash() {
    local start=$EPOCHREALTIME runs
    rm -rf try crash-* && mkdir try
    "$build/bin/ptedge-libfuzzer" try "$examples/seeds/archive" -seed="$1" -max_total_time=60 \
        -max_len=64 -print_final_stats=1 -- "${source_option[@]}" "${@:2}" >try.log 2>&1 || true
    runs=$(awk '/number_of_executed_units/ { print $2 }' try.log)
    if compgen -G 'crash-*' >/dev/null; then
        awk "BEGIN { printf \" %.1f s, %d runs |\", $EPOCHREALTIME - $start, $runs }"
    else
        printf ' none in %d runs |' "$runs"
    fi
}

five_tries_heading() { printf '| | seed 1 | 2 | 3 | 4 | 5 |\n|---|---|---|---|---|---|\n'; }

# five_tries LABEL FUNCTION ARGUMENT...
five_tries() {
    printf '| %s |' "$1"
    for seed in 1 2 3 4 5; do "$2" $seed "${@:3}"; done
    echo
}

part_examples() {
    local sample=(-i "$examples/seeds/archive")
    local library=(--library "$build/examples/libarchive.so" --function archive_parse)
    five_tries_heading
    five_tries 'program, AFL++' until_crash "${sample[@]}" -- "$build/examples/unarchive" @@
    five_tries 'library, AFL++' until_crash "${sample[@]}" "${library[@]}"
    five_tries 'library, libFuzzer' libfuzzer_until_crash "${library[@]}"
}

# maps MODE: runs the inputs that standard input lists, in that order. Prints each with its map's hash.
maps() {
    local inputs number
    mapfile -t inputs
    rm -rf ordered maps && mkdir ordered
    for number in "${!inputs[@]}"; do cp "${inputs[number]}" ordered/$((1000 + number)); done
    afl-showmap -q -r -t 5000 -i ordered -o maps -H "$work/input" -- "$ptedge" run "${source_option[@]}" \
        --mode "$1" --env "LD_PRELOAD=$work/still-clock.so" -- "${target[@]}" >/dev/null
    for number in "${!inputs[@]}"; do echo "${inputs[number]} $(md5sum <maps/$((1000 + number)))"; done | sort
}

# The newest 200 inputs of a campaign, in their own order, reversed and shuffled.
part_maps() {
    local inputs order
    # xmllint seeds its hash tables with the time.
    echo 'long time(long *now) { return now ? *now = 1 : 1; }' | cc -shared -fPIC -xc - -o still-clock.so
    for program in readelf xmllint; do
        choose $program
        "${fuzz[@]}" -i "$seeds" -o corpus -s 1 -E 10000 -- "${target[@]}" >/dev/null 2>&1
        inputs=$(find corpus/default/queue -maxdepth 1 -type f | sort | tail -n 200)
        echo "$inputs" | maps fork >fork.txt
        for order in cat tac shuf; do
            echo "$inputs" | $order | maps snapshot >snapshot.txt
            echo "$program, $order: $(comm -12 fork.txt snapshot.txt | wc -l) of $(wc -l <<<"$inputs")" \
                "maps equal fork mode's; $(cut -d' ' -f2 fork.txt | sort -u | wc -l) are distinct"
        done
        rm -r corpus
    done
}
