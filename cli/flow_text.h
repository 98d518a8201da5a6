/* What Capstone says of an instruction. */
#ifndef CLI_FLOW_TEXT_H
#define CLI_FLOW_TEXT_H

#include "ptedge.h"

#include <capstone/capstone.h>

/* A handle for each mode, opened when first needed. All zero is valid. */
struct flow_text {
    bool att;
    csh handles[PTEDGE_MODE_64 + 1];
    cs_insn *decoded[PTEDGE_MODE_64 + 1];
};

/* NULL if Capstone does not know the instruction; else valid until the next call. */
const cs_insn *flow_text_decode(struct flow_text *text,
                                const struct ptedge_instruction *instruction);

/* Prints what follows the address on an instruction's line. `decoded` may be NULL. */
void flow_text_print(const struct ptedge_instruction *instruction, const cs_insn *decoded,
                     bool with_bytes);

/* Prints a line and returns false if Capstone finds another size or class than we did. */
bool flow_text_check(const struct ptedge_instruction *instruction, const cs_insn *decoded,
                     uint64_t offset);

void flow_text_free(struct flow_text *text);

#endif
