#include "binary/constants/comparisons.h"

#include "binary/constants/values.h"

#include <string.h>

/* How far before a branch its operands are looked for, in bytes. */
#define LOOK_BACK 96

/* The step from the constant to the nearest value that takes, or does not take, a branch. */
static const struct condition {
    unsigned instruction;
    int8_t taken, not_taken;
} orderings[] = {
    {X86_INS_JA, 1, 0},  {X86_INS_JG, 1, 0},  {X86_INS_JAE, 0, -1}, {X86_INS_JGE, 0, -1},
    {X86_INS_JB, -1, 0}, {X86_INS_JL, -1, 0}, {X86_INS_JBE, 0, 1},  {X86_INS_JLE, 0, 1},
};

static const struct condition *find_ordering(unsigned instruction)
{
    for (size_t i = 0; i < sizeof orderings / sizeof *orderings; i++)
        if (orderings[i].instruction == instruction)
            return &orderings[i];
    return NULL;
}

static struct token stepped(const struct known_value *verdict, int64_t step)
{
    struct token token = verdict->token;
    uint64_t number = 0;

    memcpy(&number, token.bytes, token.size);
    number += (uint64_t)(verdict->token_first ? -step : step);
    memcpy(token.bytes, &number, token.size);
    return token;
}

static bool read_branch(const struct known_value *flags, const cs_insn *branch,
                        struct branch_comparison *comparison)
{
    const struct condition *ordering = find_ordering(branch->id);

    if (flags->kind != VALUE_VERDICT || !flags->token.size ||
        (!ordering && branch->id != X86_INS_JE && branch->id != X86_INS_JNE))
        return false;
    *comparison = (struct branch_comparison){
        .branch = branch->address,
        .ordered = ordering != NULL,
        .taken.destination = (uint64_t)branch->detail->x86.operands[0].imm,
        .not_taken.destination = branch->address + branch->size,
    };
    if (flags->token.kind != TOKEN_NUMBER) {
        /* A match gives zero from memcmp, but not from strstr. */
        comparison->taken.token = comparison->not_taken.token = flags->token;
    } else if (ordering) {
        comparison->taken.token = stepped(flags, ordering->taken);
        comparison->not_taken.token = stepped(flags, ordering->not_taken);
    } else {
        (branch->id == X86_INS_JE ? &comparison->taken : &comparison->not_taken)->token =
            flags->token;
    }
    return true;
}

/* 0 if there is no instruction at `address`. */
static unsigned instruction_size(const struct binary *binary, uint64_t address)
{
    struct binary_range code = binary_at(binary, address);
    struct x86_instruction instruction;

    if (!code.executable ||
        x86_decode(code.bytes, code.size, address, binary->mode, &instruction) != PTEDGE_OK)
        return 0;
    return instruction.size;
}

static void scan(struct values *values, uint64_t address, uint64_t end, comparison_visitor *visit,
                 void *context)
{
    while (address < end) {
        struct binary_range code = binary_at(values->binary, address);
        struct branch_comparison comparison;

        if (!code.executable)
            return;
        const cs_insn *instruction =
            disassemble_first(values->disassembler, code.bytes, code.size, address);
        if (!instruction) {
            unsigned unknown = instruction_size(values->binary, address);
            address += unknown ? unknown : 1;
            values_forget(values);
            continue;
        }
        if (read_branch(&values->flags, instruction, &comparison) && !visit(context, &comparison))
            return;
        values_step(values, instruction);
        address += instruction->size;
    }
}

void comparisons_scan(const struct binary *binary, uint64_t start, uint64_t end,
                      comparison_visitor *visit, void *context)
{
    struct disassembler disassembler;
    struct values values = {.binary = binary, .disassembler = &disassembler};
    struct error error;

    if (disassembler_open(&disassembler, binary->mode, DISASSEMBLE_OPERANDS, &error))
        scan(&values, start, end, visit, context);
    disassembler_close(&disassembler);
}

static bool leads_to(const struct binary *binary, uint64_t start, uint64_t end)
{
    for (unsigned size = 1; size && start < end; start += size)
        size = instruction_size(binary, start);
    return start == end;
}

static bool keep_last(void *last, const struct branch_comparison *comparison)
{
    *(struct branch_comparison *)last = *comparison;
    return true;
}

bool comparison_at(const struct binary *binary, uint64_t address,
                   struct branch_comparison *comparison)
{
    /* x86 cannot be read backwards, but a wrong start falls into step within a few instructions. */
    uint64_t start = address > LOOK_BACK ? address - LOOK_BACK : 0;

    while (!leads_to(binary, start, address))
        start++;
    comparison->branch = ~address;
    comparisons_scan(binary, start, address + 1, keep_last, comparison);
    return comparison->branch == address;
}
