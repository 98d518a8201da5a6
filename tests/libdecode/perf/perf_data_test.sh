#!/usr/bin/env bash
# Each way that perf records, and where binaries are found.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"

program a 0 aaaaaaaa
program b 1 bbbbbbbb
program c 2 cccccccc

for kind in file pipe; do
    write t.data "$kind; mmap 5000 $PWD/a; $begin; $run; chunk"
    expect_decoded "$kind mode" t.data "5000>5003"
    write t.data "$kind; zstd; exec; mmap 5000 $PWD/b; start; end-zstd; $begin; $run; chunk"
    expect_decoded "zstd in $kind mode" t.data "5001>5004"
    for command in edges map cover dump flow; do
        "$PTEDGE" $command - <t.data >expected.txt
        "$PTEDGE" $command - < <(cat t.data) >actual.txt
        expect_same "$command from a pipe" expected.txt actual.txt
    done
done

# An edge's byte depends on the module and the offset, not on the address or the container.
write moved.data "file; mmap 9000 $PWD/b; $begin; pge 9000; tnt !; pgd; chunk"
write t.pt "$begin; pge 401000; tnt !; pgd"
"$PTEDGE" map --elf b t.data t.pt moved.data | cut -d' ' -f2- | uniq -c >maps.txt
grep -qE '^ *3 1 ' maps.txt || fail "three recordings of one run: $(cat maps.txt)"
"$PTEDGE" cover --json report.json t.data moved.data
expect_equal "modules in the report" "$PWD/b" "$(jq -r '.modules[].path' report.json)"

write t.data "file; mmap 5000 $PWD/a; $begin; $run; $run; chunk 17; chunk 5; chunk 3; chunk"
expect_decoded "padding inside packets" t.data "5000>5003*2"

write t.data "file; mmap 5000 $PWD/a; thread 2; fork 1; thread 3; fork 1; exec; mmap 5000 $PWD/b" \
    "thread 1; $begin; pge 5000; chunk; thread 3; $begin; $run; chunk; thread 1 4; fork 1" \
    "$begin; $run; chunk; thread 2; $begin; $run; chunk; thread 1; tnt !; pgd; chunk"
expect_decoded "threads, fork and exec" t.data "5000>5003*3 5001>5004"
expect_equal "parts" "[thread 1] [thread 2] [thread 3] [thread 4]" \
    "$("$PTEDGE" dump t.data | grep '^\[' | paste -sd' ')"

write t.data "file; mmap 5000 $PWD/a; $begin; $run; chunk; mmap 5000 $PWD/b; $run; $run; chunk" \
    "mmap 5000 $PWD/a; $run; chunk"
expect_decoded "code replaced, with no timestamps" t.data "5000>5003*2 5001>5004*2"

# Records of another CPU come late in the file, and only time tells whose trace is whose.
# by_cpu TSC: the second process gets the first CPU at that time.
by_cpu() {
    write t.data "timed; per-cpu; file; at 5; exec; at 10; mmap 5000 $PWD/a; start; at 200; out" \
        "thread 2; at 210; in; at 400; out; thread 1; at 420; in" \
        "psb; tsc 100; mode64; psbend; $run; tsc $1; $run; $run; tsc 430; $run; at 500; chunk" \
        "cpu 1; thread 2; at 20; fork 1; at 30; start; at 50; exec; mmap 5000 $PWD/b; at 60; out" \
        "at 600; in; at 700; exec; mmap 5000 $PWD/c" \
        "psb; tsc 40; mode64; psbend; $run; tsc 610; $run; tsc 710; $run; at 800; chunk"
}
by_cpu 220
expect_decoded "context switches" t.data "5000>5003*3 5001>5004*3 5002>5005"
expect_equal "context switches, by perf" "$(branches_by_perf t.data)" "$(taken_edges t.data)"
by_cpu 205
expect_decoded "a trace that restarts before the switch is recorded" t.data \
    "5000>5003*3 5001>5004*3 5002>5005"

# The switch falls between two TSC packets, so it needs MTC and the file's clock settings.
write t.data "timed; per-cpu; clocks 2 1 10; file; at 1; mmap 5000 $PWD/a; start" \
    "at 1090; out; thread 2; mmap 5000 $PWD/b; in" \
    "$begin; tsc 1000; tma 0 0; $run; mtc 2; $run; mtc 3; $run; at 2000; chunk"
expect_decoded "a switch timed by MTC" t.data "5000>5003*2 5001>5004"
mtc_time() { "$PTEDGE" dump --time "$@" t.data | awk '$2 == "mtc" { time = $NF } END { print time }'; }
expect_equal "the file's clocks" 00000000000010c0 "$(mtc_time)"
expect_equal "an option's clocks" 0000000000001180 "$(mtc_time --cpuid-0x15.ebx 32)"

write t.data "snapshots; file; mmap 5000 $PWD/a" "raw 717171; $begin; $run; $begin; $run; chunk" \
    "raw 06; $begin; $run; $run; chunk" "raw 2d; $begin; pge 5000; tnt .; pgd; chunk"
expect_decoded "snapshots that overlap, and one that does not" t.data "5000>5002 5000>5003*3" \
    'losses: 1'

for loss in "full" "partial" "chunk; skip 100"; do
    write t.data "file; mmap 5000 $PWD/a; $begin; $run; pge 5000; $loss; tnt .; $begin; $run; chunk"
    expect_decoded "no edge across a loss" t.data "5000>5003*2" 'losses: 1'
done
write t.data "file; mmap 5000 $PWD/a; lost; $begin; $run; full"
expect_decoded "a loss at the end" t.data "5000>5003" 'losses: 1'
grep -q 'perf lost 3 records' stderr.txt || fail "lost records are not mentioned"

# Under SKD007 these three bytes are an overflow, and otherwise two CYC packets.
write t.data "cpuid GenuineIntel,6,94,3; file; psb; raw 0702f3; pad; pad; chunk"
"$PTEDGE" dump t.data >printed.txt
grep -q ovf printed.txt || fail "the CPU model does not come from the file"
"$PTEDGE" dump --cpu none t.data >printed.txt
grep -q cyc printed.txt || fail "--cpu does not override the file"

# A jump leaves the filter, and under SKL014 the trace does not say which. The code that it leads to
# would jump back in.
printf '.globl _start\n_start: jne 1f; nop; 1: jmp 3f; 2: jmp 4f; 3: jmp 2b; 4: ret\n' |
    cc -nostdlib -static -x assembler - -o jumps
ln -s jumps link
filtered() { write t.data "$1; cpuid GenuineIntel,6,94,3; file; mmap 5000 $PWD/jumps; $begin; $run; chunk"; }
for path in "$PWD/jumps" link elsewhere/jumps; do
    filtered "filter 0x1000/0x7@$path"
    expect_equal "a filter on $path" "5000>5003" "$("$PTEDGE" edges t.data 2>&1 | short_edges)"
    expect_equal "the flow in it" "insn: 2." "$("$PTEDGE" flow -q --stat:insn t.data 2>&1)"
done
filtered "filter 0x1000/0x3@jumps; filter 0x1003/0x6@jumps"
expect_equal "two filters" "5000>5003 5003>5007 5007>5005" "$("$PTEDGE" edges t.data | short_edges)"
filtered "stop 0x1007/0x2@jumps"
expect_equal "a range that stops" "5000>5003" "$("$PTEDGE" edges t.data | short_edges)"
filtered "filter 0x1000/0x7@/no/such/file"
expect_exit 0 'filters name a file that it does not map' "$PTEDGE" edges t.data
expect_equal "a filter that is given" "5000>5003" \
    "$("$PTEDGE" edges --filter 5000-5006 t.data 2>&1 | short_edges)"

# Each sample begins anywhere, and the second repeats the end of the first.
samples="raw 7171; $begin; $run; $begin; $run; sample; raw 06; $begin; $run; $run; sample"
other="thread 2; mmap 5000 $PWD/b; raw 2d; $begin; $run; sample"
write t.data "sampled; file; mmap 5000 $PWD/a; $samples; $other"
expect_decoded "AUX area samples" t.data "5000>5003*3 5001>5004"
write t.data "sampled; per-cpu; pipe; zstd; mmap 5000 $PWD/a; $samples; $other; end-zstd"
expect_decoded "compressed samples by CPU" t.data "5000>5003*3 5001>5004" 'losses: 1'

for tool in gzip xz; do
    $tool -c t.data >packed
    for command in edges dump; do
        expect_exit 1 "packed: it is compressed with $tool" "$PTEDGE" $command packed
    done
done

write t.data "file; mmap 5000 $PWD/a; $begin; $run; chunk"
expect_equal "sideband of a perf.data" 1 "$("$PTEDGE" dump --sb t.data | grep -c "MMAP2.*$PWD/a")"

# Binaries
both="$begin; $run; pge 7000; tnt !; pgd; chunk"
write t.data "file; build-id /gone/x bbbbbbbb; mmap 5000 /gone/x; mmap 7000 $PWD/a; $both"
expect_decoded "a missing binary" t.data "7000>7003" 'gaps \(errors: 1'
grep -q '/gone/x (build-id bbbbbbbb.* is missing' stderr.txt || fail "not named: $(cat stderr.txt)"
expect_decoded "--elf, by build-id" t.data "5001>5004 7000>7003" '' --elf c --elf b

# These have the right build-id, but not all of the code.
objcopy --only-keep-debug b b.debug
head -c $((0x1004)) b >b.cut
for part in b.debug b.cut; do
    expect_decoded "$part before the binary" t.data "5001>5004 7000>7003" 'lacks code' \
        --elf $part --elf b
    expect_decoded "$part alone" t.data "7000>7003" "$part is cut short or is a debug" --elf $part
done

# A CPU may have deferred this TIP, in which case the bits after it belong elsewhere.
returns="mmap 7000 $PWD/a; $begin; pge 5000; tnt !; tip 7000; tnt .; pgd; pge 7000; tnt !; pgd; chunk"
write r.data "file; $returns"
expect_decoded "after missing code" r.data "7000>7003" gaps
write r.data "cpuid ptedge-emulator; file; $returns"
expect_decoded "after missing code, emulated" r.data "7000>7002 7000>7003" gaps

mkdir -p "a root/gone" "a root$PWD"
cp a "a root$PWD"
cp c "a root/gone/x"
expect_decoded "a wrong build-id" t.data "7000>7003" 'gaps' --sysroot "a root"
grep -q 'gone/x has the wrong build-id (cccccccc, recorded as bbbbbbbb)' stderr.txt ||
    fail "not named: $(cat stderr.txt)"
cp b "a root/gone/x"
expect_decoded "--sysroot" t.data "5001>5004 7000>7003" '' --sysroot "a root"

perf buildid-cache --add b
expect_decoded "perf's cache" t.data "5001>5004 7000>7003"
write t.data "pipe; mmap 5000 $PWD/a bbbbbbbb; mmap 7000 $PWD/a aaaaaaaa; $both"
expect_decoded "a binary that was rebuilt" t.data "5001>5004 7000>7003"

write t.data "pipe; mmap 5000 /gone/c; $begin; $run; chunk"
expect_decoded "--elf, by name" t.data "5002>5005" '' --elf c
expect_decoded "--elf, by address" t.data "5001>5004" '' --elf b:4000

# The recording names the kernel too, but does not map it.
write t.data "file; build-id [kernel.kallsyms] bbbbbbbb; $begin; pge 401000; tnt !; pgd; chunk"
mkdir folder
mv t.data folder/data
expect_decoded "a folder, and a kernel" folder "401001>401004" '' --elf b

write t.data "file; build-id /gone/$(printf '\033')[2J bb; mmap 5000 /gone/$(printf '\033')[2J; $both"
expect_exit 1 '/gone/\?\[2J' "$PTEDGE" edges t.data
expect_exit 1 'check that its binaries are found' "$PTEDGE" flow t.data
