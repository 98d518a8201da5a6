#include "binary/disassembler.h"

bool disassembler_open(struct disassembler *disassembler, enum ptedge_mode mode, unsigned flags,
                       struct error *error)
{
    static const cs_mode modes[] = {[PTEDGE_MODE_16] = CS_MODE_16,
                                    [PTEDGE_MODE_32] = CS_MODE_32,
                                    [PTEDGE_MODE_64] = CS_MODE_64};
    *disassembler = (struct disassembler){0};
    cs_err cause = cs_open(CS_ARCH_X86, modes[mode], &disassembler->handle);
    if (!cause && flags & DISASSEMBLE_OPERANDS)
        cause = cs_option(disassembler->handle, CS_OPT_DETAIL, CS_OPT_ON);
    if (!cause && flags & DISASSEMBLE_ATT)
        cause = cs_option(disassembler->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    if (!cause && (disassembler->instruction = cs_malloc(disassembler->handle)))
        return true;
    disassembler_close(disassembler);
    return !cause || cause == CS_ERR_MEM
               ? error_no_memory(error)
               : error_set(error, "cannot start Capstone: %s", cs_strerror(cause));
}

void disassembler_close(struct disassembler *disassembler)
{
    if (disassembler->instruction)
        cs_free(disassembler->instruction, 1);
    if (disassembler->handle)
        cs_close(&disassembler->handle);
    *disassembler = (struct disassembler){0};
}

const cs_insn *disassemble_first(const struct disassembler *disassembler, const uint8_t *bytes,
                                 size_t size, uint64_t address)
{
    return cs_disasm_iter(disassembler->handle, &bytes, &size, &address, disassembler->instruction)
               ? disassembler->instruction
               : NULL;
}

const cs_insn *disassemble(const struct disassembler *disassembler, const uint8_t *bytes,
                           size_t size, uint64_t address)
{
    const cs_insn *instruction = disassemble_first(disassembler, bytes, size, address);
    return instruction && instruction->size == size ? instruction : NULL;
}

enum ptedge_class disassembled_class(const cs_insn *instruction)
{
    /* clang-format off */
    switch (instruction->id) {
    case X86_INS_JA: case X86_INS_JAE: case X86_INS_JB: case X86_INS_JBE: case X86_INS_JE:
    case X86_INS_JNE: case X86_INS_JG: case X86_INS_JGE: case X86_INS_JL: case X86_INS_JLE:
    case X86_INS_JO: case X86_INS_JNO: case X86_INS_JP: case X86_INS_JNP: case X86_INS_JS:
    case X86_INS_JNS: case X86_INS_JCXZ: case X86_INS_JECXZ: case X86_INS_JRCXZ:
    case X86_INS_LOOP: case X86_INS_LOOPE: case X86_INS_LOOPNE:
        return PTEDGE_CLASS_CONDITIONAL;
    case X86_INS_JMP:
        return PTEDGE_CLASS_JUMP;
    case X86_INS_CALL:
        return PTEDGE_CLASS_CALL;
    case X86_INS_RET:
        return PTEDGE_CLASS_RETURN;
    case X86_INS_LJMP:
        return PTEDGE_CLASS_FAR_JUMP;
    case X86_INS_LCALL: case X86_INS_INT: case X86_INS_INT1: case X86_INS_INT3: case X86_INS_INTO:
    case X86_INS_SYSCALL: case X86_INS_SYSENTER: case X86_INS_VMCALL:
        return PTEDGE_CLASS_FAR_CALL;
    case X86_INS_RETF: case X86_INS_RETFQ: case X86_INS_IRET: case X86_INS_IRETD:
    case X86_INS_IRETQ: case X86_INS_SYSRET: case X86_INS_SYSEXIT: case X86_INS_VMLAUNCH:
    case X86_INS_VMRESUME:
#if CS_API_MAJOR >= 5
    case X86_INS_SYSRETQ: case X86_INS_SYSEXITQ:
#endif
        return PTEDGE_CLASS_FAR_RETURN;
#if CS_API_MAJOR >= 5
    case X86_INS_PTWRITE:
        return PTEDGE_CLASS_PTWRITE;
#endif
    default:
        return PTEDGE_CLASS_OTHER;
    }
    /* clang-format on */
}

int disassembled_writes(const struct disassembler *disassembler, const cs_insn *instruction,
                        cs_regs written)
{
    cs_regs read;
    uint8_t read_count, count;
    return cs_regs_access(disassembler->handle, instruction, read, &read_count, written, &count)
               ? -1
               : count;
}

enum register_number register_number(unsigned name)
{
    static const uint16_t names[][5] = {
        {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
        {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
        {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
        {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
        {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
        {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
        {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
        {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    };
    static const uint16_t first_numbered[] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B};

    if (name == X86_REG_INVALID)
        return REGISTER_OTHER;
    if (name - X86_REG_XMM0 < 16)
        return REGISTER_XMM0 + name - X86_REG_XMM0;
    if (name - X86_REG_YMM0 < 16)
        return REGISTER_XMM0 + name - X86_REG_YMM0;
    for (size_t i = 0; i < 4; i++)
        if (name - first_numbered[i] < 8)
            return REGISTER_R8 + name - first_numbered[i];
    for (unsigned number = 0; number < REGISTER_R8; number++)
        for (size_t i = 0; i < 5; i++)
            if (names[number][i] == name)
                return number;
    return REGISTER_OTHER;
}
