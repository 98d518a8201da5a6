# shellcheck shell=bash
# The parts that measure runs a second, and memory.
# shellcheck disable=SC2154,SC2034 # shared with campaign.sh

part_speed() {
    local program rate cpu_rate stability source mode share rival rival_cpu rival_stability mark
    echo '| program | source, mode | ptedge, runs/s | QEMU mode | ratio | by CPU time | stability | QEMU mode | decoding |'
    echo '|---|---|--:|--:|--:|--:|--:|--:|--:|'
    : >ratios
    for program in $(chosen_programs "${tuning_programs[@]}" "${held_out_programs[@]}"); do
        choose "$program"
        race "$program" "${DURATION:-25}" ptedge afl-qemu
        read -r rate cpu_rate stability < <(figures "$program-ptedge")
        read -r source mode share < <(ptedge_figures "$program-ptedge")
        mark=
        [[ " ${held_out_programs[*]} " != *" $program "* ]] || mark=' (held out)'
        printf '| %s | %s, %s | %.0f | ' "$program$mark" "$source" "$mode" "$rate"
        if [[ $qemu_trace == - ]]; then
            echo "| | | $stability | | $share |"
            continue
        fi
        read -r rival rival_cpu rival_stability < <(figures "$program-afl-qemu")
        awk "BEGIN { print \"$program\", $rate / $rival, $cpu_rate / $rival_cpu, \"$mark\" }" |
            tee -a ratios | awk -v rival="$rival" '{ printf "%.0f | %.1f | %.1f", rival, $2, $3 }'
        echo " | $stability | $rival_stability | $share |"
    done
    echo
    summarise 'Times QEMU mode' min <ratios
    cut -d' ' -f1,3 ratios | summarise 'By CPU time' min
    sed -n '/held out/p' ratios | summarise 'The held-out programs alone' min
}

# rate_row LABEL OUT
rate_row() {
    local rate cpu_rate stability
    read -r rate cpu_rate stability < <(figures "$2")
    printf '| %s | %.0f | %.0f | %s |\n' "$1" "$rate" "$cpu_rate" "$stability"
}

rate_heading() { printf '| | runs/s | runs per CPU second | stability |\n|---|--:|--:|--:|\n'; }

part_modes() {
    local fuzzer
    seeds=$examples/seeds/archive target=("$build/examples/unarchive" @@)
    AFL_QUIET=1 afl-clang-fast -O0 "$examples"/{unarchive,archive}.c -o instrumented
    race example "${DURATION:-10}" ptedge afl-qemu
    race example "${DURATION:-10}" ptedge-fork afl-clang-fast
    rate_heading
    for fuzzer in ptedge ptedge-fork afl-qemu afl-clang-fast; do
        [[ ! -e example-$fuzzer ]] || rate_row $fuzzer example-$fuzzer
    done
}

# link_both_ways NAME CC_ARGUMENT...: races the stripped results on `seeds`.
link_both_ways() {
    local name=$1 lane=0 linking
    shift
    cc -O2 -s "$@" -o "$name-dynamic.program"
    cc -O2 -s "$@" -static -o "$name-static.program"
    for linking in dynamic static; do
        target=("$PWD/$name-$linking.program" @@)
        start ptedge "$name-$linking" "${DURATION:-10}" $((lane++))
    done
    finish
    for linking in dynamic static; do rate_row "$name, $linking" "$name-$linking"; done
    echo "$name $(figures "$name-static") $(figures "$name-dynamic")" >>linkings
}

part_static() {
    rate_heading
    : >linkings
    seeds=$examples/seeds/archive
    link_both_ways unarchive "$examples"/{unarchive,archive}.c
    choose busybox
    link_both_ways gunzip "$parts/gunzip.c" -lz
    echo
    awk '{ printf "%s: static runs at %.0f%% of dynamic (%.0f%% by CPU time)\n",
                  $1, 100 * $2 / $5, 100 * $3 / $6 }' linkings
}

# Pages that several processes share are divided among them, so each counts once.
proportional_mib() {
    local pid
    for pid; do cat "/proc/$pid/smaps_rollup" 2>/dev/null || true; done |
        awk '$1 == "Pss:" { kib += $2 } END { printf "%d", kib / 1024 }'
}

# memory_row PROGRAM SECONDS
memory_row() {
    local stats=long-$1/default/ptedge_stats proxy others
    proxy=$(pgrep -P "$(pgrep -P "${jobs_running[long-$1]}")")
    mapfile -t others < <(family "$proxy" | tail -n +2)
    echo "| $1 | $2 | $(statistic "$stats" inputs) | $(proportional_mib "$proxy")" \
        "| $(($(statistic "$stats" cache_bytes) >> 20)) | $(proportional_mib "${others[@]}")" \
        "| $(family "$proxy" | xargs -I{} find /proc/{}/fd -type l 2>/dev/null | wc -l) |"
}

part_memory() {
    local interval=$((${DURATION:-600} / 5)) lane=0 names program step
    names=$(chosen_programs readelf sqlite3)
    for program in $names; do
        choose "$program"
        start ptedge "long-$program" $((10 * interval + 60)) $((lane++))
    done
    echo '| program | seconds | runs | proxy MiB | of which caches | target MiB | descriptors |'
    echo '|---|--:|--:|--:|--:|--:|--:|'
    for step in 1 2 3 4 5; do
        sleep $interval
        for program in $names; do memory_row "$program" $((step * interval)); done
    done | sort -s -k2,2
    stop_fuzzers
    finish
}
