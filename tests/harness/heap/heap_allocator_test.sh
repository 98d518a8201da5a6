#!/usr/bin/env bash
# Each kind of error is found, with its block and its places, and correct programs give none.
# shellcheck source=../../lib.sh
source "$(dirname "$0")/../../lib.sh"
built=$1
export PTEDGE_HELPERS=$PTEDGE_BUILD/lib/ptedge

cat >expected.txt <<'END'
overflow: crashed with heap overflow: a write at offset 32 of a block of 32 bytes
one_byte: crashed with heap overflow: a write at offset 13 of a block of 13 bytes
never_freed: crashed with heap overflow: a write at offset 5 of a block of 5 bytes
quick_exit_after: crashed with heap overflow: a write at offset 5 of a block of 5 bytes
over_read: crashed with heap overflow: a read at offset 20 of a block of 16 bytes
unended_string: crashed with heap overflow: a read at offset 64 of a block of 64 bytes
large: crashed with heap overflow: a write at offset 3145728 of a block of 3145728 bytes
before: crashed with heap underflow: a write at offset -1 of a block of 4096 bytes
read_freed: crashed with use after free: a read at offset 20 of a block of 64 bytes
write_moved: crashed with use after free: a write at offset 3 of a block of 64 bytes
free_twice: crashed with double free: a block of 24 bytes
free_inside: crashed with invalid free: a pointer at offset 16 of a block of 100 bytes
free_static: crashed with invalid free: a pointer that is not to the heap
free_stack: crashed with invalid free: a pointer that is not to the heap
early_block: crashed with heap overflow: a read at offset 48 of a block of 40 bytes
in_thread: crashed with heap overflow: a write at offset 32 of a block of 32 bytes
in_child: crashed with heap overflow: a read at offset 20 of a block of 16 bytes
under_handler: crashed with heap overflow: a read at offset 20 of a block of 16 bytes
overflow_in_crowd: crashed with heap overflow: a write at offset 10 of a block of 10 bytes
write_freed_in_crowd: crashed with use after free: a write at offset 70 of a block of 100 bytes
rare_block_in_crowd: crashed with heap overflow: a read at offset 20 of a block of 16 bytes
strings: exited with status 0
sizes: exited with status 0
huge: exited with status 0
many: exited with status 0
freed_blocks_take_no_mapping: exited with status 0
no_mappings_left: exited with status 0
threads_and_forks: exited with status 0
own_protection: exited with status 0
environment: exited with status 0
END
mapfile -t acts < <(cut -d: -f1 expected.txt)
faulty=$(grep -c crashed expected.txt)

# functions PROGRAM ACT: its stacks on one line, as far as `act`.
functions() {
    STACKS=1 "$built/heap_check" "$@" |
        awk '/ at$/ { printf "%s:", $1; on = 1 } on && /^  heap_acts/ { printf " %s", $2 }
             $2 == "act" { on = 0; printf "; " }'
}

for bits in 64 32; do
    program=$built/heap_acts$bits
    [[ -e $program ]] || { skip_part "32 bits" "no gcc-multilib" && continue; }
    "$built/heap_check" "$program" "${acts[@]}" | diff expected.txt - || fail "$bits bits"
    LIGHT=1 "$built/heap_check" "$program" "${acts[@]:0:faulty}" | diff <(head -n "$faulty" expected.txt) - ||
        fail "light, $bits bits"
    expect_exit 134 '^ptedge: heap overflow at 0x' \
        env "LD_PRELOAD=$PTEDGE_HELPERS/heap$bits.so" "$program" <<<'one_byte '
    expect_equal "stacks, $bits bits" \
        'read: read_freed act; allocated: make read_freed act; freed: drop read_freed act; ' \
        "$(functions "$program" read_freed)"
    expect_equal "stacks from the C library, $bits bits" \
        'read: unended_string act; allocated: make unended_string act; ' \
        "$(functions "$program" unended_string)"
done
