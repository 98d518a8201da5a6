#!/usr/bin/env bash
# The options and messages of `ptedge dump`.
# shellcheck source=../libdecode/packet/common.sh
source "$(dirname "$0")/../libdecode/packet/common.sh"
dump() { "$PTEDGE" dump "$@"; }

write t.pt "pad; tnt !; psb; mode64; fup 7f0012345678; psbend; pad; mtc 1; cyc 2; tip16 aaaa; pgd"

dump t.pt >printed.txt
diff - printed.txt <<'END' || fail "the columns differ from ptdump's"
0000000000000002  psb
0000000000000012  mode.exec  cs.l
0000000000000014  fup        3: 00007f0012345678
000000000000001b  psbend
000000000000001d  pad
000000000000001e  mtc        1
0000000000000020  cyc        2
0000000000000021  tip        1: ????????????aaaa
0000000000000024  tip.pgd    0: ????????????????
END
expect_equal "from a pipe" "$(cat printed.txt)" "$(dump - < <(cat t.pt))"

expect_lines "more columns" dump --lastip t.pt --exec-mode --raw --no-offset --no-pad --no-timing <<'END'
02820282028202820282028202820282 psb
9901 mode.exec cs.l em 64-bit
7d78563412007f fup 3: 00007f0012345678 ip 00007f0012345678
0223 psbend
2daaaa tip 1: ????????????aaaa ip 00007f001234aaaa
01 tip.pgd 0: ???????????????? ip <suppressed>
END

write again.pt "psb; fup 7f0012345678; psb; tip16 aaaa"
expect_equal "PSB zeroes the last address" 000000000000aaaa \
    "$(dump --lastip again.pt | awk 'END { print $NF }')"

expect_lines "a range with no PSB" dump --no-sync --no-cyc t.pt:0x1d-0x21 <<'END'
0000000000000000 pad
0000000000000001 mtc 1
END
expect_exit 1 '--no-sync reads a trace that has no PSB' dump t.pt:0x1d
expect_exit 1 'outside the file' dump t.pt:0-0x1000
expect_exit 1 'cannot read missing.pt' dump missing.pt
expect_exit 2 'give a trace' dump --raw
expect_exit 2 'expected FAMILY/MODEL' dump --cpu six t.pt
expect_exit 2 'share a column' dump --time --tcal t.pt
cp t.pt 'a name:1'
expect_equal "a colon in a name" "$(dump t.pt)" "$(dump 'a name:1')"

write t.pt "psb; psbend; raw 05; tnt !; psb; psbend; raw 9940; psb; psbend; raw 2d11"
expect_lines "damage" dump --no-offset t.pt <<'END'
psb
psbend
[12: error decoding packet: unknown opcode]
psb
psbend
[26: error decoding packet: unknown packet]
psb
psbend
END

expect_equal "a segment's start" "0x14-0x28 (offset: 0x0, size: 0x14)" "$(dump --segment 0x14 t.pt)"
expect_equal "a segment's end" "0x0-0x14 (offset: 0x13, size: 0x14)" "$(dump t.pt --segment 19)"
expect_equal "the last segment" "0x28-0x3c (offset: 0x8, size: 0x14)" \
    "$(dump --segment 0000000000000030 t.pt)"
expect_exit 1 'ends before offset 0x3c' dump --segment 0x3c t.pt
