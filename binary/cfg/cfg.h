/* A module's control-flow graph: its functions and blocks, whether they ran or not. docs/reports.md
 * says how they are found, and what can be missed. */
#ifndef BINARY_CFG_CFG_H
#define BINARY_CFG_CFG_H

#include "binary/binary.h"
#include "binary/disassembler.h"

/* An instruction that is known to have run. */
struct observed_instruction {
    uint64_t address;
    bool starts_block;
    bool entered_from_outside; /* of the module, or of the traced code */
};

/* One target of an indirect jump or call. */
struct jump {
    uint64_t from, to;
};

static inline int compare_jumps(const void *left, const void *right)
{
    const struct jump *a = left, *b = right;
    return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->to, b->to);
}

/* What traces add to the headers. Both arrays are sorted. */
struct observations {
    ARRAY(struct observed_instruction) instructions;
    ARRAY(struct jump) jumps;
};

enum successor_kind {
    SUCCESSOR_NEXT,     /* falling through, or returning from a call */
    SUCCESSOR_TAKEN,    /* a direct jump, conditional or not */
    SUCCESSOR_INDIRECT, /* an indirect jump */
    SUCCESSOR_CALL,
};

struct successor {
    uint32_t block;
    enum successor_kind kind;
};

/* A block ends at a branch of any kind, calls too, or before an address that a branch leads to. */
struct basic_block {
    uint64_t address;
    uint32_t size, instructions;
    uint32_t function;
    uint32_t first_successor, successor_count;
    uint8_t last_size;
    uint8_t kind; /* enum ptedge_class, of the last instruction */
};

/* A function has the blocks from its address up to the next function's. */
struct function {
    uint64_t address;
    const char *symbol; /* NULL if it has none; it lives as long as the binary */
    bool is_stub;       /* it only jumps to `symbol` */
    uint32_t first_block, block_count;
};

/* An entry of a jump table. */
struct switch_case {
    uint64_t jump, target;
    int32_t value; /* that the switch is on; unless `is_value`, only the entry's number */
    uint16_t entry;
    bool is_value;
};

/* Functions and blocks are sorted by address. */
struct cfg {
    const struct binary *binary;
    struct disassembler disassembler;
    ARRAY(struct function) functions;
    ARRAY(struct basic_block) blocks;
    ARRAY(struct successor) successors;
    ARRAY(struct switch_case) cases; /* sorted by jump, and then by entry */
};

/* `observed` may be NULL. Time and memory are about linear in the size of the code. After an error
 * the graph is empty. */
bool cfg_recover(struct cfg *cfg, const struct binary *binary, const struct observations *observed,
                 struct error *error);
void cfg_free(struct cfg *cfg);

/* The cases of the switch that ends a block; `count` is 0 if there is none, or it has no known
 * table. */
const struct switch_case *cfg_cases(const struct cfg *cfg, const struct basic_block *block,
                                    uint32_t *count);

/* Whether the flow cannot go on after the instruction, whatever it calls. */
bool instruction_ends_flow(const uint8_t *bytes, const struct x86_instruction *instruction);

/* The bytes from a function's address to the end of its last block. */
static inline uint64_t function_size(const struct cfg *cfg, const struct function *function)
{
    const struct basic_block *last =
        &cfg->blocks.items[function->first_block + function->block_count - 1];
    return last->address + last->size - function->address;
}

static inline bool block_is_switch(const struct basic_block *block)
{
    return block->kind == PTEDGE_CLASS_JUMP && block->successor_count > 1;
}

static inline uint64_t block_last_address(const struct basic_block *block)
{
    return block->address + block->size - block->last_size;
}

#endif
