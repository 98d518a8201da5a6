#!/usr/bin/env bash
# The programs in examples/library, and the page that describes them.
project=$(realpath "$(dirname "$0")/../..")
# shellcheck source=tests/lib.sh
source "$project/tests/lib.sh"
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

page=$project/docs/library.md
while IFS= read -r line; do
    grep -qF -- "$line" "$project/examples/library/list_blocks.c" || fail "not compiled: $line"
done < <(awk '/^```/ { in_c = /c$/; next } in_c' "$page")
functions() { grep -ohE '\bptedge_[a-z_]+\(' "$@" | tr -d '(' | sort -u; }
for name in $(functions "$project"/libdecode/include/ptedge/*.h); do
    grep -qw "$name" "$page" || fail "docs/library.md does not name $name"
done
