#!/usr/bin/env bash
# Raw traces with perf_event records in files of their own.
# shellcheck source=../packet/common.sh
source "$(dirname "$0")/../packet/common.sh"

mkdir root
program root/a 0 aaaaaaaa
program root/b 1 bbbbbbbb
# Records hold a thread, a time and an event's id; a TSC is 0x1000 less than its time.
settings=(--pevent:sample-type 0x10006 --pevent:time-zero 0x1000)
files=(--pevent:primary first.sb --pevent:secondary second.sb)
run='pge 5000; tnt !; pgd'

write first.sb "timed; sideband; at 1010; mmap 5000 /a; start; thread 2; at 1200; in; lost"
write second.sb "timed; sideband; thread 2; at 1150; fork 1; at 1160; exec; mmap 5000 /b"
write t.pt "psb; tsc 100; mode64; psbend; $run; tsc 300; $run"

expect_lines "records among packets" "$PTEDGE" dump --no-offset --sb --sb:time --sb:filename \
    "${settings[@]}" "${files[@]}" t.pt <<'END'
psb
first.sb 0000000000000010 PERF_RECORD_MMAP2 1/1, 5000, 1000, 1000, 0, 0, 0, 0, 0, 0, /a { 1/1 1010 1 }
first.sb 0000000000000010 PERF_RECORD_ITRACE_START 1/1 { 1/1 1010 1 }
tsc 100
mode.exec cs.l
psbend
tip.pge 3: 0000000000005000
tnt.8 !
tip.pgd 0: ????????????????
second.sb 0000000000000150 PERF_RECORD_FORK 2/2, 1/1, 0 { 2/2 1150 1 }
second.sb 0000000000000160 PERF_RECORD_COMM.EXEC 2/2, program { 2/2 1160 1 }
second.sb 0000000000000160 PERF_RECORD_MMAP2 2/2, 5000, 1000, 1000, 0, 0, 0, 0, 0, 0, /b { 2/2 1160 1 }
first.sb 0000000000000200 PERF_RECORD_SWITCH.IN { 2/2 1200 1 }
first.sb 0000000000000200 PERF_RECORD_LOST 200000002, 3 { 2/2 1200 1 }
tsc 300
tip.pge 3: 0000000000005000
tnt.8 !
tip.pgd 0: ????????????????
END

flow() { "$PTEDGE" flow --no-inst --pt t.pt --sb:switch --sb:warn --pevent:sysroot root "$@"; }
expect_lines "a switch of process" flow "${settings[@]}" "${files[@]}" <<'END'
[context: pid-1]
[enabled]
0000000000005000
0000000000005003
[disabled]
[enabled]
[first.sb:00000000000000b0 sideband warning: sideband lost]
[context: pid-2]
0000000000005000
0000000000005001
0000000000005004
[disabled]
END
expect_equal "options in any order" "$(cat lines.txt)" "$(flow "${files[@]}" "${settings[@]}")"
expect_equal "a type by event" "$(cat lines.txt)" \
    "$(flow --pevent:sample-config 1:0x10006 --pevent:time-zero 0x1000 "${files[@]}")"

write t.pt "psb; psbend"
expect_lines "a range, verbose and early" "$PTEDGE" dump --no-offset --sb:verbose --sb:offset --sb:time \
    --pevent:time-shift 2 --pevent:time-mult 8 --pevent:tsc-offset 3 "${settings[@]}" \
    --pevent first.sb:0x68-0x90 t.pt <<'END'
psb
psbend
0000000000000000 0000000000000005 PERF_RECORD_ITRACE_START
  pid: 1
  tid: 1
  pid: 1
  tid: 1
  time: 1010
  identifier: 1
END

expect_lines "a wrong sample type" "$PTEDGE" dump --quiet --pevent first.sb t.pt <<'END'
[first.sb:0000000000000000 sideband error: decoder out of sync]
END
expect_exit 1 'cannot read missing.sb' "$PTEDGE" dump --pevent missing.sb t.pt
"$PTEDGE" dump --quiet --pevent:kernel-start ffffffff80000000 t.pt || fail "an address needs 0x"
