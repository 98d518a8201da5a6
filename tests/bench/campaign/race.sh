# shellcheck shell=bash
# Runs fuzzers side by side on the chosen program, each on a core of its own.
# shellcheck disable=SC2154 # campaign.sh sets them

# statistic FILE NAME
statistic() { awk -v name="$2" '$1 == name { print $3 }' "$1"; }

family() {
    echo "$1"
    for child in $(pgrep -P "$1"); do family "$child"; done
}

# The libraries that ptedge traces by default, for AFL_QEMU_INST_RANGES, which always has the program
# too. It takes a part of a path, and would read one with a dash as a range.
default_libraries() {
    { ldd "$1" 2>/dev/null || true; } | awk '$3 ~ /^\// { print $3 }' | xargs -r realpath |
        sed -E 's,.*/,/,; /^\/(ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so)/d; s/-.*//' | paste -sd,
}

# start FUZZER OUT SECONDS LANE: starts it as the background job $!. Lanes count from 0.
start() {
    # No -s: with a fixed seed afl-fuzz does not time the seeds, and takes every run over 20 ms for a hang.
    local common=(-i "$seeds" -o "$2" -V "$3") command
    # Left to themselves, two that start at once can take the same core.
    local pin=(taskset -c "${cores[$4 % ${#cores[@]}]}" env AFL_NO_AFFINITY=1)
    case $1 in
    ptedge) command=("${fuzz[@]}" "${common[@]}" -- "${target[@]}") ;;
    ptedge-fork) command=("${fuzz[@]}" --mode fork "${common[@]}" -- "${target[@]}") ;;
    no-mutator) command=("${fuzz[@]}" --no-mutator "${common[@]}" -- "${target[@]}") ;;
    no-heap-check) command=("${fuzz[@]}" --heap-check off "${common[@]}" -- "${target[@]}") ;;
    afl-clang-fast) command=(afl-fuzz "${common[@]}" -- ./instrumented @@) ;;
    afl-qemu)
        command=(AFL_OLD_FORKSERVER=1 AFL_PATH="$(dirname "$qemu_trace")"
            AFL_QEMU_INST_RANGES="$(default_libraries "${target[0]}")"
            afl-fuzz -Q "${common[@]}" -- "${target[@]}")
        ;;
    afl-cmplog)
        command=(AFL_OLD_FORKSERVER=1 AFL_PATH="$(dirname "$qemu_trace")"
            AFL_QEMU_INST_RANGES="$(default_libraries "${target[0]}")"
            "$(PATH=${qemu_trace%/*}:$PATH command -v afl-fuzz)" -Q -c 0 "${common[@]}" -- "${target[@]}")
        ;;
    esac
    # ptedge keeps the input file in memory, so its rivals get the same.
    mkdir "$memory/$2"
    AFL_TMPDIR=$memory/$2 ./cpu_time "$2.cpu" "${pin[@]}" "${command[@]}" >"$2.log" 2>&1 &
    jobs_running[$2]=$!
}

stop_fuzzers() {
    local job
    for job in "${jobs_running[@]}"; do pgrep -P "$job" | xargs -r kill || true; done
}

# Waits for all that were started.
finish() {
    local out
    for out in "${!jobs_running[@]}"; do
        wait "${jobs_running[$out]}" || die "$out failed:"$'\n'"$(tail "$out.log")"
    done
    jobs_running=()
}

# race NAME SECONDS FUZZER...: runs them into NAME-FUZZER. afl-qemu is left out if there is none.
race() {
    local name=$1 seconds=$2 lane=0 fuzzer
    shift 2
    for fuzzer; do
        [[ $fuzzer == afl-qemu && $qemu_trace == - ]] ||
            start "$fuzzer" "$name-$fuzzer" "$seconds" $((lane++))
    done
    finish
}

# figures OUT: runs a second, runs for each second of CPU time, and stability.
figures() {
    awk -v cpu="$(<"$1.cpu")" '{ stats[$1] = $3 }
        END { print stats["execs_per_sec"], stats["execs_done"] / cpu, stats["stability"] }' \
        "$1/default/fuzzer_stats"
}

# ptedge_figures OUT: the source, the mode, and decoding's share.
ptedge_figures() {
    awk '{ stats[$1] = $3 } END { print stats["source"], stats["mode"], stats["decode_share"] }' \
        "$1/default/ptedge_stats"
}

# summarise LABEL min|max: of lines "NAME RATIO", the geometric mean and the worst.
summarise() {
    awk -v label="$1" -v worst="$2" '
        { logs += log($2) }
        NR == 1 || (worst == "min" ? $2 < ratio : $2 > ratio) { name = $1; ratio = $2 }
        END { if (NR) printf "%s: geometric mean %.2f over %d; worst %.2f (%s)\n",
                             label, exp(logs / NR), NR, ratio, name }'
}
