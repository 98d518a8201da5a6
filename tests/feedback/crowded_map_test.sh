#!/usr/bin/env bash
# afl-fuzz keeps a crash even if its only new edge shares a byte of the map with another.
here=$(realpath "$(dirname "$0")")
# shellcheck source=common.sh
source "$here/common.sh"

cc -O1 "$here/many_crashes.c" -o many_crashes
inputs in A
touch ways
quietly "$PTEDGE" fuzz -i in -o out -s 1 -E 600 -t 9000 --map-size 64 --no-mutator -- ./many_crashes "$PWD/ways"
(($(statistic out map_collisions) > 0)) || skip "no two edges share a byte"
expect_equal 'saved crashes' "$(fold -w1 ways | LC_ALL=C sort -u | wc -l)" "$(found out crashes)"
