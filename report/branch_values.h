/* What one comparison has had for operands over several inputs. */
#ifndef REPORT_BRANCH_VALUES_H
#define REPORT_BRANCH_VALUES_H

#include "feedback/operands.h"
#include "report/report.h"

#define HITS_COMPARED 32
#define VALUE_SIZE 24

struct operand_value {
    uint8_t size, bytes[VALUE_SIZE];
    bool is_address; /* which stands for any, as it changes with the layout of memory */
};

/* Set the first two fields, and zero the rest. */
struct site_values {
    uint8_t kind;     /* enum comparison_kind */
    bool is_constant; /* the second operand is part of the instruction */
    uint32_t inputs;
    uint8_t hit_count;
    struct operand_side {
        uint32_t hashes[HITS_COMPARED]; /* of the first input to get that far */
        bool varies;                    /* the same hit has differed between inputs */
        uint8_t count;
        struct operand_value values[VALUES_SHOWN + 1];
    } sides[2];
};

/* Give it each input's comparisons in order. */
void site_values_add(struct site_values *values, const struct comparison *comparison);

/* Sets the branch's `dependence`, `seen` and `wanted`. False if out of memory. */
bool site_values_describe(const struct site_values *values, struct frontier_branch *branch);

#endif
