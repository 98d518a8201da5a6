#include "harness/runtime/comparisons.h"

#include "harness/runtime/vector_state.h"

#define TWO_BYTE 0x0f

/* How many instructions after a comparison are searched for what uses it. */
#define LOOK_AHEAD 10

/* In the area that XSAVE writes. */
#define X87_AT 32
#define XMM_AT 160
#define FEATURES_AT 512
#define UPPER_YMM_AT 576

#define LOWEST_POINTER 0x10000
#define LONGEST_STRING_OBJECT 0x100000

enum operand {
    OPERAND_REG, /* these two are the fields of the ModRM byte */
    OPERAND_RM,
    OPERAND_VVVV,
    OPERAND_ACCUMULATOR,
    OPERAND_IMMEDIATE,
    OPERAND_NEGATED, /* the immediate that is added */
    OPERAND_ZERO,
    OPERAND_STACK_TOP, /* of the x87 */
};

enum register_file {
    FILE_GENERAL,
    FILE_VECTOR,
    FILE_X87,
    FILE_NONE, /* the operands are behind rsi and rdi */
};

struct form {
    uint8_t kind, file, width, operands[2];
    bool is_arithmetic; /* it compares only if its flags are used, or its result is ORed */
};

/* Forms */

static uint8_t general_width(const struct instruction *instruction)
{
    if (!(instruction->opcode[0] & 1))
        return 1;
    return instruction->extensions & REX_W ? 8 : instruction->operand_prefix ? 2 : 4;
}

static unsigned reg_field(const struct instruction *instruction)
{
    return (instruction_modrm(instruction) >> 3 & 7u) | (instruction->extensions & REX_R ? 8 : 0);
}

static unsigned rm_field(const struct instruction *instruction)
{
    return (instruction_modrm(instruction) & 7u) | (instruction->extensions & REX_B ? 8 : 0);
}

static bool has_vex(const struct instruction *instruction)
{
    return (instruction->opcode[0] | 1) == 0xc5;
}

static bool has_one_register(const struct instruction *instruction)
{
    return instruction_modrm(instruction) >= 0xc0 &&
           rm_field(instruction) ==
               (has_vex(instruction) ? instruction->vvvv : reg_field(instruction));
}

/* As the opcodes number them. */
enum operation {
    ADD,
    OR,
    AND = 4,
    SUB,
    XOR,
    CMP,
    TEST,
    NO_OPERATION
};

static enum operation general_operation(const struct instruction *instruction, uint8_t operands[2])
{
    uint8_t opcode = instruction->opcode[0];
    unsigned digit = instruction->x86.modrm_at ? instruction_modrm(instruction) >> 3 & 7u : 0;

    operands[0] = instruction->x86.modrm_at ? OPERAND_RM : OPERAND_ACCUMULATOR;
    operands[1] = OPERAND_IMMEDIATE;
    if ((opcode < 0x40 && (opcode & 7) < 4) || (opcode | 1) == 0x85) {
        operands[0] = opcode & 2 ? OPERAND_REG : OPERAND_RM;
        operands[1] = opcode & 2 ? OPERAND_RM : OPERAND_REG;
    }
    if (opcode < 0x40 && (opcode & 7) < 6)
        return opcode >> 3;
    if (opcode >= 0x80 && opcode <= 0x83)
        return digit;
    return (opcode | 1) == 0x85 || (opcode | 1) == 0xa9 || ((opcode | 1) == 0xf7 && !digit)
               ? TEST
               : NO_OPERATION;
}

static bool general_form(const struct instruction *instruction, struct form *form)
{
    enum operation operation = general_operation(instruction, form->operands);
    bool is_constant = form->operands[1] == OPERAND_IMMEDIATE;

    form->width = general_width(instruction);
    form->is_arithmetic = operation < CMP;
    if (operation != NO_OPERATION && !is_constant && has_one_register(instruction)) {
        form->operands[1] = OPERAND_ZERO;
        return operation == TEST;
    }
    if (operation == ADD && is_constant)
        form->operands[1] = OPERAND_NEGATED;
    if (operation == AND || operation == TEST)
        form->kind = COMPARES_BITS;
    return operation == ADD ? is_constant : operation >= AND && operation <= TEST;
}

/* The opcode, with its map above it; 0 unless it is in map 1, 2 or 3. */
static unsigned mapped_opcode(const struct instruction *instruction)
{
    const uint8_t *at = instruction->opcode;
    if (has_vex(instruction))
        return at[0] == 0xc5 ? 0x100u | at[2] : (at[1] & 3u) << 8 | at[3];
    if (at[0] != TWO_BYTE)
        return 0;
    return at[1] == 0x38 ? 0x200u | at[2] : at[1] == 0x3a ? 0x300u | at[2] : 0x100u | at[1];
}

static bool vector_form(const struct instruction *instruction, struct form *form)
{
    bool is_vex = has_vex(instruction);
    uint8_t vex = is_vex ? instruction->opcode[instruction->opcode[0] == 0xc5 ? 1 : 2] : 0;
    bool has_66 = is_vex ? (vex & 3) == 1 : instruction->operand_prefix;

    *form = (struct form){COMPARES_BYTES,
                          FILE_VECTOR,
                          vex & 4 ? 32 : 16,
                          {is_vex ? OPERAND_VVVV : OPERAND_REG, OPERAND_RM},
                          false};
    switch (mapped_opcode(instruction)) {
    case 0x12e: /* UCOMISS and COMISS, and the same for doubles */
    case 0x12f:
        form->operands[0] = OPERAND_REG;
        form->kind = COMPARES_FLOATS;
        form->width = has_66 ? 8 : 4;
        return true;
    case 0x1c2: /* CMPSS and CMPSD */
        form->kind = COMPARES_FLOATS;
        form->width = (is_vex ? (vex & 3) == 2 : instruction->repeat_prefix) ? 4 : 8;
        return true;
    case 0x1ef: /* PXOR */
        form->is_arithmetic = true;
        return has_66 && !has_one_register(instruction);
    case 0x174: /* PCMPEQ of each width */
    case 0x175:
    case 0x176:
    case 0x229:
        return has_66 && !has_one_register(instruction);
    default:
        return false;
    }
}

/* A jump to another function, through the table of imports or a stub that uses it. */
static bool is_tail_call(const struct instruction *instruction)
{
    uint8_t stub[7];
    if (!instruction->x86.direct)
        return instruction_is_rip_relative(instruction);
    if (!guest_read(stub, instruction->x86.target, sizeof stub))
        return false;
    return (stub[0] == 0xff && stub[1] == 0x25) || (stub[0] == 0xf3 && stub[2] == 0x1e);
}

static bool find_form(const struct instruction *instruction, struct form *form)
{
    const uint8_t *opcode = instruction->opcode;

    *form = (struct form){.kind = COMPARES_ARGUMENTS, .file = FILE_NONE};
    if (instruction->x86.kind != PTEDGE_CLASS_OTHER)
        return instruction->x86.kind == PTEDGE_CLASS_CALL ||
               (instruction->x86.kind == PTEDGE_CLASS_JUMP && is_tail_call(instruction));
    if (instruction->segment || instruction->address_prefix)
        return false;
    if (opcode[0] == 0xa6) {
        form->kind = COMPARES_BYTES;
        return instruction->repeat_prefix;
    }
    if ((opcode[0] | 4) == 0xdf) { /* FUCOMI and FCOMI, with or without a pop */
        *form = (struct form){COMPARES_FLOATS, FILE_X87, 8, {OPERAND_STACK_TOP, OPERAND_RM}, false};
        return opcode[1] >= 0xe8 && opcode[1] < 0xf8;
    }
    *form = (struct form){0};
    return mapped_opcode(instruction) ? vector_form(instruction, form)
                                      : general_form(instruction, form);
}

/* What follows a comparison */

struct fetched {
    struct instruction instruction;
    uint8_t bytes[2 * PTEDGE_INSTRUCTION_MAX_SIZE];
};

static const struct instruction *fetch(struct fetched *fetched, uint64_t address)
{
    size_t size = sizeof fetched->bytes;
    size -= gate_copy(fetched->bytes, (const void *)address, size);
    return instruction_decode(&fetched->instruction, fetched->bytes, size, address) == PTEDGE_OK
               ? &fetched->instruction
               : NULL;
}

/* Of a conditional branch, move or set; else -1. */
static int condition_of(const struct instruction *instruction)
{
    const uint8_t *opcode = instruction->opcode;
    if (opcode[0] >> 4 == 7)
        return opcode[0] & 15;
    return opcode[0] == TWO_BYTE && (opcode[1] >> 4 == 4 || opcode[1] >> 5 == 4) ? opcode[1] & 15
                                                                                 : -1;
}

/* It says no for some that do, which only leaves a probe switched on. */
static bool keeps_flags(const struct instruction *instruction)
{
    unsigned opcode = instruction->opcode[0], mapped = mapped_opcode(instruction);
    if (mapped)
        return (mapped >= 0x110 && mapped < 0x12e) || (mapped >= 0x150 && mapped < 0x180) ||
               (mapped | 9) == 0x1bf || (mapped >= 0x1c2 && mapped < 0x200);
    return opcode >> 4 == 5 || opcode == 0x63 || (opcode >= 0x86 && opcode <= 0x99) ||
           opcode >> 4 == 0xb || (opcode | 1) == 0xc7 || (opcode | 4) == 0xdd;
}

static bool is_or(const struct instruction *instruction)
{
    uint8_t operands[2];
    unsigned mapped = mapped_opcode(instruction);
    return mapped ? mapped == 0x1eb || mapped == 0x217 /* POR, PTEST */
                  : general_operation(instruction, operands) == OR;
}

static void add_branch(struct probe *probe, uint64_t address, const struct instruction *branch)
{
    if (probe->branch_count < MOST_PROBE_BRANCHES)
        probe->branches[probe->branch_count++] = (struct probe_branch){
            (int32_t)(branch->address - address), (int32_t)(instruction_end(branch) - address),
            (int32_t)(branch->x86.target - address)};
}

/* Returns whether the comparison's flags are used, or a result is soon ORed with another. */
static bool find_uses(const struct instruction *comparison, bool sets_flags, struct probe *probe)
{
    const struct instruction *next;
    struct fetched fetched;
    uint64_t address = instruction_end(comparison);
    bool flags_live = sets_flags, is_used = false, is_stored = false;

    for (int i = 0; i < LOOK_AHEAD && (next = fetch(&fetched, address)); i++) {
        int condition = condition_of(next);
        bool branches = next->x86.kind != PTEDGE_CLASS_OTHER;
        address = instruction_end(next);
        if (condition >= 0 && flags_live) {
            is_used = true;
            is_stored |= !branches;
            probe->flags |= (condition | 1) != 5 && (condition | 1) != 11 ? PROBE_ORDERED : 0;
            probe->flags |= branches ? PROBE_DECIDES : 0;
        }
        if (condition >= 0 && branches && (flags_live || !probe->branch_count)) {
            add_branch(probe, comparison->address, next);
        } else if (branches) {
            if (next->x86.kind == PTEDGE_CLASS_JUMP && !next->x86.direct &&
                !instruction_is_rip_relative(next) && probe->flags & PROBE_ORDERED)
                probe->flags |= PROBE_SWITCH;
            break;
        }
        is_used |= !probe->branch_count && is_or(next);
        flags_live &= condition >= 0 || keeps_flags(next);
    }
    if (is_stored)
        probe->flags &= (uint8_t)~PROBE_DECIDES;
    return is_used;
}

bool comparison_describe(const struct instruction *instruction, struct probe *probe)
{
    struct form form;
    if (!find_form(instruction, &form))
        return false;
    *probe = (struct probe){.kind = form.kind};
    if (form.operands[1] >= OPERAND_IMMEDIATE ||
        (form.file == FILE_VECTOR && instruction_is_rip_relative(instruction)))
        probe->flags = PROBE_CONSTANT;
    if (instruction->x86.kind == PTEDGE_CLASS_JUMP)
        return true;
    bool sets_flags = form.kind < COMPARES_BYTES && mapped_opcode(instruction) != 0x1c2;
    return find_uses(instruction, sets_flags, probe) || !form.is_arithmetic;
}

/* Operands */

static uint64_t signed_at(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return size ? (uint64_t)((int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size)) : 0;
}

static uint64_t memory_address(const struct instruction *instruction, const uint64_t *registers)
{
    const uint8_t *at = instruction->bytes + instruction->x86.modrm_at + 1;
    unsigned mode = instruction_modrm(instruction) >> 6, base = rm_field(instruction);
    uint64_t address = 0;

    if (instruction_is_rip_relative(instruction))
        return instruction_end(instruction) + signed_at(at, 4);
    if ((base & 7) == RSP) {
        unsigned sib = *at++, index = (sib >> 3 & 7) | (instruction->extensions & REX_X ? 8 : 0);
        address = index == RSP ? 0 : registers[index] << (sib >> 6);
        base = (base & 8) | (sib & 7);
        if (!mode && (base & 7) == RBP)
            return address + signed_at(at, 4);
    }
    return address + registers[base] + signed_at(at, mode == 2 ? 4 : mode);
}

static uint64_t immediate(const struct instruction *instruction, unsigned width)
{
    size_t size = instruction->opcode[0] == 0x83 ? 1 : MIN(width, 4);
    return signed_at(instruction->bytes + instruction->x86.size - size, size);
}

static uint64_t general_register(const struct instruction *instruction, const struct guest *guest,
                                 unsigned number, unsigned width)
{
    const uint8_t *opcode = instruction->opcode;
    bool has_rex = opcode != instruction->bytes && (opcode[-1] & 0xf0) == REX;
    return width == 1 && !has_rex && number >= 4 ? guest->registers[number - 4] >> 8
                                                 : guest->registers[number];
}

/* As a double, cut off. */
static uint64_t x87_register(const uint8_t *bytes)
{
    uint64_t fraction = signed_at(bytes, 8), top = signed_at(bytes + 8, 2);
    uint64_t exponent = (top & 0x7fff) - 16383 + 1023;
    return top >> 63 << 63 | (exponent < 0x7ff ? exponent << 52 | fraction << 1 >> 12 : 0);
}

static void read_vector_register(const struct form *form, unsigned number, uint8_t *to)
{
    _Alignas(64) uint8_t state[LARGEST_VECTOR_STATE + 64];
    vector_state_save(state);
    if (form->file == FILE_X87) {
        uint64_t value = x87_register(state + X87_AT + (size_t)16 * (number & 7));
        memcpy(to, &value, sizeof value);
        return;
    }
    memcpy(to, state + XMM_AT + (size_t)16 * number, 16);
    memset(to + 16, 0, 16);
    if (state[FEATURES_AT] & 4)
        memcpy(to + 16, state + UPPER_YMM_AT + (size_t)16 * number, 16);
}

static bool read_operand(const struct instruction *instruction, const struct form *form,
                         const struct guest *guest, enum operand operand, uint8_t *to)
{
    uint64_t value = 0;
    if (operand == OPERAND_RM && instruction_modrm(instruction) < 0xc0)
        return guest_read(to, memory_address(instruction, guest->registers), form->width);
    unsigned number = operand == OPERAND_REG    ? reg_field(instruction)
                      : operand == OPERAND_RM   ? rm_field(instruction)
                      : operand == OPERAND_VVVV ? instruction->vvvv
                                                : 0;
    if (form->file != FILE_GENERAL) {
        read_vector_register(form, number, to);
        return true;
    }
    if (operand < OPERAND_IMMEDIATE)
        value = general_register(instruction, guest, number, form->width);
    else if (operand != OPERAND_ZERO)
        value = immediate(instruction, form->width);
    value = operand == OPERAND_NEGATED ? -value : value;
    __builtin_memcpy(to, &value, sizeof value);
    return true;
}

static bool may_be_pointer(uint64_t value)
{
    return value >= LOWEST_POINTER && !(value >> 47);
}

static uint8_t read_behind(uint8_t *to, uint64_t pointer, size_t size)
{
    return may_be_pointer(pointer) ? (uint8_t)(size - gate_copy(to, (const void *)pointer, size))
                                   : 0;
}

/* An argument that points to a pointer and a length, as to a std::string, stands for those bytes.
 */
static uint8_t read_argument(uint8_t *to, uint64_t pointer)
{
    uint64_t object[2];
    uint8_t size = read_behind(to, pointer, LARGEST_OPERAND), end;
    __builtin_memcpy(object, to, sizeof object);
    if (size >= sizeof object && object[1] && object[1] < LONGEST_STRING_OBJECT &&
        read_behind(&end, object[0] + object[1], 1) && !end)
        return read_behind(to, object[0], MIN(object[1] + 1, LARGEST_OPERAND));
    return size;
}

/* They are as memcmp's, or as memmem's, or as those of Go's memequal. */
static bool read_arguments(const uint64_t *registers, struct reading *reading)
{
    static const uint8_t layouts[][3] = {{RDI, RSI, RDX}, {RDI, RDX, RCX}, {RAX, RBX, RCX}};
    for (size_t i = 0; i < COUNT(layouts); i++) {
        uint64_t first = registers[layouts[i][0]], second = registers[layouts[i][1]];
        uint64_t length = registers[layouts[i][2]];
        if (first == second || !may_be_pointer(first) || !may_be_pointer(second))
            continue;
        reading->length = length <= LARGEST_OPERAND ? (uint8_t)length : 0;
        reading->sizes[0] = read_argument(reading->operands[0], first);
        reading->sizes[1] = read_argument(reading->operands[1], second);
        return true;
    }
    return false;
}

bool comparison_read(const struct guest *guest, struct reading *reading)
{
    const uint64_t *registers = guest->registers;
    struct fetched fetched;
    struct form form;
    const struct instruction *instruction = fetch(&fetched, guest->ip);

    if (!instruction || !find_form(instruction, &form))
        return false;
    reading->length = 0;
    if (form.kind == COMPARES_ARGUMENTS)
        return read_arguments(registers, reading) && reading->sizes[0] && reading->sizes[1];
    for (size_t i = 0; i < 2; i++) {
        uint8_t *to = reading->operands[i];
        if (form.file == FILE_NONE)
            reading->sizes[i] =
                read_behind(to, registers[i ? RDI : RSI], MIN(registers[RCX], LARGEST_OPERAND));
        else
            reading->sizes[i] =
                read_operand(instruction, &form, guest, form.operands[i], to) ? form.width : 0;
    }
    return reading->sizes[0] && reading->sizes[0] == reading->sizes[1];
}
