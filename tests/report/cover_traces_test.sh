#!/usr/bin/env bash
# Reports from recorded traces.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
export HOME=$scratch # perf's build-id cache is under it

build_scenes scenes -O2
corpus inputs aabcde af
for name in 1-aabcde 2-af; do
    "$PTEDGE" record -o "$name.data" --module scenes --module libc -- ./scenes <"inputs/$name" 2>/dev/null
done
cover -i inputs --mode exec --json run.json -- ./scenes >/dev/null
own_code() { jq '.modules[] | select(.name == "scenes") | del(.path) | del(.. | .first_input?)' "$1"; }

cover --json both.json ./*.data >/dev/null
expect_equal "modules" "libc.so.6 scenes" "$(jq -r '.modules[].name' both.json | xargs)"
expect_equal "first trace" ./2-af.data "$(of_function both.json fault_mid_block .first_input)"
diff <(own_code run.json) <(own_code both.json) || fail "recordings give other counts than runs"
expect_exit 1 'module libz matches no file' cover --module scenes --module libz 2-af.data

# A trace that cannot be read fails the command, and the others are still reported.
expect_exit 1 'cannot read missing' cover --exclude libc --json rest.json ./*.data missing
expect_equal "the rest" "scenes 1" "$(jq -r '"\(.modules[].name) \(.inputs.skipped)"' rest.json)"

# A program that is left only in the cache keeps its name.
id=$(readelf -n scenes | awk '/Build ID/ { print $3 }')
mkdir -p ".debug/.build-id/${id:0:2}" ".debug$scratch/scenes/$id"
mv scenes ".debug$scratch/scenes/$id/elf"
ln -s "../..$scratch/scenes/$id" ".debug/.build-id/${id:0:2}/${id:2}"
cover --module scenes --json cached.json --drcov cached.drcov ./*.data >/dev/null
diff <(own_code run.json) <(own_code cached.json) || fail "a cached program gives other counts"
grep -qa '^0, .*/scenes$' cached.drcov || fail "drcov does not name the cached program"

# A raw trace of raw code: mov ecx, 3; again: dec ecx; jnz again; ret. Then a function that never ran.
printf '\xb9\x03\0\0\0\xff\xc9\x75\xfc\xc3\x31\xc0\xc3' >code
psb=$(printf '\\x02\\x82%.0s' {1..8})
printf %b "$psb" '\x02\x23' '\x99\x01' '\x51\x00\x10\x00\x00' '\x1c' '\x01' >raw.pt
cover --raw code:0x1000 --json raw.json --html raw raw.pt >/dev/null
expect_equal "raw blocks" "0x1000 1 0x1005 3 0x1009 1 0x100a 0" \
    "$(jq -r '.modules[].blocks[] | .address, .hits' raw.json | xargs)"
expect_exit 1 'needs its code' cover raw.pt

# An output option that was taken for a switch destroys no trace.
for trace in 1-aabcde.data raw.pt; do
    expect_exit 1 "$trace is a program or a trace" cover --drcov "$trace" 2-af.data
done
