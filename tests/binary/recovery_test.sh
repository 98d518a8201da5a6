#!/usr/bin/env bash
# usage: recovery_test.sh LIST_PROGRAM
# What is found in stripped code. Debian's static libraries are real code that still has symbols.
# shellcheck source=../report/common.sh
source "$(dirname "$0")/../report/common.sh"
list_program=$1

# check BITS ARCHIVE CONDITION [STRIP_OPTION...]
check() {
    local figures
    cc "-m$1" -pie -o whole -Wl,--emit-relocs,--unresolved-symbols=ignore-all \
        -Wl,--whole-archive "$(cc "-m$1" -print-file-name="$2")" -Wl,--no-whole-archive
    strip "${@:4}" -o stripped whole
    figures=$(node "$here/../binary/recovery_figures.js" "$list_program" whole stripped)
    echo "$1-bit $2 ${*:4}: $figures"
    jq -e ".functions > 300 and .blocks_misplaced < 0.005 * .blocks and $3" <<<"$figures" >/dev/null ||
        fail "$2 is not recovered well enough"
}

functions='.functions_found >= 0.98 * .functions and .functions_invented <= 0.02 * .functions'
cases='.cases > 100 and .cases_found >= 0.98 * .cases'
check 64 libdw.a "$functions and $cases"
check 64 libiberty.a "$functions and $cases"
check 32 libstdc++.a "$functions"
check 64 libdw.a ".functions_found >= 0.9 * .functions and .cases_found >= 0.9 * .cases" -R .eh_frame -R .eh_frame_hdr

# Of the eight cases in scenes.c, these inputs run two.
corpus inputs aab
for compiler in gcc clang; do
    for flags in -O0 -O2 "-O2 -fno-pie -no-pie" "-O0 -m32" "-O2 -m32"; do
        [[ $flags != *-m32 ]] || has_qemu "$compiler $flags" || continue
        # shellcheck disable=SC2086 # several flags
        $compiler $flags -s -pthread -o scenes "$here/scenes.c"
        cover -i inputs --json report.json -- ./scenes >/dev/null
        expect_equal "$compiler $flags: hits of the cases" "[0,0,0,0,0,0,1,2]" "$(jq -c '
            .modules[0].blocks | INDEX(.address) as $blocks | .[].branches | select(length > 2) |
            map($blocks[.to].hits) | sort' report.json)"
        expect_equal "$compiler $flags: their values" "[[97,2],[98,1]]" "$(jq -c '
            [.modules[0].blocks[].branches[]? | select(.cases and .hits > 0) | .cases + [.hits]] | sort' report.json)"
        [[ $flags == *-m32 ]] ||
            expect_equal "$compiler $flags: main" 1 "$(of_function report.json main .hits)"
    done
done
