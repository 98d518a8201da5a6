/* What the stages of cfg_recover share: a byte of marks for each byte of code. */
#ifndef BINARY_CFG_RECOVERY_H
#define BINARY_CFG_RECOVERY_H

#include "binary/cfg/cfg.h"

enum mark {
    MARK_INSTRUCTION = 1 << 0, /* one starts here */
    MARK_INSIDE = 1 << 1,      /* a later byte of one */
    MARK_BLOCK = 1 << 2,
    MARK_FUNCTION = 1 << 3,
    MARK_LOCAL = 1 << 4,    /* reached by falling through, or as a branch within a function is */
    MARK_SEARCHED = 1 << 5, /* for jump tables */
    MARK_RETURNS = 1 << 6,  /* a call of this address may return */
    MARK_NEVER_RETURNS = 1 << 7,
};

struct recovery {
    const struct binary *binary;
    uint8_t **marks; /* for each of the binary's code ranges */
    ARRAY(uint64_t) pending_blocks;
    ARRAY(uint64_t) pending_jumps; /* indirect ones, which may have a table */
    ARRAY(struct jump) jumps;
    struct cfg *cfg;    /* for its disassembler, and to add cases to */
    uint64_t budget;    /* of steps for the searches, which crafted code could make quadratic */
    bool out_of_memory; /* something could not be noted, so the result is of no use */
};

#define NOTE(recovery, array, ...) ((recovery)->out_of_memory |= !ARRAY_PUSH(array, __VA_ARGS__))

/* NULL if `address` is not in code. */
static inline uint8_t *marks_at(const struct recovery *recovery, uint64_t address)
{
    const struct binary_range *code = binary_code_at(recovery->binary, address);
    return code ? recovery->marks[code - recovery->binary->code.items] + (address - code->address)
                : NULL;
}

static inline bool spend(struct recovery *recovery, uint64_t steps)
{
    recovery->budget -= steps < recovery->budget ? steps : recovery->budget;
    return recovery->budget != 0;
}

/* explore.c */

/* Notes that a block starts at `address`, with more marks if wanted. */
void recovery_add_block(struct recovery *recovery, uint64_t address, unsigned marks);

/* Follows control flow from every block noted so far. */
void recovery_explore(struct recovery *recovery);

/* returns.c: whether the flow can go on after the instruction at `address`. */
bool recovery_falls_through(struct recovery *recovery, uint64_t address, const uint8_t *bytes,
                            const struct x86_instruction *instruction);

/* jump_tables.c: adds the cases of every table in the function around `address`. */
void recovery_search_jump_tables(struct recovery *recovery, uint64_t address);

/* gaps.c: explores code that nothing is known to lead to. */
void recovery_search_gaps(struct recovery *recovery);

#endif
