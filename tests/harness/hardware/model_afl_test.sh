#!/usr/bin/env bash
# The real AFL++ on the hardware source.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
export AFL_NO_UI=1 AFL_NO_AFFINITY=1 AFL_SKIP_CPUFREQ=1 AFL_ALLOW_TMP=1 AFL_QUIET=1
ptedge=$tools/ptedge_on_model
target=(--library "$PTEDGE_BUILD/examples/libarchive.so" --function archive_parse)

mkdir seeds
printf 'A1\xf00A\1\xa0x\x48\xfb\xfb\xbc' >seeds/deep

# maps FOLDER RUN_OPTION...
maps() {
    afl-showmap -r -t 60000 -i seeds -o "$1" -- "$ptedge" run "${@:2}" "${target[@]}" \
        >log.txt 2>&1 || fail "afl-showmap: $(cat log.txt)"
}

maps native --source native
(($(wc -l <native/deep) > 5)) || fail "the map is all but empty"
for filters in 0 2 4; do
    MODEL_FILTERS=$filters maps "filters$filters" --source hardware
    expect_same "the map with $filters filters" native/deep "filters$filters/deep"
done

# The source is left to auto. One run loses trace, which must not show as instability.
: >"$MODEL_LOG"
MODEL_FILTERS=2 MODEL_LOSS=truncated MODEL_LOSS_AT=4 \
    "$ptedge" fuzz -i seeds -o out -E 150 -s 1 -t 60000 "${target[@]}" >log.txt 2>&1 ||
    fail "ptedge fuzz: $(tail -20 log.txt)"
statistic() { awk -v name="$1" '$1 == name { print $3 }' out/default/{fuzzer,ptedge}_stats; }
expect_equal stability 100.00% "$(statistic stability)"
expect_equal overflows 1 "$(statistic overflows)"
(($(statistic corpus_count) > 2)) || fail "the corpus did not grow"
expect_equal "the source handed on" '--source=hardware --fall-back' \
    "$(grep -E '^--(source|fall)' out/default/cmdline | paste -sd' ')"

# As on a Broadwell with KVM loaded. Only a source that was left to auto is given up.
export MODEL_LOSS=partial MODEL_LOSS_AT=always
maps left
expect_same "the map after leaving the hardware" native/deep left/deep
expect_exit 0 'native source from now on, as runs keep losing trace' "$ptedge" run "${target[@]}" <seeds/deep
expect_exit 0 'kvm.enable_virt_at_load=0' "$ptedge" run --source hardware "${target[@]}" <seeds/deep
! grep 'from now on' stderr.txt || fail "a source that was asked for by name was left"
