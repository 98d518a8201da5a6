#include "binary/cfg/case_values.h"

static uint32_t cut_to(uint32_t number, unsigned width)
{
    return width < sizeof number ? number & ((UINT32_C(1) << 8 * width) - 1) : number;
}

int32_t case_value(struct range_check check, uint32_t entry)
{
    return (int32_t)(check.width ? cut_to(check.subtracted + entry, check.width) : entry);
}

static uint32_t subtracted_from(const struct case_values *values, const cs_x86_op *operand)
{
    return operand->type == X86_OP_REG ? values->subtracted[register_number(operand->reg)] : 0;
}

/* Of the register that is the first operand. */
static uint32_t subtracted_after(const struct case_values *values, const cs_insn *instruction)
{
    const cs_x86_op *operands = instruction->detail->x86.operands, *second = &operands[1];
    uint32_t before = subtracted_from(values, &operands[0]);
    switch (instruction->id) {
    case X86_INS_CMP:
    case X86_INS_TEST:
    case X86_INS_PUSH:
        return before;
    case X86_INS_MOV:
    case X86_INS_MOVZX:
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
        return subtracted_from(values, second);
    case X86_INS_INC:
        return before - 1;
    case X86_INS_DEC:
        return before + 1;
    case X86_INS_ADD:
        return second->type == X86_OP_IMM ? before - (uint32_t)second->imm : 0;
    case X86_INS_SUB:
        return second->type == X86_OP_IMM ? before + (uint32_t)second->imm : 0;
    case X86_INS_LEA:
        return second->mem.index == X86_REG_INVALID &&
                       register_number(second->mem.base) != REGISTER_OTHER
                   ? values->subtracted[register_number(second->mem.base)] -
                         (uint32_t)second->mem.disp
                   : 0;
    default:
        return 0;
    }
}

void case_values_follow(struct case_values *values, const cs_insn *instruction)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    const cs_x86_op *first = &x86->operands[0];
    enum ptedge_class kind = disassembled_class(instruction);
    if (kind > PTEDGE_CLASS_CONDITIONAL) {
        *values = (struct case_values){0};
    } else if (kind == PTEDGE_CLASS_CONDITIONAL) {
        bool checks = instruction->id == X86_INS_JA || instruction->id == X86_INS_JAE;
        values->passed = checks ? values->compared : (struct range_check){0};
    } else if (x86->op_count) {
        if (instruction->id == X86_INS_CMP || instruction->id == X86_INS_SUB)
            values->compared =
                (struct range_check){subtracted_from(values, first),
                                     x86->operands[1].type == X86_OP_IMM ? first->size : 0};
        if (first->type == X86_OP_REG)
            values->subtracted[register_number(first->reg)] =
                cut_to(subtracted_after(values, instruction), first->size);
    }
}
