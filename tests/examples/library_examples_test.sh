#!/usr/bin/env bash
# The programs in examples/library, and the page that describes them.
project=$(realpath "$(dirname "$0")/../..")
# shellcheck source=tests/libdecode/packet/common.sh
source "$project/tests/libdecode/packet/common.sh"
PATH=$PTEDGE_BUILD/examples/library:$PATH

joined() { "$@" | paste -sd '|'; }

write_sample sample.pt sample.bin
expect_equal packets \
    '0: size 16|10: size 8|18: size 2|1a: size 2|1c: size 7|23: size 1, 2 of 3 taken|24: size 1' \
    "$(joined list_packets sample.pt)"
expect_equal events 'off|on at 1000, time 5000|taken|taken|not taken|off' \
    "$(joined list_events sample.pt)"
blocks='1000-1007, count 3|1005-1007, count 2|1005-1007, count 2|1009-1009, count 1'
expect_equal blocks "$blocks" "$(joined list_blocks sample.pt sample.bin 0x1000)"
expect_equal instructions '1000|1005|1007|1005|1007|1005|1007|1009' \
    "$(joined list_blocks sample.pt sample.bin 0x1000 -i)"
expect_equal edges '1007 to 1005, count 2|1007 to 1009, count 1' \
    "$(list_edges sample.bin 0x1000 <sample.pt | joined sort)"

{ cat sample.pt && printf '\2\1' && cat sample.pt; } >damaged.pt
expect_exit 0 'offset 25, .*unknown opcode' list_blocks damaged.pt sample.bin 0x1000
expect_equal "blocks around a fault" "$blocks|$blocks" "$(joined cat stdout.txt)"

# Two processes share a CPU, and have different code at one address.
program a 0 aaaaaaaa
program b 1 bbbbbbbb
run='pge 5000; tnt !; pgd'
write t.data "timed; per-cpu; file; at 10; mmap 5000 $PWD/a; start; at 200; out; thread 2" \
    "mmap 5000 $PWD/b; at 210; in; psb; tsc 100; mode64; psbend; $run; $run; tsc 220; $run; at 500; chunk"
in_a="$PWD/a+401000, count 1|$PWD/a+401003, count 1"
expect_equal "a perf.data's blocks" "cpu 0|$in_a|$in_a|$PWD/b+401000, count 2|$PWD/b+401004, count 1" \
    "$(joined list_recording - < <(cat t.data))"
list_edge_ids t.data >ids.txt
head -c 65536 /dev/zero >map
while read -r _ _ byte _ count; do
    printf '%b' "\\x$count" | dd of=map bs=1 seek="${byte%,}" conv=notrunc status=none
done <ids.txt
expect_equal "the map from edge IDs" "$("$PTEDGE" map t.data)" "t.data 2 $("$1" <map)"
expect_exit 1 'cannot read missing' list_edge_ids missing

for header in "$project/libdecode/include/ptedge.h" "$PTEDGE_BUILD"/lib/ptedge/{.,libxdc1}/libxdc.h; do
    clang++ -x c++ -std=c++11 -pedantic -Wall -Wextra -Werror -fsyntax-only - <<<"#include \"$header\""
done

page=$project/docs/library.md
while IFS= read -r line; do
    grep -qF -- "$line" "$project"/examples/library/*.c || fail "not compiled: $line"
done < <(awk '/^```/ { in_c = /c$/; next } in_c' "$page")
functions() { grep -ohE '\bptedge_[a-z_]+\(' "$@" | tr -d '(' | sort -u; }
for name in $(functions "$project"/libdecode/include/ptedge/*.h); do
    grep -qw "$name" "$page" || fail "docs/library.md does not name $name"
done
