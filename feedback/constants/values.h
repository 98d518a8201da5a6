/* What straight-line code is known to leave in the registers and the flags. */
#ifndef FEEDBACK_CONSTANTS_VALUES_H
#define FEEDBACK_CONSTANTS_VALUES_H

#include "feedback/constants/binary.h"
#include "feedback/constants/token.h"

#include <capstone.h>

enum value_kind {
    VALUE_UNKNOWN,  /* perhaps input, plus `number` */
    VALUE_CONSTANT, /* `number` */
    VALUE_ADDRESS,  /* `number`, computed from the instruction pointer */
    VALUE_VECTOR,   /* the constant `token` */
    VALUE_VERDICT,  /* tells whether something unknown equals `token` */
};

struct value {
    enum value_kind kind;
    uint64_t number;
    struct token token;
    bool token_first; /* of a verdict: the token was the left operand */

    /* Where the unknown was loaded from; `width` is 0 if that was not seen. */
    unsigned width, base;
    int64_t displacement;
};

#define VALUES_REGISTERS 32 /* the general ones, then XMM0 to XMM15 */
#define VALUES_ARGUMENTS 3  /* as many as memcmp has */

/* With all but `binary` and `capstone` zero, nothing is known. */
struct values {
    const struct binary *binary;
    csh capstone;
    struct value flags, registers[VALUES_REGISTERS], pushed[VALUES_ARGUMENTS];
};

/* Applies one instruction, decoded with details. */
void values_step(struct values *values, const cs_insn *instruction);
void values_forget(struct values *values);

#endif
