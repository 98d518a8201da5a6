#!/usr/bin/env bash
# usage: go_functions_test.sh LIST_PROGRAM
# A stripped Go program has the functions of its symbol table, by name.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"
list_program=$1

echo 'package main; func main() { println("hello") }' >main.go
GOCACHE=$scratch/cache GOPATH=$scratch/go go build -o whole main.go
# The two tables spell some names differently, so this takes plain ones.
nm whole | sed -nE 's/^0*(\S+) [Tt] ((main|runtime)\.([g-m]\w*|\(\*mheap\)\.\w+))$/\1 \2/p' | sort >wanted.txt
grep -q ' main.main$' wanted.txt || fail "nm lists no main.main"

# Go 1.26 leaves the start of the code out of the table's header, so make any version do that.
if read -r table < <(readelf -SW whole | sed -nE 's/.* \.gopclntab +PROGBITS +\S+ (\S+).*/\1/p') &&
    [[ $(od -An -tx1 -j $((16#$table)) -N1 whole) == ' f'[01] ]]; then
    cp whole newest
    printf '\xf1' | dd of=newest bs=1 seek=$((16#$table)) conv=notrunc status=none
    dd if=/dev/zero of=newest bs=1 seek=$((16#$table + 24)) count=8 conv=notrunc status=none
    strip newest
    "$list_program" newest | sed -n 's/^function //p' | sort >found.txt
    expect_equal "missed with Go 1.26's header" "" "$(comm -23 wanted.txt found.txt | head)"
fi

for strip in strip "llvm-strip --strip-sections"; do
    $strip -o stripped whole
    "$list_program" stripped | sed -n 's/^function //p' | sort >found.txt
    expect_equal "missed after $strip" "" "$(comm -23 wanted.txt found.txt | head)"
done
