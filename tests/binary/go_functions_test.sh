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

for strip in strip "llvm-strip --strip-sections"; do
    $strip -o stripped whole
    "$list_program" stripped | sed -n 's/^function //p' | sort >found.txt
    expect_equal "missed after $strip" "" "$(comm -23 wanted.txt found.txt | head)"
done
