/* Capstone, for where an instruction's meaning matters. Lengths come from our own decoder, which
 * knows instructions that Capstone does not. */
#ifndef BINARY_DISASSEMBLER_H
#define BINARY_DISASSEMBLER_H

#include "base/error.h"
#include "ptedge/instruction.h"

#include <capstone.h>

enum disassembler_flag {
    DISASSEMBLE_OPERANDS = 1 << 0, /* fills in `detail` */
    DISASSEMBLE_ATT = 1 << 1,
};

/* All zero is closed. */
struct disassembler {
    csh handle;
    cs_insn *instruction;
};

bool disassembler_open(struct disassembler *disassembler, enum ptedge_mode mode, unsigned flags,
                       struct error *error);
void disassembler_close(struct disassembler *disassembler);

/* The first instruction in `size` bytes, until the next call. NULL if Capstone does not know it. */
const cs_insn *disassemble_first(const struct disassembler *disassembler, const uint8_t *bytes,
                                 size_t size, uint64_t address);

/* The same, but NULL too unless it takes all of the bytes. */
const cs_insn *disassemble(const struct disassembler *disassembler, const uint8_t *bytes,
                           size_t size, uint64_t address);

enum ptedge_class disassembled_class(const cs_insn *instruction);

/* Lists the registers that an instruction with operands writes; returns how many, or -1. */
int disassembled_writes(const struct disassembler *disassembler, const cs_insn *instruction,
                        cs_regs written);

/* The general registers are numbered as instructions encode them. */
enum register_number {
    REGISTER_RAX,
    REGISTER_RCX,
    REGISTER_RDX,
    REGISTER_RBX,
    REGISTER_RSP,
    REGISTER_RBP,
    REGISTER_RSI,
    REGISTER_RDI,
    REGISTER_R8,
    REGISTER_R11 = 11,
    REGISTER_XMM0 = 16,
    REGISTER_OTHER = 32,
};

/* The register that one of Capstone's names is, or is part of. */
enum register_number register_number(unsigned name);

#endif
