# shellcheck shell=bash
# The questions that a release and today's build must answer alike, in the folder of its files.
export AFL_NO_UI=1 AFL_NO_AFFINITY=1 AFL_SKIP_CPUFREQ=1 AFL_ALLOW_TMP=1

# example_answers FOLDER: the programs of examples/library, built there.
example_answers() {
    "$1/write_sample" sample.pt sample.bin
    od -An -tx1 sample.pt
    "$1/list_packets" sample.pt
    "$1/list_events" sample.pt
    "$1/list_blocks" sample.pt sample.bin 0x1000
    "$1/list_blocks" sample.pt sample.bin 0x1000 -i
    "$1/list_edges" sample.bin 0x1000 <sample.pt | sort
}

# A module is known by its build-id, by a hash of its code, or not at all. The sysroot leads the
# recordings' /opt/sample here.
recording_answers() {
    mkdir -p sysroot/opt/sample
    cp with_id without_id sysroot/opt/sample
    "$PTEDGE" edges --sysroot sysroot with_id.data
    "$PTEDGE" flow --sysroot sysroot with_id.data
    for size in 64K 4160; do
        "$PTEDGE" map --map-size $size --sysroot sysroot with_id.data without_id.data
        "$PTEDGE" map --map-size $size --raw sample.bin:0x1000 sample.pt
    done
    rm -r sysroot
}

# The bytes that AFL++ sees.
map_answers() {
    for program in with_id without_id; do
        afl-showmap -q -r -t 60000 -o map.txt -- "$PTEDGE" run ./$program <seeds/letters >/dev/null
        cat map.txt
    done
    rm map.txt
}
