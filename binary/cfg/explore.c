/* Recursive descent: marks all that direct control flow and jump tables lead to. */
#include "binary/cfg/recovery.h"

void recovery_add_block(struct recovery *recovery, uint64_t address, unsigned marks)
{
    uint8_t *mark = marks_at(recovery, address);
    if (!mark)
        return;
    /* A call into a declared function, as to fetch the program counter, does not split it. */
    const struct symbol *symbol =
        marks & MARK_FUNCTION ? binary_symbol_around(recovery->binary, address) : NULL;
    if (symbol && symbol->address != address)
        marks &= ~(unsigned)MARK_FUNCTION;
    if (!(*mark & (MARK_BLOCK | MARK_INSTRUCTION)))
        NOTE(recovery, recovery->pending_blocks, address);
    *mark |= (uint8_t)(MARK_BLOCK | marks);
}

bool instruction_ends_flow(const uint8_t *bytes, const struct x86_instruction *instruction)
{
    switch (instruction->kind) {
    case PTEDGE_CLASS_JUMP:
    case PTEDGE_CLASS_RETURN:
    case PTEDGE_CLASS_FAR_JUMP:
    case PTEDGE_CLASS_FAR_RETURN:
        return true;
    default: /* HLT, INT3, UD2 and UD1 */
        return bytes[0] == 0xf4 || bytes[0] == 0xcc ||
               (bytes[0] == 0x0f && (bytes[1] == 0x0b || bytes[1] == 0xb9));
    }
}

static void follow_branch(struct recovery *recovery, uint64_t address,
                          const struct x86_instruction *instruction)
{
    if (instruction->direct) {
        bool is_call = instruction->kind == PTEDGE_CLASS_CALL &&
                       instruction->target != address + instruction->size;
        const struct binary_range *code = binary_code_at(recovery->binary, instruction->target);
        recovery_add_block(recovery, instruction->target,
                           is_call || (code && code->is_plt)        ? MARK_FUNCTION
                           : instruction->kind == PTEDGE_CLASS_JUMP ? 0
                                                                    : MARK_LOCAL);
        return;
    }
    const struct pointer_slot *slot = binary_branch_slot(recovery->binary, address);
    if (slot && slot->name && slot->target)
        NOTE(recovery, recovery->jumps, (struct jump){address, slot->target});
    else if (!slot && instruction->kind == PTEDGE_CLASS_JUMP)
        NOTE(recovery, recovery->pending_jumps, address);
}

static void explore_block(struct recovery *recovery, uint64_t address)
{
    struct x86_instruction instruction;
    const uint8_t *bytes;
    while ((bytes = binary_decode(recovery->binary, address, &instruction))) {
        uint8_t *marks = marks_at(recovery, address);
        if (*marks & MARK_INSTRUCTION) {
            *marks |= MARK_BLOCK;
            return;
        }
        *marks |= MARK_INSTRUCTION;
        for (unsigned i = 1; i < instruction.size; i++)
            marks[i] |= MARK_INSIDE;
        bool branches = instruction.kind >= PTEDGE_CLASS_CONDITIONAL;
        if (branches)
            follow_branch(recovery, address, &instruction);
        if (!recovery_falls_through(recovery, address, bytes, &instruction))
            return;
        address += instruction.size;
        marks = marks_at(recovery, address);
        if (marks)
            *marks |= MARK_LOCAL | (branches ? MARK_BLOCK : 0);
    }
}

void recovery_explore(struct recovery *recovery)
{
    /* Tables come last, when as much as possible is known of the functions around them. */
    for (;;) {
        if (recovery->pending_blocks.count)
            explore_block(recovery,
                          recovery->pending_blocks.items[--recovery->pending_blocks.count]);
        else if (recovery->pending_jumps.count)
            recovery_search_jump_tables(
                recovery, recovery->pending_jumps.items[--recovery->pending_jumps.count]);
        else
            return;
    }
}
