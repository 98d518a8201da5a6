/* What straight-line code is known to leave in the registers and the flags. */
#ifndef BINARY_CONSTANTS_VALUES_H
#define BINARY_CONSTANTS_VALUES_H

#include "binary/binary.h"
#include "binary/constants/token.h"
#include "binary/disassembler.h"

enum value_kind {
    VALUE_UNKNOWN,  /* perhaps input, plus `number` */
    VALUE_CONSTANT, /* `number` */
    VALUE_ADDRESS,  /* `number`, computed from the instruction pointer */
    VALUE_VECTOR,   /* the constant `token` */
    VALUE_VERDICT,  /* tells whether something unknown equals `token` */
};

struct known_value {
    enum value_kind kind;
    uint64_t number;
    struct token token;
    bool token_first; /* of a verdict: the token was the left operand */

    /* Where the unknown was loaded from; `width` is 0 if that was not seen. */
    unsigned width, base;
    int64_t displacement;
};

#define VALUES_ARGUMENTS 3 /* as many as memcmp has */

/* With all but `binary` and `disassembler` zero, nothing is known. */
struct values {
    const struct binary *binary;
    struct disassembler *disassembler;
    struct known_value flags, registers[REGISTER_OTHER], pushed[VALUES_ARGUMENTS];
};

/* Applies one instruction, decoded with details. */
void values_step(struct values *values, const cs_insn *instruction);
void values_forget(struct values *values);

#endif
