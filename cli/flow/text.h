/* What Capstone says of an instruction. */
#ifndef CLI_FLOW_TEXT_H
#define CLI_FLOW_TEXT_H

#include "binary/disassembler.h"
#include "ptedge.h"

struct disassembly {
    uint64_t address;
    uint8_t bytes[PTEDGE_INSTRUCTION_MAX_SIZE];
    uint8_t size; /* 0 if Capstone does not know the instruction */
    enum ptedge_mode mode;
    enum ptedge_class kind;
    char text[sizeof((cs_insn){0}.mnemonic) + sizeof((cs_insn){0}.op_str)];
};

/* A disassembler for each mode, opened when first needed. All zero is valid. */
struct flow_text {
    bool att;
    struct disassembler disassemblers[PTEDGE_MODE_64 + 1];
    struct disassembly *cache; /* by address */
};

/* The result is valid until the next call. */
const struct disassembly *flow_text_decode(struct flow_text *text,
                                           const struct ptedge_instruction *instruction);

/* Prints what follows the address on an instruction's line. */
void flow_text_print(const struct ptedge_instruction *instruction,
                     const struct disassembly *decoded, bool with_bytes);

/* Prints a line and returns false if Capstone finds another size or class than we did. */
bool flow_text_check(const struct ptedge_instruction *instruction,
                     const struct disassembly *decoded, uint64_t offset);

void flow_text_free(struct flow_text *text);

#endif
