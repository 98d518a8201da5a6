#!/usr/bin/env bash
# A stream of our own gives one result from any cache, from a pipe, and on several threads.
# shellcheck source=common.sh
source "$(dirname "$0")/common.sh"
need_qemu

"$1" --work first --rounds 1 --generate stream --count 30 --seed /bin/true -- readelf -a @@ >/dev/null
expect_same_maps stream

edges=("$PTEDGE" edges --pages stream/image)
for _ in {1..8}; do cat stream/*.pt; done >long.pt
(($(stat -c %s long.pt) > 4 << 20)) || fail "long.pt is too short to be split"
"${edges[@]}" --cache-size 0 long.pt >expected.txt
[[ -s expected.txt ]] || fail "no edges"
"${edges[@]}" -j 3 long.pt | cmp - expected.txt
dd if=long.pt bs=4099 status=none | "${edges[@]}" - | cmp - expected.txt
