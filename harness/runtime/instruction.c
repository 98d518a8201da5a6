#include "harness/runtime/instruction.h"

#define GS_PREFIX 0x65
#define TWO_BYTE 0x0f

static bool take_legacy_prefix(struct instruction *instruction, uint8_t byte)
{
    switch (byte) {
    case 0x64:
    case GS_PREFIX:
        instruction->segment = byte;
        return true;
    case 0x66:
        return instruction->operand_prefix = true;
    case 0x67:
        return instruction->address_prefix = true;
    case 0xf3:
        return instruction->repeat_prefix = true;
    default:
        return byte == 0xf0 || byte == 0xf2 || (byte & 0xe7) == 0x26;
    }
}

static void take_vector_prefix(struct instruction *instruction)
{
    const uint8_t *at = instruction->opcode;
    if (at[0] == 0xc5) {
        instruction->extensions = ~at[1] >> 5 & REX_R;
        instruction->vvvv = ~at[1] >> 3 & 15;
    } else if (at[0] == 0xc4 || at[0] == 0x62 || (at[0] == 0x8f && (at[1] & 0x1f) >= 8)) {
        instruction->extensions = ~at[1] >> 5 & 7;
        instruction->vvvv = ~at[2] >> 3 & 15;
    } else if (at[0] == 0xd5) {
        instruction->extensions = at[1] & 15;
    }
}

enum ptedge_status instruction_decode(struct instruction *instruction, const uint8_t *bytes,
                                      size_t size, uint64_t address)
{
    *instruction = (struct instruction){.bytes = bytes, .address = address, .opcode = bytes};
    enum ptedge_status status = x86_decode(bytes, size, address, PTEDGE_MODE_64, &instruction->x86);
    if (status != PTEDGE_OK)
        return status;
    for (;; instruction->opcode++) {
        uint8_t byte = *instruction->opcode;
        bool is_rex = (byte & 0xf0) == REX;
        if (!is_rex && !take_legacy_prefix(instruction, byte))
            break;
        instruction->extensions = is_rex ? byte & 15 : 0;
    }
    take_vector_prefix(instruction);
    return PTEDGE_OK;
}

static bool is_r11(unsigned field, unsigned extension)
{
    return (field & 7) == 3 && extension;
}

bool instruction_may_use_r11(const struct instruction *instruction)
{
    unsigned extensions = instruction->extensions;
    if (!instruction->x86.modrm_at) {
        const uint8_t *opcode = instruction->opcode;
        return is_r11(opcode[*opcode == 0xd5 ? 2 : *opcode == TWO_BYTE], extensions & REX_B);
    }
    unsigned modrm = instruction_modrm(instruction);
    if (instruction->vvvv == 11 || is_r11(modrm >> 3, extensions & REX_R))
        return true;
    if (modrm >= 0xc0 || (modrm & 7) != 4)
        return is_r11(modrm, extensions & REX_B);
    unsigned sib = instruction->bytes[instruction->x86.modrm_at + 1];
    return is_r11(sib, extensions & REX_B) || is_r11(sib >> 3, extensions & REX_X);
}

static bool only_loads(const uint8_t *opcode)
{
    if (opcode[0] == TWO_BYTE) /* NOP, MOVZX, MOVSX */
        return opcode[1] == 0x1f || (opcode[1] & 0xf6) == 0xb6;
    /* Arithmetic into a register, CMP, TEST, MOVSXD, MOV, LEA */
    return (opcode[0] & 0xc6) == 2 || (opcode[0] | 1) == 0x39 || (opcode[0] | 1) == 0x85 ||
           opcode[0] == 0x63 || (opcode[0] | 1) == 0x8b || opcode[0] == 0x8d;
}

bool instruction_may_store(const struct instruction *instruction)
{
    const uint8_t *opcode = instruction->opcode;
    if (!instruction->x86.modrm_at) /* all but arithmetic on rax, POP, XCHG and MOV of a constant */
        return opcode[0] == TWO_BYTE || (opcode[0] >= REX && (opcode[0] & 0xf8) != 0x58 &&
                                         (opcode[0] & 0xf8) != 0x90 && opcode[0] >> 4 != 0xb);
    if (instruction_modrm(instruction) < 0xc0)
        return !only_loads(opcode);
    uint8_t last = instruction->bytes[instruction->x86.modrm_at - 1];
    return last == 0xff || (last != opcode[0] && (last == 0xf7 || last == 0x01));
}

bool instruction_loads_stack_pointer(const struct instruction *instruction)
{
    const uint8_t *opcode = instruction->opcode;
    if (opcode[0] == 0x89) /* from any register but rbp */
        return (opcode[1] & 0xc7) == 0xc4 && !(instruction->extensions & REX_B) &&
               (opcode[1] != 0xec || instruction->extensions & REX_R);
    return opcode[0] == 0x8b && (opcode[1] & 0x38) == 0x20 && !(instruction->extensions & REX_R);
}

bool instruction_moves_gs_base(const struct instruction *instruction)
{
    const uint8_t *opcode = instruction->opcode;
    return instruction->repeat_prefix && opcode[0] == TWO_BYTE && opcode[1] == 0xae &&
           (opcode[2] & 0xe8) == 0xc8;
}

bool instruction_writes_fs_base(const struct instruction *instruction)
{
    const uint8_t *opcode = instruction->opcode;
    return instruction->repeat_prefix && opcode[0] == TWO_BYTE && opcode[1] == 0xae &&
           (opcode[2] & 0xf8) == 0xd0;
}

static bool loads_gs(const uint8_t *opcode)
{
    return (opcode[0] == 0x8e && (opcode[1] >> 3 & 7) == 5) ||
           (opcode[0] == TWO_BYTE && (opcode[1] == 0xa9 || opcode[1] == 0xb5));
}

const char *instruction_obstacle(const struct instruction *instruction)
{
    const uint8_t *opcode = instruction->opcode;
    if ((instruction->segment == GS_PREFIX && !instruction->x86.direct) || loads_gs(opcode))
        return "uses the gs segment";
    switch (instruction->x86.kind) {
    case PTEDGE_CLASS_OTHER:
    case PTEDGE_CLASS_PTWRITE:
        return opcode[0] == 0xc7 && opcode[1] == 0xf8 ? "starts a TSX transaction" : NULL;
    case PTEDGE_CLASS_FAR_CALL:
        if ((opcode[0] == 0xcd && opcode[1] == 0x80) ||
            (opcode[0] == TWO_BYTE && opcode[1] == 0x34))
            return "makes a 32-bit system call";
        return opcode[0] == 0xff || opcode[0] == 0xf1 ? "makes a far transfer" : NULL;
    case PTEDGE_CLASS_FAR_JUMP:
    case PTEDGE_CLASS_FAR_RETURN:
        return "makes a far transfer";
    default:
        if (opcode[0] == 0xd5)
            return "makes an APX branch";
        return instruction->operand_prefix && !(instruction->extensions & REX_W)
                   ? "makes a 16-bit branch"
                   : NULL;
    }
}
