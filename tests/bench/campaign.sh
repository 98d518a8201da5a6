#!/usr/bin/env bash
# usage: tests/bench/campaign.sh BUILD AFL_QEMU_TRACE [PART...]
# Measures whole campaigns under afl-fuzz; docs/campaigns.md has the method. AFL_QEMU_TRACE is the
# program of AFL++'s own QEMU mode, or - to go without. The parts are all run by default:
#   speed     runs a second on xmllint, readelf and the example, against the rivals
#   examples  time to the planted bugs, with AFL++ and libFuzzer
#   magic     time to the bug behind three magic values: mutator, dictionary alone, neither
#   mutator   blocks covered in readelf, with and without the mutator
#   maps      snapshot mode's maps against fork mode's
#   memory    memory and descriptors through a long campaign
# SCALE=PERCENT shortens or lengthens the speed, mutator and memory campaigns.
set -euo pipefail
(($# >= 2)) || { sed -n '2,/^set/s/^# \?//p' "$0" >&2 && exit 2; }
build=$(realpath "$1") qemu_trace=$2
shift 2
[[ $qemu_trace == - ]] || qemu_trace=$(realpath -e "$qemu_trace")
examples=$(realpath "$(dirname "$0")/../../examples")
ptedge=$build/bin/ptedge scale=${SCALE:-100}
export LC_ALL=C AFL_NO_UI=1 AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_TRY_AFFINITY=1

work=$(mktemp -d) memory=$(mktemp -d -p /dev/shm)
trap 'jobs -p | xargs -r kill; wait; rm -rf "$work" "$memory"' EXIT
cd "$work"

make_seeds() {
    mkdir xmllint readelf
    cat >xmllint/note.xml <<'END'
<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE note [<!ELEMENT note ANY><!ENTITY who "world">]>
<note xmlns:x="urn:x" id="1"><!-- a comment --><x:to>&who;</x:to><![CDATA[<raw>]]></note>
END
    echo 'extern int count; int next(void) { return ++count; }' | cc -O2 -xc -c - -o readelf/object.o
}

# What follows afl-fuzz's options for a program: sets `seeds` and `target`.
choose() {
    case $1 in
    xmllint) seeds=xmllint target=("$(command -v xmllint)" --nonet @@) ;;
    readelf) seeds=readelf target=("$(command -v readelf)" -aW @@) ;;
    example) seeds=$examples/seeds/archive target=("$build/examples/unarchive" @@) ;;
    esac
}

# statistic FILE NAME
statistic() { awk -v name="$2" '$1 == name { print $3 }' "$1"; }

family() {
    echo "$1"
    for child in $(pgrep -P "$1"); do family "$child"; done
}

# The CPU seconds of a process and its descendants, living and dead. A process that ends during the
# count is missed, so this can only flatter a fuzzer that forks.
cpu_seconds() {
    for pid in $(family "$1"); do sed 's/.*) //' "/proc/$pid/stat" 2>/dev/null || true; done |
        awk -v hz="$(getconf CLK_TCK)" '{ ticks += $12 + $13 + $14 + $15 } END { print ticks / hz }'
}

# The modules that ptedge traces by default, for AFL_QEMU_INST_RANGES.
default_modules() {
    { echo "$1" && ldd "$1" | awk '$3 ~ /^\// { print $3 }'; } | xargs realpath | xargs -n1 basename |
        grep -Ev '^(ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so)' | paste -sd,
}

# start FUZZER OUT: starts it on the chosen program, as the background job $!.
start() {
    local common=(-i "$seeds" -o "$2" -s 1)
    # ptedge keeps the input file in memory, so its rivals get the same.
    local -x AFL_TMPDIR=$memory/$2
    mkdir "$AFL_TMPDIR"
    case $1 in
    ptedge) "$ptedge" fuzz --source emulated "${common[@]}" -- "${target[@]}" & ;;
    ptedge-fork) "$ptedge" fuzz --source emulated --mode fork "${common[@]}" -- "${target[@]}" & ;;
    no-mutator) "$ptedge" fuzz --source emulated --no-mutator "${common[@]}" -- "${target[@]}" & ;;
    afl-qemu)
        AFL_OLD_FORKSERVER=1 AFL_PATH=$(dirname "$qemu_trace") AFL_QEMU_INST_RANGES=$(default_modules "${target[0]}") \
            afl-fuzz -Q "${common[@]}" -- "${target[@]}" &
        ;;
    afl-clang-fast) afl-fuzz "${common[@]}" -- ./instrumented @@ & ;;
    esac >"$2.log" 2>&1
}

# race NAME SECONDS FUZZER...: runs them at the same time, into NAME-FUZZER, and notes the CPU time.
race() {
    local name=$1 seconds=$(($2 * scale / 100)) fuzzer
    local -A pids
    shift 2
    for fuzzer; do
        start "$fuzzer" "$name-$fuzzer"
        pids[$fuzzer]=$!
    done
    sleep "$seconds"
    for fuzzer; do
        echo "$seconds $(cpu_seconds "${pids[$fuzzer]}")" >"$name-$fuzzer.times"
        kill "${pids[$fuzzer]}" || { tail "$name-$fuzzer.log" >&2 && exit 1; }
    done
    wait
}

# rates OUT: its runs a second, and for each second of CPU time.
rates() { awk -v runs="$(statistic "$1/default/fuzzer_stats" execs_done)" '{ print runs / $1, runs / $2 }' "$1.times"; }

speed_row() {
    local stats=$1-$2/default rate cpu_rate
    read -r rate cpu_rate < <(rates "$1-$2")
    printf '| %s | %s | %.0f | %.0f | %s | %s | %s |\n' "$1" "$2" "$rate" "$cpu_rate" \
        "$([[ ! -e $stats/ptedge_stats ]] || statistic "$stats/ptedge_stats" decode_share)" \
        "$(statistic "$stats/fuzzer_stats" corpus_count)" "$(statistic "$stats/fuzzer_stats" stability)"
}

part_speed() {
    local ratios=()
    echo '| program | fuzzer | runs/s | runs per CPU second | decoding | corpus | stability |'
    echo '|---|---|---|---|---|---|---|'
    for program in xmllint readelf example; do
        choose $program
        local first=(ptedge afl-qemu) second=(ptedge-fork) seconds=70
        [[ $qemu_trace != - ]] || first=(ptedge)
        if [[ $program == example ]]; then
            AFL_QUIET=1 afl-clang-fast -O0 "$examples"/{unarchive,archive}.c -o instrumented
            second+=(afl-clang-fast) seconds=30
        fi
        race $program $seconds "${first[@]}"
        race $program 20 "${second[@]}"
        for fuzzer in "${first[@]}" "${second[@]}"; do speed_row $program "$fuzzer"; done
        [[ $qemu_trace == - ]] ||
            ratios+=("$program $(rates $program-ptedge) $(rates $program-afl-qemu)")
    done
    printf '%s\n' "${ratios[@]}" | awk 'NF { printf "%s%s: %.1f times afl-qemu (%.1f by CPU time)\n",
                                              NR == 1 ? "\n" : "", $1, $2 / $4, $3 / $5 }'
}

# until_crash SEED ARGUMENT...: the seconds and runs to afl-fuzz's first crash, within a minute.
until_crash() {
    local seed=$1 crash
    shift
    rm -rf try
    AFL_BENCH_UNTIL_CRASH=1 "$ptedge" fuzz --source emulated -o try -s "$seed" -V 60 "$@" >try.log 2>&1 ||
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
        -max_len=64 -print_final_stats=1 -- --source emulated "${@:2}" >try.log 2>&1 || true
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
    five_tries 'program, AFL++, coverage alone' until_crash "${sample[@]}" --no-mutator \
        --no-dictionary -- "$build/examples/unarchive" @@
    five_tries 'library, AFL++' until_crash "${sample[@]}" "${library[@]}"
    five_tries 'library, libFuzzer' libfuzzer_until_crash "${library[@]}"
}

part_magic() {
    local magic=(-i "$examples/seeds/magic" -- "$build/examples/magic" @@)
    five_tries_heading
    five_tries 'mutator and dictionary' until_crash "${magic[@]}"
    five_tries 'mutator alone' until_crash --no-dictionary "${magic[@]}"
    five_tries 'dictionary alone' until_crash --no-mutator "${magic[@]}"
    five_tries 'neither' until_crash --no-mutator --no-dictionary "${magic[@]}"
}

part_mutator() {
    choose readelf
    race blocks 300 ptedge no-mutator
    printf '| fuzzer | runs | corpus | found by the mutator | blocks |\n|---|---|---|---|---|\n'
    for fuzzer in ptedge no-mutator; do
        local out=blocks-$fuzzer
        "$ptedge" cover --source emulated -i $out --json $out.json -- "${target[@]}" >/dev/null
        echo "| $fuzzer | $(statistic $out/default/fuzzer_stats execs_done)" \
            "| $(statistic $out/default/fuzzer_stats corpus_count)" \
            "| $(find $out/default/queue -maxdepth 1 -name '*op:ptedge*' | wc -l)" \
            "| $(jq .totals.blocks.covered $out.json) |"
    done
}

# maps MODE: runs the inputs that standard input lists, in that order. Prints each with its map's hash.
maps() {
    local inputs number
    mapfile -t inputs
    rm -rf ordered maps && mkdir ordered
    for number in "${!inputs[@]}"; do cp "${inputs[number]}" ordered/$((1000 + number)); done
    afl-showmap -q -r -t 5000 -i ordered -o maps -H "$work/input" -- "$ptedge" run --source emulated \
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
        "$ptedge" fuzz --source emulated -i "$seeds" -o corpus -s 1 -E 10000 -- "${target[@]}" >/dev/null 2>&1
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

part_memory() {
    choose readelf
    start ptedge long
    local fuzzer=$! proxy
    printf '| seconds | runs | proxy MiB | of which caches | target MiB | descriptors |\n|---|---|---|---|---|---|\n'
    for step in 1 2 3 4 5; do
        sleep $((120 * scale / 100))
        proxy=$(pgrep -P $fuzzer)
        echo "| $((step * 120 * scale / 100)) | $(statistic long/default/ptedge_stats inputs)" \
            "| $(($(ps -o rss= -p "$proxy") / 1024))" \
            "| $(($(statistic long/default/ptedge_stats cache_bytes) >> 20))" \
            "| $(family "$proxy" | tail -n +2 | xargs ps -o rss= | awk '{ kib += $1 } END { print int(kib / 1024) }')" \
            "| $(family "$proxy" | xargs -I{} find /proc/{}/fd -type l 2>/dev/null | wc -l) |"
    done
    kill $fuzzer
    wait
}

(($#)) || set -- speed examples magic mutator maps memory
make_seeds
for part; do
    declare -F "part_$part" >/dev/null || { echo "no part is named '$part'" >&2 && exit 2; }
    printf '\n%s\n\n' "$part"
    "part_$part"
done
