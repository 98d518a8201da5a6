# shellcheck shell=bash
# The parts that measure heap checking.
# shellcheck disable=SC2154 # campaign.sh sets them

part_heap_cost() {
    local program out with without
    echo '| program | runs per CPU second, off | new | ratio | time in checks | queue | checks | of which light | errors |'
    echo '|---|--:|--:|--:|--:|--:|--:|--:|--:|'
    : >ratios
    for program in $(chosen_programs "${tuning_programs[@]}" "${held_out_programs[@]}"); do
        choose "$program"
        race "heap-$program" "${DURATION:-25}" ptedge no-heap-check
        out=heap-$program-ptedge/default
        read -r _ with _ < <(figures "heap-$program-ptedge")
        read -r _ without _ < <(figures "heap-$program-no-heap-check")
        awk "BEGIN { print \"$program\", $with / $without }" >>ratios
        awk -v name="$program" -v with="$with" -v without="$without" '{ stats[$1] = $3 }
            END { printf "| %s | %.0f | %.0f | %.2f | %.1f%% | %d | %d | %d | %d |\n", name, without, with,
                         with / without, 100 * stats["heap_check_ms"] / stats["run_time_ms"], stats["corpus_count"],
                         stats["heap_checks"], stats["light_heap_checks"], stats["heap_errors"] }' \
            "$out"/{fuzzer,ptedge}_stats
    done
    echo
    summarise 'Runs with new, as a share of those with off' min <ratios
}

part_heap_bugs() {
    local bug
    mkdir -p heap-seeds && printf 'aaaa' >heap-seeds/record
    five_tries_heading
    for bug in OVERFLOW UNDERFLOW OVER_READ USE_AFTER_FREE; do
        cc -O0 -s -DBUG=$bug "$parts/heap_bugs.c" -o heap-bug # or the wrong writes are optimised away
        five_tries "$(tr 'A-Z_' 'a-z ' <<<$bug)" until_crash -i heap-seeds -- ./heap-bug @@
    done
}
