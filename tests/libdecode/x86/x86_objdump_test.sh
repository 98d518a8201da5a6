#!/usr/bin/env bash
# The instruction decoder against objdump, on the system's own libraries.
# shellcheck source=../../lib.sh
source "$(dirname "$0")/../../lib.sh"
check=$1

while read -r bits name; do
    library=$(cc "-m$bits" -print-file-name="$name")
    [[ -f $library ]] || fail "no $bits-bit $name is installed"
    count=$(objdump -d --insn-width=16 -M intel64 "$library" | "$check" "$bits") ||
        fail "the lines above are decoded otherwise in $library"
    ((count > 100000)) || fail "only $count instructions were compared in $library"
    echo "$library: $count instructions agree"
done <<END
64 libc.so.6
64 libstdc++.so.6
64 libcrypto.so.3
32 libc.so.6
END
