#!/usr/bin/env bash
# The benchmark makes a stream of its own and has a figure for each work. No figure is judged.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"
bench=$1
need_qemu

"$bench" --rounds 1 --long 4M --generate stream --count 6 --seed /bin/true -- readelf -hSd @@ >table.txt
grep -qxF '| times libipt | unseen | psb-160 | psb-16k | no-psb | native | first | blocks | instructions |' table.txt ||
    fail "a work is missing: $(cat table.txt)"
for row in 'stream( \| [0-9.]+){8}' '\*\*worst\*\*( \| [0-9.]+){8}' 'stream \| [0-9.]+' 'random \| [0-9.]+'; do
    grep -qxE "\| $row \|" table.txt || fail "no row like $row: $(cat table.txt)"
done

expect_exit 1 'needs a new folder' "$bench" --generate stream --seed /bin/true -- readelf -h @@
expect_exit 1 'is it a trace set' "$bench" .
