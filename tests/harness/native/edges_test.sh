#!/usr/bin/env bash
# The edges of acts equal those from single-stepping, and maps equal the emulated source's.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

edges() {
    awk '$1 == "edge" { count = $NF; NF--; sum[$0] += count } END { for (line in sum) print line, sum[line] }' | sort
}

# same_as_stepped PROGRAM ACT...
same_as_stepped() {
    local program=$1 act mode
    shift
    for act; do
        "$tools/single_step" -o stepped -f "$(address_of main "$program")" "$program" - "$act" >/dev/null
        edges <stepped >expected
        for mode in fork snapshot; do
            drive --edges --mode $mode --module "$program" "$program" - "$act" <<<'' >traced
            expect_equal "the end of $act" "$(tail -1 stepped)" "$(endings <traced)"
            edges <traced >actual
            expect_same "edges of $program $act in $mode mode" expected actual
        done
    done
}

same_as_stepped "$built/acts" read-context edit-context after-system-call alternate-stack pending \
    blocked-fault threads fork-from-thread vfork clone-memory
# Here the C library is traced too.
if has musl-gcc 'edges of a static program'; then
    build_acts acts musl-gcc -static
    same_as_stepped "$PWD/acts" edit-context masks vfork
fi

# same_map ARGUMENT...
same_map() {
    expect_equal "the map of $*" "$(summary_line map --source emulated -- "$@")" \
        "$(summary_line map --source "$how" -- "$@")"
}

has_qemu "maps beside the emulated source's" || exit 0
for input in 'branches 300 callbacks 1 oddities 5 jumps 2 atexit 0' 'signals 2 resume 2 survive 1' \
    'threads 3 children 2 plugins 3' 'branches 9 crash 0'; do
    echo "$input" >input
    same_map "$programs/scenes64" input
done
same_map readelf -aW "$programs/libodd64.so"
