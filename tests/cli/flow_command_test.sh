#!/usr/bin/env bash
# The options and the output of `ptedge flow`.
# shellcheck source=tests/lib.sh
source "$(dirname "$0")/../lib.sh"
write_bytes=$1

code() { "$write_bytes" code "$1" >code.bin; }
trace() { "$write_bytes" trace "$*" >trace.pt; }

# Joins the lines with |, and drops the zeros before each number and the spaces between columns.
squeeze() { sed -E 's/\b0{4,}([0-9a-f])/\1/g; s/[[:space:]]+/ /g' | paste -sd '|'; }

# lists EXPECTED OPTION...
lists() {
    local expected=$1
    shift
    expect_equal "flow $*" "$expected" "$("$PTEDGE" flow "$@" 2>stderr.txt | squeeze)"
}
shows() { lists "$1" "${@:2}" --no-inst --raw code.bin:0x1000 --pt trace.pt; }

# 1000 mov eax, ebx; 1002 call 1009; 1007 syscall; 1009 jmp 100c; 100b int3; 100c ret
code '89 d8 e8 02 00 00 00 0f 05 eb 01 cc c3'
trace psb tsc:10 mode64 fup:1000 psbend tsc:20 tnt:Y tsc:30 pgd:2000

expect_equal "the exact format" "0000000000001000  mov eax, ebx
0000000000001002  call 0x1009
0000000000001009  jmp 0x100c
000000000000100c  ret
0000000000001007  syscall
[disabled]" "$("$PTEDGE" flow --pt trace.pt --raw code.bin:0x1000)"
lists '1000 movl %ebx, %eax|1002 callq 0x1009|1009 jmp 0x100c|100c retq|1007 syscall|[disabled]' \
    trace.pt --att --raw code.bin:1000
lists '1000 89 d8 mov eax, ebx|1002 e8 02 00 00 00 call 0x1009|1009 eb 01 jmp 0x100c|100c c3 ret|1007 0f 05 syscall|[disabled]' \
    --raw-insn --raw code.bin:0x1000 - <trace.pt
shows '1000|1002|1009|100c|1007|[disabled]' --check --iscache-limit 0 --cache-size 0
shows '2c 1000|2c 1002|2c 1009|2c 100c|3b 1007|[3b disabled]' --offset
shows '10 1000|10 1002|10 1009|10 100c|10 1007|[30 disabled, ip: 2000]' --time --event:time --event:ip
shows '1000|1002|1009|100c|[tick, ip: 1007]|1007|[disabled, ip: 2000]' --event:tick --event:ip --block-decoder

# Blocks and statistics
shows '[block]|1000|1002|1009|100c|[block]|1007|[disabled]' --block:show-blocks
shows '[block]|1000|1002|[block]|1009|100c|[block]|1007|[disabled]' --block:end-on-call --block:show-blocks
shows '[block]|1000|1002|1009|[block]|100c|[block]|1007|[disabled]' --block:show-blocks --block:end-on-jump
shows '1000|1002|1009|100c|1007|[disabled]' --block:show-blocks --insn-decoder
shows 'insn: 5.|blocks: 2.' --quiet --stat
shows 'insn: 5.' --stat --insn-decoder -q
shows 'insn: 5.' --quiet --stat:insn
shows 'blocks: 3.' --quiet --stat:blocks --block:end-on-call

# Parts of files
{ printf 'abc' && cat code.bin; } >'padded code'
{ cat trace.pt trace.pt; } >twice.pt
lists 'insn: 5.' -q --stat:insn --raw 'padded code:3-16:0x1000' --pt twice.pt:0x3b
lists 'insn: 5.' -q --stat:insn --raw 'padded code:3:0x1000' --pt twice.pt:0-0x3b

# Events
code '90 90 90 90 0f 05'
trace psb psbend mode64:1 pge:1000 begin fup:1001 abort fup:1002 mode64:0 tip:1003 \
    fup:1004 pgd pge:1004 ovf fup:1003 pgd stop
shows '[enabled]|[exec mode: 64-bit]|1000|[begin transaction]|? 1001|[aborted]|[interrupt]|1003|[disabled]|[resumed]|[overflow]|1003|1004|[disabled]|[stopped]'
grep -q 'errors: 0, overflows: 1' stderr.txt || fail "the overflow was not counted"
trace psb psbend mode64:1 pge:1003 mode64:0 fup:1004
shows '[enabled]|[exec mode: 64-bit]|[interrupts enabled]|1003|[interrupts disabled]|[end of trace]' \
    --event:iflags
trace psb psbend pip:a000:1 vmcs:b000 cbr:20 mnt:7 ptw:ab trig:1 mwait:20:1 pwre:0:f:1 exstop pwrx:0:1:1
shows '[paging, cr3: a000, nr]|[vmcs, base: b000]|[cbr: 20]|[mnt: 7]|[ptwrite: ab]|[trig 01]|[mwait 20 1]|[exstop]|[pwre c1.0 hw]|[pwrx int: c1 (c2)]'
trace psb psbend evd:0:dead cfe:1:e cfe:2 cfe:5:9a evd:2:30 cfe:9:20 cfe:e:80
shows '[interrupt 14, cr2: dead]|[iret]|[sipi: 9a]|[vmexit, intr: 32, vmxr: 30]|[swintr 128]'

# Time
trace psb tsc:1000 tma:0:0 psbend mtc:1 mnt:1 cbr:10 ovf cyc:8 mnt:2
clock=(--event:time --mtc-freq 2 --nom-freq 32 --cpuid-0x15.eax 1 --cpuid-0x15.ebx 16)
shows '[1040 mnt: 1]|[1040 cbr: 10]|[1040 overflow]|[1040 mnt: 2]' "${clock[@]}"
trace psb tsc:1000 cbr:10 psbend ovf cyc:8 mnt:2
shows '[1000 overflow]|[1010 mnt: 2]' "${clock[@]}" --block:keep-tcal-on-ovf
shows '[1000 overflow]|[1010 mnt: 2]' "${clock[@]}" --insn:keep-tcal-on-ovf --insn-decoder
shows '[1000 overflow]|[1000 mnt: 2]' "${clock[@]}" --insn:keep-tcal-on-ovf

# Faults
trace psb mode64 fup:1004 psbend tip:5000 tip:1004 pgd psb mode64 fup:1003 psbend pgd
shows '1004|[22, 5000: error: no memory mapped at this address]|1003|1004|[disabled]'
trace psb mode64 fup:1004 psbend tip:5000 tip:1003 pgd
shows '1004|[22, 5000: error: no memory mapped at this address]|1003|1004|[disabled]' --resync-on-error
trace mode64 pge:1004 pgd
shows '[enabled]|[exec mode: 64-bit]|1004|[disabled]'

# Errata, by CPU model
code 'eb 00 90 0f 05'
trace psb mode64 fup:1000 psbend pgd
filter=(--filter:addr2_cfg 1 --filter:addr2_a 0x1000 --filter:addr2_b 0x1001)
shows '1000|1002|1003|[disabled]' "${filter[@]}" --cpu none
shows '1000|[disabled]' "${filter[@]}" --cpu 6/94
shows '1000|[disabled]' --cpu 6/0x5e/3 --filter 0x1000-0x1001
trace psb mode64 fup:1000 psbend pge:1000 pgd
shows 'insn: 3.' -q --stat:insn
shows 'insn: 3.' --cpu 6/158 -q --stat:insn
expect_exit 1 'no instruction' "$PTEDGE" flow --cpu none --raw code.bin:0x1000 trace.pt
trace psb mode64 psbend ovf fup:1000 pge:1000 pgd
expect_exit 1 'name its model' "$PTEDGE" flow --raw code.bin:0x1000 trace.pt
shows 'insn: 3.' --cpu 6/0x5c -q --stat:insn

# An instruction that Capstone does not know stops nothing.
code 'd5 10 01 c0 0f 05'
trace psb mode64 fup:1000 psbend pgd
lists '1000 d5 10 01 c0 [unknown to Capstone]|1004 syscall|[disabled]' --check --raw code.bin:0x1000 trace.pt

# ELF files of both classes, as linked and moved
printf '.globl _start\n_start: .byte 0x48, 0x90, 0xcb\n' >start.s
as --64 start.s -o 64.o && ld -m elf_x86_64 -N -Ttext 0x1000 --no-warn-rwx-segments 64.o -o 64.elf
as --32 start.s -o 32.o && ld -m elf_i386 -N -Ttext 0x1000 --no-warn-rwx-segments 32.o -o 32.elf
lists '1000|1002|[disabled]' --no-inst --elf 64.elf trace.pt
[[ $("$PTEDGE" flow -v -q --elf 64.elf trace.pt) == *size=0x3\ vaddr=0x1000* ]] || fail "-v lists no segment"
trace psb mode32 fup:7000 psbend pgd
lists '7000 dec eax|7001 nop|7002 retf|[disabled]' --elf 32.elf:0x7000 trace.pt
trace psb mode64 fup:7000 psbend mode32 tip:7000 pgd
lists '7000 nop|7002 retf|[exec mode: 32-bit]|7000 dec eax|7001 nop|7002 retf|[disabled]' \
    --elf 32.elf:0x7000 trace.pt

expect_exit 1 'needs its code' "$PTEDGE" flow trace.pt
expect_exit 1 'missing.pt' "$PTEDGE" flow --elf 32.elf missing.pt
expect_exit 2 'give a trace' "$PTEDGE" flow --elf 32.elf
expect_exit 2 'give one trace' "$PTEDGE" flow --pt trace.pt twice.pt
expect_exit 2 'cfg is 0' "$PTEDGE" flow --filter:addr0_cfg x trace.pt
