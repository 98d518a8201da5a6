#!/usr/bin/env bash
# usage: tidy_test.sh SCRIPTS
# A pass is remembered only while nothing that clang-tidy reads has changed.
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"
export XDG_CACHE_HOME=$scratch/cache

mkdir scripts build
cp "$1/tidy" scripts
echo '#include "divisor.h"
int divide(int number) { return number / (DIVISOR - OFFSET); }' >divide.c

# tidy DIVISOR OFFSET CHECKS: a header, a flag and the settings.
tidy() {
    echo "#define DIVISOR $1" >divisor.h
    jq -n --arg build "$PWD/build" --arg file "$PWD/divide.c" --arg offset "$2" \
        '[{directory: $build, $file, command: "cc -DOFFSET=\($offset) -o divide.o -c \($file)"}]' \
        >build/compile_commands.json
    echo "{Checks: '-*,$3', WarningsAsErrors: '*'}" >.clang-tidy
    scripts/tidy build divide.c >&2
}

zero=clang-analyzer-core.DivideZero
tidy 2 1 $zero
tidy 2 1 $zero
expect_equal "passes remembered" 1 "$(find cache -type f | wc -l)"
expect_exit 1 'Division by zero' tidy 1 1 $zero
expect_exit 1 'Division by zero' tidy 1 1 $zero
expect_exit 1 'Division by zero' tidy 2 2 $zero
tidy 1 1 'misc-*'
expect_exit 1 'Division by zero' tidy 1 1 $zero
