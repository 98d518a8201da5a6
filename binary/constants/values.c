#include "binary/constants/values.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

/* Below this lie a file's headers, and small numbers would pass for pointers to them. */
#define FIRST_DATA_ADDRESS 0x400

static struct known_value register_value(const struct values *values, unsigned name)
{
    enum register_number number = register_number(name);

    return number == REGISTER_OTHER ? (struct known_value){0} : values->registers[number];
}

static struct token make_token(enum token_kind kind, const void *bytes, uint64_t size)
{
    struct token token = {.kind = (uint8_t)kind,
                          .size = (uint8_t)(size < TOKEN_MAX_SIZE ? size : TOKEN_MAX_SIZE)};

    memcpy(token.bytes, bytes, token.size);
    return token;
}

/* The file's bytes that a value points to. */
static struct binary_range pointee(const struct values *values, const struct known_value *pointer)
{
    if (pointer->kind == VALUE_ADDRESS ||
        (pointer->kind == VALUE_CONSTANT && !values->binary->position_independent))
        return binary_at(values->binary, pointer->number);
    return (struct binary_range){0};
}

static bool is_read_only(const struct values *values, uint64_t address)
{
    struct binary_range data = binary_at(values->binary, address);

    return data.size && !data.writable;
}

/* The register that holds the offset table was set long before, so go by where the sum would land.
 */
static bool is_from_offset_table(const struct values *values, const x86_op_mem *memory)
{
    return values->binary->mode == PTEDGE_MODE_32 && values->binary->got &&
           memory->base != X86_REG_ESP &&
           is_read_only(values, (uint32_t)(values->binary->got + (uint64_t)memory->disp));
}

static struct known_value effective_address(const struct values *values, const cs_insn *instruction,
                                            const x86_op_mem *memory)
{
    struct known_value address = {.kind = VALUE_CONSTANT};

    if (memory->index != X86_REG_INVALID || memory->segment == X86_REG_FS ||
        memory->segment == X86_REG_GS)
        return (struct known_value){0};
    if (memory->base == X86_REG_RIP)
        address = (struct known_value){.kind = VALUE_ADDRESS,
                                       .number = instruction->address + instruction->size};
    else if (memory->base != X86_REG_INVALID && is_from_offset_table(values, memory))
        address = (struct known_value){.kind = VALUE_ADDRESS, .number = values->binary->got};
    else if (memory->base != X86_REG_INVALID)
        address = register_value(values, memory->base);
    if (address.kind == VALUE_VERDICT)
        return (struct known_value){0};
    address.number += (uint64_t)memory->disp;
    return address;
}

static struct known_value load(const struct values *values, const cs_insn *instruction,
                               const cs_x86_op *operand)
{
    struct known_value address = effective_address(values, instruction, &operand->mem);
    struct binary_range data = pointee(values, &address);
    struct known_value unknown = {
        .width = operand->size, .base = operand->mem.base, .displacement = operand->mem.disp};
    uint64_t number = 0;

    if (!data.size || data.size < operand->size)
        return unknown;
    if (operand->size > sizeof number)
        return data.writable ? unknown
                             : (struct known_value){
                                   .kind = VALUE_VECTOR,
                                   .token = make_token(TOKEN_BYTES, data.bytes, operand->size)};
    memcpy(&number, data.bytes, operand->size);
    if (!data.writable)
        return (struct known_value){.kind = VALUE_CONSTANT, .number = number};
    /* A variable that starts out pointing to constant data seldom changes. */
    if (operand->size == (values->binary->mode == PTEDGE_MODE_64 ? 8 : 4) &&
        number >= FIRST_DATA_ADDRESS && is_read_only(values, number))
        return (struct known_value){.kind = VALUE_ADDRESS, .number = number};
    return unknown;
}

static struct known_value operand_value(const struct values *values, const cs_insn *instruction,
                                        int position)
{
    const cs_x86 *x86 = &instruction->detail->x86;

    if (position < 0 || position >= x86->op_count)
        return (struct known_value){0};
    const cs_x86_op *operand = &x86->operands[position];
    if (operand->type == X86_OP_IMM)
        return (struct known_value){.kind = VALUE_CONSTANT, .number = (uint64_t)operand->imm};
    if (operand->type == X86_OP_REG)
        return register_value(values, operand->reg);
    return load(values, instruction, operand);
}

static bool is_known(const struct known_value *value)
{
    return value->kind == VALUE_CONSTANT || value->kind == VALUE_VECTOR;
}

static struct known_value compare(struct known_value left, struct known_value right, unsigned width)
{
    bool token_first = is_known(&left);
    struct known_value verdict = token_first ? right : left;
    const struct known_value *known = token_first ? &left : &right;

    if (!is_known(known))
        return (struct known_value){0};
    if (verdict.kind == VALUE_VERDICT) {
        /* (x ^ a) == b holds where x == (a ^ b). */
        for (unsigned i = 0; verdict.token.kind == TOKEN_NUMBER && i < verdict.token.size; i++)
            verdict.token.bytes[i] ^= (uint8_t)(known->number >> 8 * i);
        return verdict;
    }
    if (verdict.kind != VALUE_UNKNOWN)
        return (struct known_value){0};

    uint64_t number = known->number - verdict.number;
    if (verdict.width && verdict.width < width)
        width = verdict.width;
    if (known->kind == VALUE_VECTOR)
        verdict.token = make_token(TOKEN_BYTES, known->token.bytes, MIN(width, known->token.size));
    else if (width <= sizeof number)
        verdict.token = make_token(TOKEN_NUMBER, &number, width);
    verdict.kind = VALUE_VERDICT;
    verdict.token_first = token_first;
    return verdict;
}

/* A memcmp is inlined as several comparisons of adjacent or overlapping pieces, ORed together. */
static struct known_value join(struct known_value low, struct known_value high)
{
    if (low.kind != VALUE_VERDICT || high.kind != VALUE_VERDICT)
        return low.kind == VALUE_VERDICT    ? low
               : high.kind == VALUE_VERDICT ? high
                                            : (struct known_value){0};
    if (low.displacement > high.displacement) {
        struct known_value lower = high;
        high = low;
        low = lower;
    }
    uint64_t start = (uint64_t)high.displacement - (uint64_t)low.displacement;
    if (!low.width || !high.width || low.base != high.base || start > low.token.size ||
        start + high.token.size > TOKEN_MAX_SIZE)
        return low;
    memcpy(low.token.bytes + start, high.token.bytes, high.token.size);
    if (start + high.token.size > low.token.size)
        low.token.size = (uint8_t)(start + high.token.size);
    low.token.kind = TOKEN_BYTES;
    return low;
}

static struct known_value add(struct known_value value, uint64_t number)
{
    if (value.kind == VALUE_VERDICT)
        return (struct known_value){0};
    value.number += number;
    return value;
}

static uint64_t string_length(struct binary_range data)
{
    uint64_t length = 0;

    while (length < data.size && length < TOKEN_MAX_SIZE &&
           (isprint(data.bytes[length]) || isspace(data.bytes[length])))
        length++;
    return length == TOKEN_MAX_SIZE || (length < data.size && !data.bytes[length]) ? length : 0;
}

/* Any routine that takes constant data, and whose result decides a branch, is taken for a
 * comparison: a stripped, static program has no names to tell memcmp by. */
static struct known_value compare_memory(const struct values *values,
                                         const struct known_value *first,
                                         const struct known_value *second,
                                         const struct known_value *size)
{
    struct binary_range data = pointee(values, second);
    struct known_value verdict = {.kind = VALUE_VERDICT};

    if (!data.size)
        data = pointee(values, first);
    if (!data.size)
        return (struct known_value){0};
    if (size->kind == VALUE_CONSTANT && size->number && size->number <= data.size)
        verdict.token = make_token(TOKEN_BYTES, data.bytes, size->number);
    else
        verdict.token = make_token(TOKEN_STRING, data.bytes, string_length(data));
    return verdict.token.size ? verdict : (struct known_value){0};
}

static void call(struct values *values)
{
    const struct known_value *registers = values->registers, *pushed = values->pushed;
    struct known_value result =
        values->binary->mode == PTEDGE_MODE_64
            ? compare_memory(values, &registers[REGISTER_RDI], &registers[REGISTER_RSI],
                             &registers[REGISTER_RDX])
            : compare_memory(values, &pushed[0], &pushed[1], &pushed[2]);

    for (int i = 0; i < REGISTER_OTHER; i++)
        if (i != REGISTER_RBX && i != REGISTER_RBP && (i <= REGISTER_R11 || i >= REGISTER_XMM0))
            values->registers[i] = (struct known_value){0};
    memset(values->pushed, 0, sizeof values->pushed);
    values->flags = (struct known_value){0};
    values->registers[REGISTER_RAX] = result;
}

/* What an instruction leaves in its first operand and in the flags, if it writes them. */
struct effect {
    struct known_value result, flags;
};

static struct effect arithmetic_effect(const cs_insn *instruction, struct known_value left,
                                       struct known_value right)
{
    const cs_x86_op *operands = instruction->detail->x86.operands;
    const struct known_value zero = {.kind = VALUE_CONSTANT};
    unsigned width = operands[0].size;
    bool one_register = operands[0].type == X86_OP_REG && operands[1].type == X86_OP_REG &&
                        operands[0].reg == operands[1].reg;
    struct effect effect = {0};

    switch (instruction->id) {
    case X86_INS_CMP:
        effect.flags = compare(left, right, width);
        break;
    case X86_INS_TEST:
    case X86_INS_PTEST:
    case X86_INS_VPTEST:
        if (one_register)
            effect.flags = compare(left, zero, width);
        break;
    case X86_INS_SUB:
        effect.flags = compare(left, right, width);
        if (right.kind == VALUE_CONSTANT)
            effect.result = add(left, -right.number);
        break;
    case X86_INS_ADD:
        if (right.kind == VALUE_CONSTANT)
            effect.result = add(left, right.number);
        break;
    case X86_INS_XOR:
    case X86_INS_PXOR:
    case X86_INS_VPXOR:
    case X86_INS_PCMPEQB:
    case X86_INS_VPCMPEQB:
        effect.result = effect.flags = compare(left, right, width);
        break;
    case X86_INS_OR:
    case X86_INS_AND:
    case X86_INS_POR:
    case X86_INS_VPOR:
    case X86_INS_PAND:
    case X86_INS_VPAND:
        effect.result = effect.flags = join(left, right);
        break;
    default:
        break;
    }
    return effect;
}

static struct effect effect_of(const struct values *values, const cs_insn *instruction)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    const struct known_value *registers = values->registers;
    /* The last two, since the VEX forms name their destination apart. */
    struct known_value left = operand_value(values, instruction, x86->op_count - 2);
    struct known_value right = operand_value(values, instruction, x86->op_count - 1);

    switch (instruction->id) {
    case X86_INS_MOV:
    case X86_INS_MOVABS:
    case X86_INS_MOVZX:
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
    case X86_INS_MOVBE:
    case X86_INS_MOVD:
    case X86_INS_MOVQ:
    case X86_INS_VMOVD:
    case X86_INS_VMOVQ:
    case X86_INS_MOVAPS:
    case X86_INS_MOVUPS:
    case X86_INS_MOVDQA:
    case X86_INS_MOVDQU:
    case X86_INS_VMOVDQA:
    case X86_INS_VMOVDQU:
    case X86_INS_PMOVMSKB:
    case X86_INS_VPMOVMSKB:
        return (struct effect){.result = right};
    case X86_INS_LEA:
        return (struct effect){.result =
                                   effective_address(values, instruction, &x86->operands[1].mem)};
    case X86_INS_SETE:
    case X86_INS_SETNE:
    case X86_INS_SETA:
        return (struct effect){.result = values->flags};
    case X86_INS_SBB: /* follows SETA, to give a string comparison its sign */
        return (struct effect){.result =
                                   left.kind == VALUE_VERDICT ? left : (struct known_value){0}};
    case X86_INS_CMPSB:
        return (struct effect){.flags = compare_memory(values, &registers[REGISTER_RDI],
                                                       &registers[REGISTER_RSI],
                                                       &registers[REGISTER_RCX])};
    default:
        return arithmetic_effect(instruction, left, right);
    }
}

/* Older compilers store 32-bit arguments in place, and do not push them. */
static void note_stored_argument(struct values *values, const cs_x86_op *place,
                                 struct known_value value)
{
    if (place->type == X86_OP_MEM && place->mem.base == X86_REG_ESP &&
        (uint64_t)place->mem.disp / 4 < VALUES_ARGUMENTS)
        values->pushed[place->mem.disp / 4] = value;
}

void values_step(struct values *values, const cs_insn *instruction)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    cs_regs written;
    int written_count = disassembled_writes(values->disassembler, instruction, written);

    if (instruction->id == X86_INS_CALL) {
        call(values);
        return;
    }
    if (instruction->id == X86_INS_JMP || instruction->id == X86_INS_RET || written_count < 0) {
        values_forget(values);
        return;
    }
    if (instruction->id == X86_INS_PUSH) {
        memmove(values->pushed + 1, values->pushed, sizeof values->pushed - sizeof *values->pushed);
        values->pushed[0] = operand_value(values, instruction, 0);
        return;
    }

    struct effect effect = effect_of(values, instruction);
    if (instruction->id == X86_INS_MOV)
        note_stored_argument(values, &x86->operands[0], effect.result);
    bool has_result = x86->op_count && x86->operands[0].type == X86_OP_REG;
    for (int i = 0; i < written_count; i++) {
        enum register_number number = register_number(written[i]);
        if (written[i] == X86_REG_EFLAGS)
            values->flags = effect.flags;
        else if (number != REGISTER_OTHER)
            values->registers[number] = has_result && written[i] == x86->operands[0].reg
                                            ? effect.result
                                            : (struct known_value){0};
    }
}

void values_forget(struct values *values)
{
    *values = (struct values){.binary = values->binary, .disassembler = values->disassembler};
}
