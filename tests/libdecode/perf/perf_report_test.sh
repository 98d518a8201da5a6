#!/usr/bin/env bash
# The packets of real perf.data files are those that `perf report -D` lists.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
need_traces

# Both print lines "CPU NAME FIELDS", with numbers in bare hex and no PAD.
packets_by_perf() {
    perf report -D "$@" | awk '
        /PERF_RECORD_AUXTRACE / { cpu = $NF }
        /Intel Processor Trace data/ { listing = 1; next }
        !NF { listing = 0 }
        listing {
            $0 = tolower(substr($0, 63))
            gsub(/0x/, "")
            if ($1 == "tnt") {
                gsub(/t/, "!", $2)
                gsub(/n/, ".", $2)
                $3 = ""
            } else if ($1 == "tma") {
                $0 = "tma " $3 ", " $5
            } else if ($1 == "mode.exec") {
                $0 = $1 ($NF == 64 ? " cs.l" : $NF == 32 ? " cs.d" : "")
            } else if ($1 == "mode.tsx") {
                $0 = $1 ($3 == "intx:1" ? " intx" : "") ($2 == "txabort:1" ? " abrt" : "")
            }
            sub(/ no ip| +$/, "")
            if ($1 != "pad")
                print cpu, $0
        }' | sort -s -n -k1,1
}

packets_by_dump() {
    "$PTEDGE" dump --no-pad --no-offset --raw "$1" | awk '
        function bare(hex) {
            sub(/^0+/, "", hex)
            return hex == "" ? 0 : hex
        }
        /^\[cpu/ { cpu = $2 + 0; next }
        {
            bytes = $1
            $0 = substr($0, 35)
            sub(/\.(8|64)$/, "", $1)
            # perf shows the bits that an address has in the packet, and PIP from bit 5 on.
            if ($1 ~ /^(tip|fup)/) {
                size = length(bytes) - 2
                $0 = $1 (size ? " " bare(substr($3, 17 - size)) : "")
            } else if ($1 == "pip") {
                for (i = 1; i <= length($NF); i++)
                    cr3 = (i > 1) * cr3 * 16 + index("0123456789abcdef", substr($NF, i, 1)) - 1
                $0 = sprintf("pip %x (nr=%d)", cr3 / 32, $3 == "nr")
            }
            $1 = $1
            print cpu, $0
        }' | sort -s -n -k1,1
}

cp "$PTEDGE_TRACES/perf/file-mode.data" .
packets_by_perf -i file-mode.data >expected.txt
packets_by_dump file-mode.data >actual.txt
expect_same file-mode.data expected.txt actual.txt

packets_by_perf -i - < <(cat "$PTEDGE_TRACES/perf/pipe-mode.data") >expected.txt
packets_by_dump - < <(cat "$PTEDGE_TRACES/perf/pipe-mode.data") >actual.txt
expect_same pipe-mode.data expected.txt actual.txt

# The clock settings come from the file: with wrong ones, MTC packets give errors or run past the
# next TSC.
"$PTEDGE" dump --time --time-delta file-mode.data >times.txt
(($(grep -c 'mtc .* tsc  +' times.txt) > 100)) || fail "MTC packets give no time"
! grep -E '^\[[0-9a-f]+: |tsc  -[0-9a-f]{4}' times.txt || fail "the time is wrong"
