/* Writes random code as assembly text. The code leaves the stack pointer as it found it, and writes
 * only to the memory of layout.h. */
#ifndef TESTS_HARNESS_NATIVE_DIFFERENTIAL_WRITER_H
#define TESTS_HARNESS_NATIVE_DIFFERENTIAL_WRITER_H

#include "fuzz/generator/dice.h"

enum {
    NO_REGISTER = -1,
    RSP = 4,
    R11 = 11,
    R12 = 12,
    RIP = 16,
};

struct writer {
    struct dice dice;
    unsigned labels, loops, calls; /* the last two count those that the code is inside */
    bool may_fault;
};

/* With RIP for a base, the displacement counts from the start of the code. */
struct operand {
    int base, index;
    unsigned scale_shift;
    int displacement;
};

/* Any but the stack pointer, and most often one that the translator uses itself. */
int pick_register(struct writer *writer);
const char *register_name(int number, unsigned bits);

/* Writes the instructions that make a memory operand valid. */
struct operand prepare_operand(struct writer *writer);

/* Writes instructions in which these stand for something random:
 *   @q @d @w @b  a register of 64, 32, 16 or 8 bits       @x @y  a vector register
 *   @m  a memory operand    @r  one relative to RIP       @i  a byte    @c  a condition
 *   @p  a 64-bit register, the same each time */
void write_pattern(struct writer *writer, const char *pattern);

/* One that neither branches nor faults. */
void write_plain_instruction(struct writer *writer);

/* Any opcode that has a ModRM byte, whether the CPU knows it or not. */
void write_raw_instruction(struct writer *writer);

#endif
