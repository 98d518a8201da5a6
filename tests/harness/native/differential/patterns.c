/* Registers, operands, and the instructions that the assembler encodes. */
#include "layout.h"
#include "writer.h"

#include <stdio.h>
#include <string.h>

int pick_register(struct writer *writer)
{
    static const int favoured[] = {R11, R11, R11, 10, 1, 0, 3};
    if (dice_one_in(&writer->dice, 2))
        return DICE_PICK(&writer->dice, favoured);
    int number = (int)dice_below(&writer->dice, 15);
    return number < RSP ? number : number + 1;
}

const char *register_name(int number, unsigned bits)
{
    static const char *const names[][4] = {
        {"%al", "%ax", "%eax", "%rax"},      {"%cl", "%cx", "%ecx", "%rcx"},
        {"%dl", "%dx", "%edx", "%rdx"},      {"%bl", "%bx", "%ebx", "%rbx"},
        {"%spl", "%sp", "%esp", "%rsp"},     {"%bpl", "%bp", "%ebp", "%rbp"},
        {"%sil", "%si", "%esi", "%rsi"},     {"%dil", "%di", "%edi", "%rdi"},
        {"%r8b", "%r8w", "%r8d", "%r8"},     {"%r9b", "%r9w", "%r9d", "%r9"},
        {"%r10b", "%r10w", "%r10d", "%r10"}, {"%r11b", "%r11w", "%r11d", "%r11"},
        {"%r12b", "%r12w", "%r12d", "%r12"}, {"%r13b", "%r13w", "%r13d", "%r13"},
        {"%r14b", "%r14w", "%r14d", "%r14"}, {"%r15b", "%r15w", "%r15d", "%r15"},
    };
    return names[number][__builtin_ctz(bits / 8)];
}

/* Aligned for any vector, with room on both sides for a scaled displacement. */
static int pick_data(struct writer *writer)
{
    return DATA + PAGE / 2 + 32 * (int)dice_below(&writer->dice, 8);
}

struct operand prepare_operand(struct writer *writer)
{
    static const int displacements[] = {0, 0, 1, -2, 0x1234, -0x7fff0000};
    struct dice *dice = &writer->dice;
    int target = writer->may_fault && dice_one_in(dice, 12) ? GUARD : pick_data(writer);
    struct operand operand = {pick_register(writer), pick_register(writer), 0,
                              DICE_PICK(dice, displacements)};
    unsigned form = dice_below(dice, 8);

    /* Inside a call, signals may have overwritten the red zone. */
    if (form == 0 && !writer->calls)
        return (struct operand){RSP, NO_REGISTER, 0, 32 * (int)dice_below(dice, 6) - RED_ZONE};
    if (form <= 3)
        return (struct operand){RIP, NO_REGISTER, 0, target};
    if (form == 4 || operand.index == operand.base) {
        operand.index = NO_REGISTER;
    } else if (form == 5) {
        operand.base = NO_REGISTER;
    } else {
        int count = (int)dice_below(dice, 9) - 4;
        operand.scale_shift = dice_below(dice, 4);
        printf("mov $%d, %s\n", count, register_name(operand.index, 64));
        target -= count * (1 << operand.scale_shift);
    }
    printf("lea AT(%d), %s\n", target - operand.displacement,
           register_name(operand.base == NO_REGISTER ? operand.index : operand.base, 64));
    return operand;
}

static void write_operand(struct operand operand)
{
    if (operand.base == RIP) {
        printf("AT(%d)", operand.displacement);
        return;
    }
    printf("%d(%s", operand.displacement,
           operand.base == NO_REGISTER ? "" : register_name(operand.base, 64));
    if (operand.index != NO_REGISTER)
        printf(", %s, %u", register_name(operand.index, 64), 1u << operand.scale_shift);
    putchar(')');
}

static void write_placeholder(struct writer *writer, char letter)
{
    static const char *const conditions[] = {"o", "no", "b", "ae", "e", "ne", "be", "a",
                                             "s", "ns", "p", "np", "l", "ge", "le", "g"};
    static const char widths[] = "bwdq";
    const char *width = strchr(widths, letter);
    if (width)
        fputs(register_name(pick_register(writer), 8u << (width - widths)), stdout);
    else if (letter == 'x' || letter == 'y')
        printf("%%%cmm%d", letter, pick_register(writer));
    else if (letter == 'r')
        printf("AT(%d)", pick_data(writer));
    else if (letter == 'i')
        printf("$%u", dice_below(&writer->dice, 128));
    else
        fputs(DICE_PICK(&writer->dice, conditions), stdout);
}

void write_pattern(struct writer *writer, const char *pattern)
{
    struct operand memory = strstr(pattern, "@m") ? prepare_operand(writer) : (struct operand){0};
    int same = pick_register(writer);
    for (const char *next = pattern; *next; next++) {
        if (*next != '@')
            putchar(*next);
        else if (*++next == 'm')
            write_operand(memory);
        else if (*next == 'p')
            fputs(register_name(same, 64), stdout);
        else
            write_placeholder(writer, *next);
    }
    putchar('\n');
}

void write_plain_instruction(struct writer *writer)
{
    /* clang-format off */
    static const char *const patterns[] = {
        "add @q, @q", "adc @d, @m", "sbb @m, @w", "xor @b, @b", "cmp @q, @m", "test @d, @d",
        "mov @q, @m", "mov @m, @q", "mov @b, @m", "movq @i, @m", "movw @i, @m", "cmpb @i, @m",
        "addl $0x12345678, @m", "imul $1000, @m, @q", "lea @m, @q", "lea @m, @d", "lea @r, @w",
        "lea 5(@q, @q, 4), @q", "lea start(%eip), @q", "lea 8(%rsp, @q), @q", "mov %rsp, @q",
        "movzbl @m, @d", "movsbq @b, @q", "movslq @m, @q", "cmov@c @m, @q", "set@c @b", "set@c @m",
        "mulq @m", "mul @q", "negq @m", "neg @q", "sbbl @i, @m", "rcr %cl, @q", "shlq %cl, @m",
        "shld @i, @q, @m", "bts @q, @q", "btcq @i, @m", "popcnt @m, @q", "crc32q @m, @q",
        "lock xadd @q, @m", "lock cmpxchg @q, @m", "lock cmpxchg16b @r", "xchg @q, @m",
        "cmc", "lahf", "sahf", "cqo", "nopw @m", "prefetcht0 @m", "endbr64", "pause",
        /* The register is in the opcode. */
        "xchg %rax, @q", "xchg %eax, @d", "bswap @q", "bswap @d", "mov @i, @b", "mov @i, @w",
        "mov @i, @d", "movabs $0x1122334455667788, @q", "push @q; pop @q", "push @w; pop @w",
        /* These cannot have a REX prefix. */
        "add %ah, @r", "xchg %bh, @r", "mov @r, %ch", "movzbl %bh, %ecx",
        "pushq @m; pop @q", "push @q; popq @r", "push %rsp; pop %rsp", "push @i; pop @q",
        "pushf; andq $0x8d5, (%rsp); pop @q", "push @q; andq $0x8d5, (%rsp); popf",
        "enter $16, $0; leave", "call 8f; 8: pop @q",
        "andn @m, @q, @q", "andn @d, @d, @d", "mulx @m, @q, @q", "mulx @q, @q, @q", "blsr @q, @q",
        "blsi @m, @d", "shlx @q, @m, @q", "bextr @d, @d, @d", "pdep @q, @q, @q", "rorx @i, @m, @q",
        "movq @q, @x", "movd @x, @d", "pinsrq @i, @q, @x", "pextrb @i, @x, @d", "pmovmskb @x, @d",
        "paddq @m, @x", "movaps @x, @m", "cvtsi2sd @q, @x", "cvttsd2si @m, @q", "ucomisd @m, @x",
        "pcmpistri @i, @m, @x", "pcmpestri @i, @m, @x", "pshufb @m, @x", "pblendvb @m, @x",
        "vpxor @m, @y, @y", "vmovdqu @y, @m", "vpinsrd @i, @d, @x, @x", "vpmovmskb @y, @d",
        "vcvtsi2ss @q, @x, @x", "vpblendvb @y, @m, @y, @y", "vpermq @i, @m, @y", "vzeroupper",
        "lea @r, @p; vpxor %ymm11, %ymm11, %ymm11; vpgatherdd %ymm3, (@p, %ymm11, 4), %ymm10",
        "lea @r, %rdi; maskmovdqu @x, @x", "lea @r, %rbx; xlat", "fildl @m; fistpl @r",
        "lea @r, %rsi; lea @r, %rdi; mov $9, %ecx; rep movsq",
        "lea @r, %rsi; lea @r, %rdi; mov $9, %ecx; repne cmpsb",
        "lea @r, %rdi; mov $5, %ecx; std; rep stosw; cld",
        /* sched_yield, and one that does not exist. R11 gets the flags, with the trap flag. */
        "mov $24, %eax; syscall; movzbl %r11b, %r11d", "mov $999, %eax; syscall; movzbl %r11b, %r11d",
    };
    /* clang-format on */
    write_pattern(writer, DICE_PICK(&writer->dice, patterns));
}
