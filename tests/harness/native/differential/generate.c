/* usage: generate_cases SEED COUNT
 * Prints cases of random code, for frame.S. A case is a list of items; after a fault, it goes on
 * with the next item. Every second case has no faults, so that timers interrupt it all over. */
#include "layout.h"
#include "writer.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define ITEMS_IN_CASE 60
#define MAX_NESTING 2

/* NOLINTBEGIN(misc-no-recursion): items nest up to MAX_NESTING. */
static void write_items(struct writer *writer, unsigned count);

/* Each goes to the label `to`, which the caller defines. */
static void write_jump(struct writer *writer)
{
    static const char *const patterns[] = {
        "j@c to",
        "j@c to",
        "test @b, @b; j@c to",
        "cmp @q, @q; {disp32} j@c to",
        "bt @i, @q; ds jc to",
        "jmp to",
        "lea to(%rip), @p; jmp *@p",
        "lea to(%rip), %r11; mov %r11, AT(POINTER); lea AT(POINTER), @p; notrack jmp *(@p)",
        "lea to(%rip), @p; mov @p, AT(POINTER); jmp *AT(POINTER)",
        "lea to(%rip), @p; mov @p, -8(%rsp); jmp *-8(%rsp)",
        ("lea to(%rip), @p; mov @p, AT(POINTER); lea AT(POINTER - 8), %r10; mov $1, %r11d;"
         "jmp *(%r10, %r11, 8)"),
        "lea to(%rip), %rcx; lea 7f(%rip), %r11; cmov@c %rcx, %r11; jmp *%r11; 7:",
        "lea to(%rip), @p; push @p; ret",
        "call 7f; ud2; 7: lea to(%rip), @p; xchg @p, (%rsp); ret",
        "and $1, %ecx; jrcxz 7f; jmp to; 7:",
        "shl $32, %rcx; jecxz 7f; jmp to; 7:",
        "and $3, %ecx; loop 7f; jmp to; 7:",
    };
    write_pattern(writer, DICE_PICK(&writer->dice, patterns));
}

static void write_call(struct writer *writer)
{
    static const char *const calls[] = {
        "call to",
        ".byte 0xf2; call to",
        "lea to(%rip), @p; call *@p",
        "lea to(%rip), @p; mov @p, AT(POINTER); call *AT(POINTER)",
        "lea to(%rip), %rcx; mov %rcx, AT(POINTER); lea AT(POINTER), @p; call *(@p)",
        "lea to(%rip), @p; mov @p, -8(%rsp); call *-8(%rsp)",
        "lea to(%rip), @p; push @p; call *(%rsp); pop @q",
        "lea to(%rip), @p; push @p; mov $-1, %r11; call *8(%rsp, %r11, 8); pop @q",
    };
    unsigned function = writer->labels++, pushed = 8 * dice_below(&writer->dice, 3);
    printf("jmp .L%u_end\n.L%u:\n", function, function);
    writer->calls++;
    write_items(writer, dice_below(&writer->dice, 6));
    writer->calls--;
    if (pushed)
        printf("ret $%u\n", pushed);
    else
        puts(dice_one_in(&writer->dice, 4) ? "rep ret" : "ret");

    printf(".L%u_end:\n#undef to\n#define to .L%u\n", function, function);
    for (unsigned count = 1 + dice_below(&writer->dice, 2); count; count--) {
        if (pushed)
            printf("lea -%u(%%rsp), %%rsp; call to\n", pushed);
        else
            write_pattern(writer, DICE_PICK(&writer->dice, calls));
    }
}

static void write_loop(struct writer *writer)
{
    unsigned top = writer->labels++;
    int counter = COUNTERS + 8 * (int)writer->loops++;
    printf("movl $%u, AT(%d)\n.L%u:\n", dice_below(&writer->dice, 4), counter, top);
    write_items(writer, 1 + dice_below(&writer->dice, 8));
    printf("decl AT(%d); jns .L%u\n", counter, top);
    writer->loops--;
}

static void write_oddity(struct writer *writer)
{
    static const char *const patterns[] = {
        "mov $5, %ecx; 7: add @q, %r11; loop 7b",
        "mov $5, %ecx; 7: shr %r11; loopne 7b",
        "movabs $0x100000003, %rcx; 7: addr32 loop 7b",
        "j@c 7f; 7: j@c 7f; 7:",
        /* Branches into the middle of an instruction. */
        ".byte 0xeb, 0xff, 0xc0",
        "j@c 7f; lock; 7: incq @r",
        "j@c 7f; .byte 0x41; 7: inc %ebx",
        /* A long block, and a long row of branches. */
        ".rept 150; lea 1(%r11), %r11\n.endr",
        ".rept 70; jrcxz 7f; 7:\n.endr",
    };
    write_pattern(writer, DICE_PICK(&writer->dice, patterns));
}

static void write_across_pages(struct writer *writer)
{
    printf("jmp 7f; .balign PAGE, 0xcc; .skip PAGE - %u, 0xcc; 7:\n",
           1 + dice_below(&writer->dice, 12));
}

/* Two targets with the same low 16 bits, as a table of translations would file them. */
static void write_colliding_targets(struct writer *writer)
{
    write_pattern(writer, "lea 6f(%rip), @p; call *@p; lea 7f(%rip), @p; call *@p; jmp 9f;"
                          "6: inc %r11; ret; .skip 65536 - (. - 6b), 0xcc; 7: not %r11; ret; 9:");
}

static void write_fault(struct writer *writer)
{
    static const char *const patterns[] = {
        "int3",
        ".byte 0xcd, 3",
        "int $0x21",
        "ud2",
        "hlt",
        ".byte 0x06",
        ".fill 15, 1, 0x2e; nop",
        "mov $0, @p; div @p",
        "idivq @m",
        "movaps 1 + @r, @x",
        "movabs $1 << 63, @p; add @q, (@p)",
        "mov @q, AT(GUARD - 4)",
        "lea @r, %rsi; lea AT(GUARD - 20), %rdi; mov $50, %ecx; rep movsb",
        "lea AT(GUARD - 24), %rdi; mov $9, %ecx; rep stosq",
    };
    write_pattern(writer, DICE_PICK(&writer->dice, patterns));
}

/* A branch to where no code is, or one that cannot read its target. */
static void write_wild_branch(struct writer *writer)
{
    static const char *const targets[] = {
        "mov $0, %r11d",         "mov $-4096, %r11",
        "movabs $1 << 63, %r11", "movabs $0x100000000000000, %r11",
        "lea AT(GUARD), %r11",   "lea AT(DATA), %r11",
        "lea end(%rip), %r11",   "lea cut_short(%rip), %r11",
    };
    static const char *const branches[] = {
        "jmp *%r11",
        "call *%r11",
        "mov %r11, @p; jmp *@p",
        "mov %r11, @p; call *@p",
        "push %r11; ret",
        "push %r11; push %r11; ret $8",
        "jmp *%rsp",
        "call *%rsp",
        "jmp *AT(GUARD)",
        "lea AT(GUARD), @p; call *(@p)",
        "jmp end",
        "j@c end",
        "call end",
        "j@c cut_short",
    };
    puts("movl $9f - start, AT(RESUME_AT)");
    puts(DICE_PICK(&writer->dice, targets));
    write_pattern(writer, DICE_PICK(&writer->dice, branches));
    /* CPUs differ in whether a call that faults has stored its return address. */
    puts("9: movl $0, AT(RESUME_AT); movq $0, -8(%rsp)");
}

static void write_item(struct writer *writer, unsigned later_label)
{
    unsigned kind = dice_below(&writer->dice, 100);
    bool may_nest = writer->loops + writer->calls < MAX_NESTING;
    if (kind < 14) {
        printf("#undef to\n#define to .L%u\n", later_label);
        write_jump(writer);
    } else if (kind < 20 && may_nest) {
        write_call(writer);
    } else if (kind < 23 && may_nest) {
        write_loop(writer);
    } else if (kind < 26) {
        write_oddity(writer);
    } else if (kind < 30 && writer->may_fault) {
        write_fault(writer);
    } else if (kind < 33 && writer->may_fault && !writer->calls) {
        write_wild_branch(writer);
    } else if (kind < 75 && writer->may_fault) {
        write_raw_instruction(writer);
    } else {
        write_plain_instruction(writer);
    }
}

static void write_items(struct writer *writer, unsigned count)
{
    unsigned first = writer->labels;
    writer->labels += count + 1;
    for (unsigned i = 0; i <= count; i++) {
        printf(".L%u: listed 2\n", first + i);
        if (dice_one_in(&writer->dice, 100))
            write_across_pages(writer);
        if (dice_one_in(&writer->dice, 1000))
            write_colliding_targets(writer);
        if (i < count)
            write_item(writer, first + i + 1 + dice_below(&writer->dice, count - i < 3 ? 1 : 3));
    }
}
/* NOLINTEND(misc-no-recursion) */

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: generate_cases SEED COUNT");
    struct writer writer = {.dice.state = strtoull(argv[1], NULL, 10)};
    unsigned long count = strtoul(argv[2], NULL, 10);
    puts("#include \"frame.S\"");
    for (unsigned long number = 0; number < count; number++) {
        writer.may_fault = number % 2;
        printf("\n/* case %lu */\nlisted 1\n", number);
        write_items(&writer, ITEMS_IN_CASE);
        puts("jmp leave");
    }
    return fclose(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
