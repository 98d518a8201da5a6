/* A generated program: machine code, with what each instruction is and how it tends to behave. */
#ifndef FUZZ_GENERATOR_SAMPLE_H
#define FUZZ_GENERATOR_SAMPLE_H

#include "fuzz/generator/dice.h"
#include "ptedge/image.h"
#include "ptedge/instruction.h"

#define MAX_AREAS 3
#define MAX_AREA_STATEMENTS 128
#define MAX_STATEMENTS (MAX_AREAS * MAX_AREA_STATEMENTS)

/* With `has_spaces`, the code is in these two address spaces, and other code is in a third. */
#define FIRST_CR3 0x10000
#define SECOND_CR3 0x20000

enum statement_kind {
    PLAIN,
    PTWRITE,
    WRITE_CR3,
    /* Branches that need no packet */
    JUMP,
    CALL,
    CALL_NEXT, /* reads the instruction pointer; no return matches it */
    /* Branches that need one */
    CONDITIONAL,
    RETURN,
    INDIRECT_JUMP,
    INDIRECT_CALL,
    FAR_JUMP,
    SYSTEM_CALL, /* the kernel is not traced */
};

enum area_kind {
    AREA_TRACED,
    AREA_UNTRACED, /* in the trace, but the image says that it gives no edges */
    AREA_FILTERED, /* outside the CPU's address filters */
};

struct area {
    enum area_kind kind;
    enum ptedge_mode mode;
    uint64_t base; /* areas with the same base and mode can reach each other directly */
    uint64_t address;
    size_t size, seam; /* the image has it in two sections, which meet at `seam` */
    uint32_t first, count;
    uint8_t bytes[MAX_AREA_STATEMENTS * PTEDGE_INSTRUCTION_MAX_SIZE];
};

/* One instruction. Statements are named by their index. */
struct statement {
    enum statement_kind kind;
    const struct area *area;
    uint64_t address;
    uint8_t size;
    uint8_t period; /* a conditional goes the other way once in so many times; 0 is at random */
    bool mostly_taken;
    uint32_t targets[2];
};

struct sample {
    struct area areas[MAX_AREAS];
    struct statement statements[MAX_STATEMENTS];
    uint32_t area_count, count;
    bool has_spaces;
};

/* Every loop of the program has a branch that needs a packet. */
void sample_generate(struct sample *sample, struct dice *dice);

/* Adds the code to an image, in place of any that was there. */
void sample_load(const struct sample *sample, ptedge_image *image);

/* NULL if no statement starts at `address`. */
const struct statement *sample_find(const struct sample *sample, uint64_t address);

static inline bool is_branch(const struct statement *statement)
{
    return statement->kind >= JUMP;
}

static inline bool needs_packet(const struct statement *statement)
{
    return statement->kind >= CONDITIONAL;
}

static inline bool is_call(const struct statement *statement)
{
    return statement->kind == CALL || statement->kind == INDIRECT_CALL;
}

static inline bool in_filters(const struct statement *statement)
{
    return statement->area->kind != AREA_FILTERED;
}

#endif
