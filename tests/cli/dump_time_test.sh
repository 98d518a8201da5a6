#!/usr/bin/env bash
# Time from TSC, TMA, MTC, CYC and CBR.
# shellcheck source=../libdecode/packet/common.sh
source "$(dirname "$0")/../libdecode/packet/common.sh"

# An MTC comes every 4 crystal ticks, and each of those is 0x10 TSC ticks.
clocks=(--mtc-freq 2 --cpuid-0x15.eax 2 --cpuid-0x15.ebx 32)

# expect_time WHAT SCRIPT LAST_TIME [OPTION...]
expect_time() {
    write t.pt "psb; $2"
    expect_equal "$1" "$3" "$("$PTEDGE" dump --time "${clocks[@]}" "${@:4}" t.pt |
        awk '/ tsc  / { time = $NF } END { sub(/^0+/, "", time); print time }')"
}

start='tsc 1000; tma 0 0; psbend'
expect_time "TSC" "$start; mtc 1; tsc 5000" 5000
expect_time "MTC" "$start; mtc 1; mtc 3" 10c0
expect_time "TMA places the first MTC" "tsc 1000; tma 6 3; psbend; mtc 2" 101d
expect_time "MTC wraps" "tsc 1000; tma 3fc 0; psbend; mtc 1" 1080
expect_time "MTC above TMA's bits" "tsc 1000; tma f000 0; psbend; mtc 30" 11000 --mtc-freq 12
expect_time "MTC between TSC and TMA" "tsc 1000; mtc 9; tma 0 0; psbend; mtc 1" 1040
expect_time "CYC, calibrated by CBR" "tsc 1000; cbr 8; psbend; cyc 10" 1040 --nom-freq 32
expect_time "a new CBR" "tsc 1000; cbr 8; psbend; cyc 10; cbr 10; cyc 10" 1060 --nom-freq 32
expect_time "CYC, calibrated by TSC" "tsc 1000; psbend; cyc 100; psb; tsc 1200; psbend; cyc 8" 1210
measured="$start; mtc 1; cyc 20; mtc 2" # 2 ticks a cycle
expect_time "CYC, calibrated by MTC" "$measured; cyc 8" 1090
expect_time "MTC corrects CYC" "$measured; cyc 8; mtc 3" 10c0
expect_time "cycles from before an MTC" "$measured; mtc 3; cyc 28" 10d0
expect_time "OVF drops the calibration" "$measured; ovf; cyc 8" 1080
expect_time "--keep-tcal-on-ovf" "$measured; ovf; cyc 8" 1090 --keep-tcal-on-ovf
expect_time "--no-tcal" "$measured; cyc 8" 1080 --no-tcal
expect_time "--time-delta" "$measured; cyc 8" +10 --time-delta
expect_time "--no-wall-clock" "psbend; mtc 1; mtc 3" 80 --no-wall-clock
expect_time "no time without TSC" "psbend; mtc 1; mtc 3" '<unavailable>'

# A CYC and an MTC are lost before the PSB, which must not make a cycle look four times as long.
lossy="$measured; cyc 10; psb; psbend; mtc 4; cyc 8"
expect_time "SKL168" "$lossy" 1110 --cpu 6/94
expect_time "without SKL168" "$lossy" 1140

write t.pt "psb; tsc 1000; cbr 8; psbend; cbr 10"
expect_lines "--tcal" "$PTEDGE" dump --no-offset --tcal --nom-freq 36 t.pt <<'END'
psb
[10: error printing time: no timing information]
tsc 1000 fcr <unavailable>
cbr 8 fcr 4.500
psbend
cbr 10 fcr 2.250
END

write t.pt "psb; $start; mtc 1"
expect_lines "no clock settings" "$PTEDGE" dump --quiet --time t.pt <<'END'
[21: error updating time: bad configuration]
END
