/* Which value a jump table's first entry stands for. Compilers subtract a switch's lowest case, and
 * then check the range with one unsigned comparison. */
#ifndef BINARY_CFG_CASE_VALUES_H
#define BINARY_CFG_CASE_VALUES_H

#include "binary/disassembler.h"

struct range_check {
    uint32_t subtracted;
    uint8_t width; /* of the comparison; 0 if there was none */
};

/* With all zero, nothing is known. */
struct case_values {
    uint32_t subtracted[REGISTER_OTHER + 1]; /* from each register since it was loaded */
    struct range_check compared, passed;
};

/* Applies the next instruction, in order of address. */
void case_values_follow(struct case_values *values, const cs_insn *instruction);

int32_t case_value(struct range_check check, uint32_t entry);

#endif
