#!/usr/bin/env bash
# The solver alone passes every obstacle, with inputs that work on the program as it is.
source_file=$(realpath "$(dirname "$0")/obstacles.c")
# shellcheck source=../lib.sh
source "$(dirname "$0")/../lib.sh"
programs=$1

grep -Po '^ +OBSTACLE\(\K\w+' "$source_file" | sort >all.txt
cp all.txt wanted.txt
if grep -aq 'clang version' "$programs/obstacles"; then
    skip_part "the obstacle varint" "the solver alone does not pass it as clang optimises it"
    sed -i /^varint$/d wanted.txt
fi

# pass_all PROGRAM SEED
pass_all() {
    "$programs/solve" "$(wc -l <all.txt)" "$2" "$programs/$1" | sed 's/^BUG //' | sort >passed.txt
    expect_equal "obstacles left in $1 from $2" "" "$(comm -23 wanted.txt passed.txt | xargs)"
}

printf 'A%.0s' {1..64} >letters
echo 'Sixty-four bytes of plain text: some words, 12 or 345 numbers.. ' >text

ulimit -c 0
pass_all obstacles letters
pass_all obstacles_unoptimised text
pass_all obstacles_static letters
