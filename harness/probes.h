/* What a target that is opened with `probe` shares with ptedge. The runtime puts a probe before
 * each instruction of the chosen modules that compares, and each call. A probe takes a reading of
 * the operands as long as it has a budget, and costs a few instructions otherwise.
 *
 * The target can write to this memory too, so ptedge reads each value once and checks it.
 */
#ifndef HARNESS_PROBES_H
#define HARNESS_PROBES_H

#include <stdbool.h>
#include <stdint.h>

#define MOST_PROBES (1u << 18)
#define MOST_READINGS (1u << 15)
#define LARGEST_OPERAND 128

enum comparison_kind {
    COMPARES_INTEGERS,
    COMPARES_BITS, /* the first operand is tested with the second as a mask */
    COMPARES_FLOATS,
    COMPARES_BYTES,     /* vectors, or the strings of REP CMPSB */
    COMPARES_ARGUMENTS, /* what two arguments of a call point to */
};

enum probe_flag {
    PROBE_CONSTANT = 1 << 0, /* the second operand is part of the instruction */
    PROBE_ORDERED = 1 << 1,  /* less and greater count, not only equal and unequal */
    PROBE_DECIDES = 1 << 2,  /* the flags go straight to the branches, and nowhere else */
    PROBE_SWITCH = 1 << 3,   /* it is the bound of a jump table */
};

/* A conditional branch soon after a probe. All three are distances from the probe. */
struct probe_branch {
    int32_t at, not_taken, taken;
};

#define MOST_PROBE_BRANCHES 2

struct probe {
    uint64_t place;   /* a name for it that does not depend on where its file is mapped */
    uint64_t address; /* where it was last translated */
    uint8_t kind, flags, branch_count;
    struct probe_branch branches[MOST_PROBE_BRANCHES];
};

struct reading {
    uint32_t probe;
    uint8_t sizes[2];
    uint8_t length; /* an argument of a call that may be a length, or 0 */
    uint8_t operands[2][LARGEST_OPERAND];
};

struct probe_memory {
    _Atomic uint32_t probe_count, reading_count; /* either may pass its limit */
    uint8_t first_budget;                        /* of a new probe */
    uint8_t budgets[MOST_PROBES];
    _Atomic uint32_t index[2 * MOST_PROBES]; /* by place: a probe's number plus one */
    struct probe probes[MOST_PROBES];
    struct reading readings[MOST_READINGS];
};

#endif
