/* Capstone, for where an instruction's operands matter. Lengths always come from our decoder. */
#ifndef REPORT_RECOVER_DISASSEMBLER_H
#define REPORT_RECOVER_DISASSEMBLER_H

#include "ptedge/instruction.h"

#include <capstone.h>

struct disassembler {
    csh handle;
    cs_insn *instruction;
};

struct disassembler disassembler_open(enum ptedge_mode mode);
void disassembler_close(struct disassembler *disassembler);

/* The instruction of exactly `size` bytes, with its details, until the next call. NULL if Capstone
 * does not know it. */
const cs_insn *disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                           uint64_t address);

#endif
