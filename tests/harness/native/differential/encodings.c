/* Instructions as bytes, so that no list of mnemonics limits which are tried. */
#include "writer.h"

#include <stdio.h>

#define ANY_REGISTER (-1)

enum form {
    LEGACY,
    VEX,
    EVEX,
};

/* Maps 1, 2 and 3 are those after 0F, 0F 38 and 0F 3A. */
struct opcodes {
    unsigned map, first, last;
    int extension; /* what ModRM's reg field must be; 8 for any of a group */
};

struct fields {
    unsigned opcode, map, prefix; /* the prefix as VEX numbers it */
    unsigned reg, vvvv;
    bool in_memory;
    struct operand operand; /* or its base alone, as a register */
};

/* Left out is whatever moves the stack pointer, reaches memory by other ways than its operand, or
 * tells of the time, the CPU or the x87 unit's last instruction. */
static const struct opcodes legacy_opcodes[] = {
    {0, 0x00, 0x03, -1}, {0, 0x10, 0x13, -1}, {0, 0x28, 0x2b, -1}, {0, 0x38, 0x3b, -1},
    {0, 0x63, 0x63, -1}, {0, 0x69, 0x69, -1}, {0, 0x6b, 0x6b, -1}, {0, 0x80, 0x83, 8},
    {0, 0x84, 0x8b, -1}, {0, 0x8c, 0x8c, 8},  {0, 0x8d, 0x8d, -1}, {0, 0xc0, 0xc1, 8},
    {0, 0xc6, 0xc7, 0},  {0, 0xd0, 0xd3, 8},  {0, 0xd8, 0xd8, 8},  {0, 0xda, 0xdc, 8},
    {0, 0xde, 0xdf, 8},  {0, 0xf6, 0xf7, 8},  {0, 0xfe, 0xff, 1},  {1, 0x0d, 0x0d, 8},
    {1, 0x10, 0x1f, -1}, {1, 0x28, 0x2f, -1}, {1, 0x40, 0x4f, -1}, {1, 0x50, 0x76, -1},
    {1, 0x78, 0x79, -1}, {1, 0x7c, 0x7f, -1}, {1, 0x90, 0x9f, 8},  {1, 0xa4, 0xa5, -1},
    {1, 0xac, 0xad, -1}, {1, 0xaf, 0xb1, -1}, {1, 0xb6, 0xb9, -1}, {1, 0xba, 0xba, 8},
    {1, 0xbc, 0xc6, -1}, {1, 0xc7, 0xc7, 1},  {1, 0xd0, 0xf6, -1}, {1, 0xf8, 0xff, -1},
    {2, 0x00, 0x41, -1}, {2, 0xc8, 0xdf, -1}, {2, 0xf0, 0xf6, -1}, {3, 0x08, 0x22, -1},
    {3, 0x40, 0x44, -1}, {3, 0x60, 0x63, -1},
};

static const struct opcodes vector_opcodes[] = {
    {1, 0x10, 0x17, -1}, {1, 0x28, 0x2f, -1}, {1, 0x41, 0x76, -1}, {1, 0x78, 0x7f, -1},
    {1, 0x90, 0x99, -1}, {1, 0xc2, 0xc6, -1}, {1, 0xd0, 0xf6, -1}, {2, 0x00, 0x47, -1},
    {2, 0x58, 0x8f, -1}, {2, 0x96, 0x9f, -1}, {2, 0xe0, 0xef, -1}, {2, 0xf2, 0xf7, -1},
    {2, 0xf2, 0xf7, -1}, {3, 0x00, 0x22, -1}, {3, 0x38, 0x4c, -1}, {3, 0x60, 0x63, -1},
    {3, 0xf0, 0xf0, -1},
};

static unsigned low_bits(int number)
{
    return (unsigned)number & 7;
}

static unsigned high_bit(int number)
{
    return number >= 8 && number != RIP;
}

/* REX's R, X and B. */
static unsigned extension_bits(const struct fields *fields)
{
    return fields->reg / 8 * 4 + high_bit(fields->operand.index) * 2 +
           high_bit(fields->operand.base);
}

static void write_legacy_prefixes(struct dice *dice, const struct fields *fields)
{
    static const char *const prefixes[] = {"", "0x66, ", "0xf3, ", "0xf2, "};
    static const char *const escapes[] = {"", "0x0f, ", "0x0f, 0x38, ", "0x0f, 0x3a, "};
    unsigned rex = extension_bits(fields) + 8 * dice_below(dice, 2);
    /* A REX prefix counts only as the last, so this one names no register. */
    if (dice_one_in(dice, 8))
        printf("0x4f, 0x2e, ");
    fputs(prefixes[fields->prefix], stdout);
    if (rex || dice_one_in(dice, 4))
        printf("%#x, ", 0x40 + rex);
    fputs(escapes[fields->map], stdout);
}

static void write_vector_prefix(struct dice *dice, const struct fields *fields, enum form form)
{
    unsigned inverted = (~extension_bits(fields) & 7) << 5, wide = dice_below(dice, 2) << 7;
    unsigned last = (~fields->vvvv & 15) << 3 | fields->prefix, longer = dice_below(dice, 2);
    if (form == EVEX)
        printf("0x62, %#x, %#x, %#x, ", inverted | 0x10 | fields->map, wide | last | 4,
               longer << 6 | 8);
    else if (fields->map == 1 && extension_bits(fields) % 4 == 0 && !wide)
        printf("0xc5, %#x, ", (inverted & 0x80) | last | longer << 2);
    else
        printf("0xc4, %#x, %#x, ", inverted | fields->map, wide | last | longer << 2);
}

static void write_modrm(const struct fields *fields, enum form form)
{
    struct operand operand = fields->operand;
    unsigned reg = fields->reg % 8 << 3;
    if (!fields->in_memory) {
        printf("%#x\n", 0xc0 | reg | low_bits(operand.base));
        return;
    }
    if (operand.base == RIP) {
        printf("%#x; .long start + (%d) - . - 4\n", reg | 5, operand.displacement);
        return;
    }
    /* EVEX would scale a single byte. */
    bool has_base = operand.base != NO_REGISTER;
    bool one_byte =
        has_base && form != EVEX && operand.displacement == (int8_t)operand.displacement;
    bool none = one_byte && !operand.displacement && low_bits(operand.base) != 5;
    unsigned mod = none || !has_base ? 0 : one_byte ? 0x40 : 0x80;
    if (operand.index == NO_REGISTER && low_bits(operand.base) != RSP)
        printf("%#x", mod | reg | low_bits(operand.base));
    else
        printf("%#x, %#x", mod | reg | RSP,
               operand.scale_shift << 6 |
                   (operand.index == NO_REGISTER ? RSP : low_bits(operand.index)) << 3 |
                   (has_base ? low_bits(operand.base) : 5));
    if (!none)
        printf("; .%s %d", one_byte ? "byte" : "long", operand.displacement);
    putchar('\n');
}

static unsigned pick_reg_field(struct writer *writer, int extension)
{
    if (extension == ANY_REGISTER)
        return (unsigned)pick_register(writer);
    /* The CPU ignores REX.R here, so that 3 looks like R11 and is not. */
    unsigned ignored = 8 * dice_below(&writer->dice, 2);
    return ignored + (extension == 8 ? dice_below(&writer->dice, 8) : (unsigned)extension);
}

void write_raw_instruction(struct writer *writer)
{
    static const enum form forms[] = {LEGACY, LEGACY, LEGACY, LEGACY, VEX, VEX, VEX, EVEX};
    static const unsigned prefixes[] = {0, 0, 1, 1, 1, 2, 3};
    struct dice *dice = &writer->dice;
    enum form form = DICE_PICK(dice, forms);
    struct opcodes opcodes =
        form == LEGACY ? DICE_PICK(dice, legacy_opcodes) : DICE_PICK(dice, vector_opcodes);
    struct fields fields = {.map = opcodes.map};
    fields.opcode = opcodes.first + dice_below(dice, opcodes.last - opcodes.first + 1);
    fields.prefix = DICE_PICK(dice, prefixes);
    fields.reg = pick_reg_field(writer, opcodes.extension);
    fields.vvvv = dice_one_in(dice, 2) ? 0 : (unsigned)pick_register(writer);
    fields.in_memory = dice_one_in(dice, 2);
    fields.operand = fields.in_memory
                         ? prepare_operand(writer)
                         : (struct operand){.base = pick_register(writer), .index = NO_REGISTER};

    printf(".byte ");
    if (form == LEGACY)
        write_legacy_prefixes(dice, &fields);
    else
        write_vector_prefix(dice, &fields, form);
    printf("%#x, ", fields.opcode);
    write_modrm(&fields, form);
    /* An immediate takes as many of these as it needs. */
    puts("nop; nop; nop; nop");
}
