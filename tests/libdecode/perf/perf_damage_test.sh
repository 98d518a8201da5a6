#!/usr/bin/env bash
# A perf.data that is cut short, whose sizes lie, or that holds no flow.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

program a 0 aaaaaaaa
script="mmap 5000 $PWD/a; $begin; $run; chunk; $run; $run; chunk; build-id $PWD/a aaaaaaaa"
write good.data "file; $script"
write pipe.data "pipe; $script"

number_at() { od -An -tu8 -j"$1" -N8 good.data | tr -d ' '; }
data_size_at=48 data_end=$(($(number_at 40) + $(number_at 48)))
# The last chunk is a record of 48 bytes and two runs of 9, padded.
last_chunk=$((data_end - 24 - 48))

# patched OFFSET BYTES
patched() {
    cp good.data t.data
    printf '%b' "$2" | dd of=t.data bs=1 seek="$1" conv=notrunc status=none
}

head -c $((last_chunk + 48 + 9)) good.data >t.data
expect_decoded "cut inside the trace" t.data "5000>5003*2" 'cut short at offset'
head -c $((last_chunk + 20)) good.data >t.data
expect_decoded "cut inside a record" t.data "5000>5003" 'cut short at offset'
head -c $((data_end + 4)) good.data >t.data
expect_decoded "cut after the trace" t.data "5000>5003*3" 'cut short or damaged after'
head -c -10 pipe.data >t.data
expect_decoded "cut in pipe mode" t.data "5000>5003*3" 'cut short at offset'
patched $data_size_at '\0\0\0\0\0\0\0\0'
truncate -s $data_end t.data
expect_decoded "perf was killed" t.data "5000>5003*3" 'perf did not finish'

huge='\xf0\xff\xff\xff\xff\xff\xff\x7f'
patched $((last_chunk + 8)) $huge
expect_decoded "a chunk's size lies" t.data "5000>5003" 'record at offset 0x[0-9a-f]+ is damaged'
patched $((last_chunk + 6)) '\0\0'
expect_decoded "a record has no size" t.data "5000>5003" 'is damaged'
patched $((data_end + 8)) $huge
expect_decoded "a feature's size lies" t.data "5000>5003*3" 'damaged after'
patched $data_size_at $huge
expect_decoded "the data's size lies" t.data "5000>5003*3" 'damaged|cut short'

# refused PATTERN COMMAND...
refused() {
    local command
    for command in "${@:2}"; do
        expect_exit 1 "t.data: .*$1" "$PTEDGE" "$command" t.data
    done
}

for field in 8 16 24 32 40; do
    patched $field $huge
    refused 'header is' edges dump
done
head -c 50 good.data >t.data
refused 'header is cut short' edges map cover dump flow
head -c $(($(number_at 40) + 4)) good.data >t.data
refused 'no Intel PT data comes before' edges dump
write t.data "no-pt; file; mmap 5000 $PWD/a"
refused 'holds no Intel PT' edges map cover dump flow
write t.data "file; mmap 5000 $PWD/a"
refused 'recorded no trace' edges dump
write t.data "no-branches; file; psb; tsc 5; psbend; chunk"
refused 'without branch tracing' edges map cover flow
"$PTEDGE" dump t.data >printed.txt
grep -q tsc printed.txt || fail "the packets of a trace with no branches are not listed"
expect_exit 1 'leave out the range' "$PTEDGE" dump good.data:0x10

# One bad trace among several loses nothing of the others.
expect_exit 1 'without branch tracing' "$PTEDGE" edges good.data t.data pipe.data
expect_equal "the other traces" "5000>5003*6" "$(short_edges <stdout.txt)"

: >t.data
refused 'it is empty' edges
write t.data "$begin; $run"
refused 'a raw trace needs its code' edges map
expect_exit 1 'nothing was decoded.*right address' "$PTEDGE" edges --elf a t.data
expect_exit 1 'nothing was decoded.*--filter' "$PTEDGE" edges --filter 1-2 good.data
expect_exit 1 '\. is a folder' "$PTEDGE" edges .
