/* The fields of a guest instruction that decide how it is translated. */
#ifndef HARNESS_RUNTIME_INSTRUCTION_H
#define HARNESS_RUNTIME_INSTRUCTION_H

#include "libdecode/x86/x86.h"

enum {
    REX = 0x40,
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8
};

struct instruction {
    struct x86_instruction x86;
    const uint8_t *bytes;
    uint64_t address;
    const uint8_t *opcode; /* past the legacy and REX prefixes */
    uint8_t extensions;    /* the REX bits, from whichever prefix has them */
    uint8_t vvvv;          /* the register that a vector prefix names, or 0 */
    uint8_t segment;       /* the prefix for fs or gs, or 0 */
    bool operand_prefix, address_prefix, repeat_prefix;
};

/* As x86_decode. `bytes` must outlive the instruction. */
enum ptedge_status instruction_decode(struct instruction *instruction, const uint8_t *bytes,
                                      size_t size, uint64_t address);

static inline uint8_t instruction_modrm(const struct instruction *instruction)
{
    return instruction->bytes[instruction->x86.modrm_at];
}

static inline bool instruction_is_rip_relative(const struct instruction *instruction)
{
    return instruction->x86.modrm_at && (instruction_modrm(instruction) & 0xc7) == 5;
}

static inline uint64_t instruction_end(const struct instruction *instruction)
{
    return instruction->address + instruction->x86.size;
}

/* These two may say yes in error, which only costs time. */
bool instruction_may_use_r11(const struct instruction *instruction);
bool instruction_may_store(const struct instruction *instruction);

/* As longjmp, setcontext and unwinding do, and no ordinary epilogue. */
bool instruction_loads_stack_pointer(const struct instruction *instruction);

/* RDGSBASE or WRGSBASE. */
bool instruction_moves_gs_base(const struct instruction *instruction);

bool instruction_writes_fs_base(const struct instruction *instruction);

/* What it does that cannot be translated, as the end of "the target ...", or NULL. */
const char *instruction_obstacle(const struct instruction *instruction);

#endif
