/* Reads from a program's code what its conditional branches compare with. */
#ifndef BINARY_CONSTANTS_COMPARISONS_H
#define BINARY_CONSTANTS_COMPARISONS_H

#include "binary/binary.h"
#include "binary/constants/token.h"

/* One way out of a branch. It has no token if nearly any value leads there, or none is known. */
struct branch_side {
    uint64_t destination;
    struct token token;
};

struct branch_comparison {
    uint64_t branch;
    bool ordered; /* less or greater, not equal or unequal */
    struct branch_side taken, not_taken;
};

/* Returns false to end the scan. */
typedef bool comparison_visitor(void *context, const struct branch_comparison *comparison);

/* Visits each branch that has a token in the code from `start` up to `end`. */
void comparisons_scan(const struct binary *binary, uint64_t start, uint64_t end,
                      comparison_visitor *visit, void *context);

/* False if the branch at `address` has no token. */
bool comparison_at(const struct binary *binary, uint64_t address,
                   struct branch_comparison *comparison);

#endif
