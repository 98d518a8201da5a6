#!/usr/bin/env bash
# afl-fuzz keeps a crash even if its only new edge shares a byte of the map with another.
here=$(realpath "$(dirname "$0")")
# shellcheck source=common.sh
source "$here/common.sh"

cc -O1 "$here/many_crashes.c" -o many_crashes
inputs in A
# With -D, afl-fuzz adds each number up to 35 to the byte.
quietly "$PTEDGE" fuzz -i in -o out -s 1 -E 600 -D --map-size 64 --no-mutator -- ./many_crashes
(($(statistic out map_collisions) > 0)) || skip "no two edges share a byte"
expect_equal 'distinct crashes' 32 "$(head -qc1 out/default/crashes/id* | fold -w1 | sort -u | wc -l)"
