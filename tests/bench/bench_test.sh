#!/usr/bin/env bash
# The benchmark makes a stream of its own and has a row for each work. No figure is judged.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"
bench=$1

"$bench" --rounds 1 --long 4M --generate stream --count 6 --seed /bin/true -- readelf -hSd @@ >table.txt
for work in unseen first blocks instructions threads random; do
    grep -qE "^\| $work \| [a-z]+ \| [0-9.]+ \| [a-z ]+ \| [0-9.]+ \| [0-9.]+ \|" table.txt ||
        fail "no row for $work: $(cat table.txt)"
done

expect_exit 1 'needs a new folder' "$bench" --generate stream --seed /bin/true -- readelf -h @@
expect_exit 1 'is it a trace set' "$bench" .
