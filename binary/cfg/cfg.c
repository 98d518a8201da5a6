/* Runs the stages of recovery, surest first, and turns their marks into blocks and functions. */
#include "binary/cfg/recovery.h"

#define BUDGET_PER_BYTE 64

static void add_observed(struct recovery *recovery, const struct observations *observed)
{
    for (uint32_t i = 0; i < observed->instructions.count; i++) {
        const struct observed_instruction *ran = &observed->instructions.items[i];
        if (ran->starts_block)
            recovery_add_block(recovery, ran->address, 0);
    }
    for (uint32_t i = 0; i < observed->jumps.count; i++) {
        struct jump jump = observed->jumps.items[i];
        struct x86_instruction branch;
        bool calls =
            binary_decode(recovery->binary, jump.from, &branch) && branch.kind == PTEDGE_CLASS_CALL;
        NOTE(recovery, recovery->jumps, jump);
        recovery_add_block(recovery, jump.to, calls ? MARK_FUNCTION : 0);
    }
    recovery_explore(recovery);
    for (uint32_t i = 0; i < observed->instructions.count; i++) {
        const struct observed_instruction *ran = &observed->instructions.items[i];
        const uint8_t *mark = marks_at(recovery, ran->address);
        if (mark && ran->entered_from_outside && !(*mark & MARK_LOCAL)) {
            recovery_add_block(recovery, ran->address, MARK_FUNCTION); /* a callback */
        } else if (mark && !(*mark & MARK_INSTRUCTION)) {
            recovery_add_block(recovery, ran->address, 0);
            recovery_explore(recovery);
        }
    }
}

static struct basic_block read_block(const struct recovery *recovery,
                                     const struct binary_range *code, uint64_t offset)
{
    const uint8_t *marks = marks_at(recovery, code->address);
    struct basic_block block = {.address = code->address + offset};
    struct x86_instruction instruction;
    const uint8_t *bytes;
    while ((bytes = binary_decode(recovery->binary, code->address + offset, &instruction))) {
        block.size += instruction.size;
        block.instructions++;
        block.last_size = instruction.size;
        block.kind = instruction.kind;
        offset += instruction.size;
        if (instruction.kind >= PTEDGE_CLASS_CONDITIONAL ||
            instruction_ends_flow(bytes, &instruction) || offset == code->size ||
            (marks[offset] & (MARK_INSTRUCTION | MARK_BLOCK)) != MARK_INSTRUCTION)
            break;
    }
    return block;
}

static void list_blocks(struct recovery *recovery, struct cfg *cfg)
{
    const unsigned wanted = MARK_INSTRUCTION | MARK_BLOCK;
    for (uint32_t i = 0; i < recovery->binary->code.count; i++) {
        const struct binary_range *code = &recovery->binary->code.items[i];
        for (uint64_t offset = 0; offset < code->size; offset++)
            if ((recovery->marks[i][offset] & wanted) == wanted)
                NOTE(recovery, cfg->blocks, read_block(recovery, code, offset));
    }
}

static struct function describe_function(const struct binary *binary, uint64_t address)
{
    struct function function = {.address = address};
    uint32_t symbol = INDEX_AT(binary->symbols, address);
    if (symbol != NO_INDEX)
        function.symbol = binary->symbols.items[symbol].name;
    const struct pointer_slot *slot = function.symbol ? NULL : binary_stub_slot(binary, address);
    if (slot && slot->name) {
        function.symbol = slot->name;
        function.is_stub = true;
    }
    return function;
}

/* A block past the end of the function before it starts another, called or not. */
static bool starts_function(const struct recovery *recovery, uint64_t previous, uint64_t address)
{
    const struct binary *binary = recovery->binary;
    return *marks_at(recovery, address) & MARK_FUNCTION ||
           binary_code_at(binary, previous) != binary_code_at(binary, address) ||
           binary_symbol_around(binary, previous) != binary_symbol_around(binary, address);
}

static void list_functions(struct recovery *recovery, struct cfg *cfg)
{
    cfg->functions.count = 0;
    for (uint32_t i = 0; i < cfg->blocks.count; i++) {
        struct basic_block *block = &cfg->blocks.items[i];
        if (!i || starts_function(recovery, block[-1].address, block->address)) {
            NOTE(recovery, cfg->functions, describe_function(recovery->binary, block->address));
            if (recovery->out_of_memory)
                return;
            cfg->functions.items[cfg->functions.count - 1].first_block = i;
        }
        block->function = cfg->functions.count - 1;
        cfg->functions.items[block->function].block_count++;
    }
}

static void add_successor(struct recovery *recovery, struct cfg *cfg, struct basic_block *block,
                          uint64_t address, enum successor_kind kind)
{
    uint32_t target = INDEX_AT(cfg->blocks, address);
    if (target == NO_INDEX)
        return;
    NOTE(recovery, cfg->successors, (struct successor){target, kind});
    block->successor_count = cfg->successors.count - block->first_successor;
}

static void link_block(struct recovery *recovery, struct cfg *cfg, struct basic_block *block)
{
    struct x86_instruction last;
    uint64_t address = block_last_address(block);
    const uint8_t *bytes = binary_decode(recovery->binary, address, &last);
    bool calls = last.kind == PTEDGE_CLASS_CALL;
    const uint8_t *next = marks_at(recovery, address + last.size);
    block->first_successor = cfg->successors.count;
    if (recovery_falls_through(recovery, address, bytes, &last) &&
        !(calls && next && *next & MARK_FUNCTION))
        add_successor(recovery, cfg, block, address + last.size, SUCCESSOR_NEXT);
    if (last.direct) {
        add_successor(recovery, cfg, block, last.target, calls ? SUCCESSOR_CALL : SUCCESSOR_TAKEN);
        return;
    }
    const struct jump *jumps = recovery->jumps.items;
    uint32_t end = INDEX_AT(recovery->jumps, address) + 1, i = end;
    while (i && jumps[i - 1].from == address)
        i--;
    for (; i < end; i++)
        if (i + 1 == end || jumps[i].to != jumps[i + 1].to)
            add_successor(recovery, cfg, block, jumps[i].to,
                          calls ? SUCCESSOR_CALL : SUCCESSOR_INDIRECT);
}

/* What is only ever jumped to from another function is a function: a tail call's target. */
static void mark_tail_calls(struct recovery *recovery, const struct cfg *cfg)
{
    for (uint32_t i = 0; i < cfg->blocks.count; i++) {
        const struct basic_block *block = &cfg->blocks.items[i];
        for (uint32_t s = 0; block->kind == PTEDGE_CLASS_JUMP && s < block->successor_count; s++) {
            const struct basic_block *target =
                &cfg->blocks.items[cfg->successors.items[block->first_successor + s].block];
            if (target->function != block->function &&
                !(*marks_at(recovery, target->address) & MARK_LOCAL))
                recovery_add_block(recovery, target->address, MARK_FUNCTION);
        }
    }
}

static int compare_cases(const void *left, const void *right)
{
    const struct switch_case *a = left, *b = right;
    return a->jump != b->jump ? COMPARE(a->jump, b->jump) : COMPARE(a->entry, b->entry);
}

static void build_cfg(struct recovery *recovery, struct cfg *cfg)
{
    SORT(recovery->jumps, compare_jumps);
    SORT(cfg->cases, compare_cases);
    list_blocks(recovery, cfg);
    for (uint32_t i = 0; i < cfg->blocks.count; i++)
        link_block(recovery, cfg, &cfg->blocks.items[i]);
    list_functions(recovery, cfg);
    mark_tail_calls(recovery, cfg);
    list_functions(recovery, cfg);
}

static bool allocate_marks(struct recovery *recovery)
{
    const struct binary *binary = recovery->binary;
    recovery->marks = calloc(binary->code.count + 1, sizeof *recovery->marks);
    for (uint32_t i = 0; recovery->marks && i < binary->code.count; i++) {
        if (!(recovery->marks[i] = calloc(binary->code.items[i].size, 1)))
            return false;
        recovery->budget += BUDGET_PER_BYTE * binary->code.items[i].size;
    }
    return recovery->marks != NULL;
}

bool cfg_recover(struct cfg *cfg, const struct binary *binary, const struct observations *observed,
                 struct error *error)
{
    struct recovery recovery = {.binary = binary, .cfg = cfg};
    *cfg = (struct cfg){.binary = binary};
    if (!disassembler_open(&cfg->disassembler, binary->mode, DISASSEMBLE_OPERANDS, error))
        return false;
    recovery.out_of_memory = !allocate_marks(&recovery);
    if (!recovery.out_of_memory) {
        for (uint32_t i = 0; i < binary->symbols.count; i++)
            recovery_add_block(&recovery, binary->symbols.items[i].address, MARK_FUNCTION);
        recovery_explore(&recovery);
        if (observed)
            add_observed(&recovery, observed);
        recovery_search_gaps(&recovery);
    }
    if (!recovery.out_of_memory)
        build_cfg(&recovery, cfg);
    if (recovery.out_of_memory)
        cfg_free(cfg);

    for (uint32_t i = 0; recovery.marks && i < binary->code.count; i++)
        free(recovery.marks[i]);
    free(recovery.marks);
    ARRAY_FREE(recovery.pending_blocks);
    ARRAY_FREE(recovery.pending_jumps);
    ARRAY_FREE(recovery.jumps);
    return !recovery.out_of_memory || error_no_memory(error);
}

void cfg_free(struct cfg *cfg)
{
    disassembler_close(&cfg->disassembler);
    ARRAY_FREE(cfg->functions);
    ARRAY_FREE(cfg->blocks);
    ARRAY_FREE(cfg->successors);
    ARRAY_FREE(cfg->cases);
}

const struct switch_case *cfg_cases(const struct cfg *cfg, const struct basic_block *block,
                                    uint32_t *count)
{
    uint64_t jump = block_last_address(block);
    uint32_t last = block->kind == PTEDGE_CLASS_JUMP ? INDEX_AT(cfg->cases, jump) : NO_INDEX;
    *count = 0;
    if (last == NO_INDEX)
        return NULL;
    while (*count <= last && cfg->cases.items[last - *count].jump == jump)
        ++*count;
    return &cfg->cases.items[last + 1 - *count];
}
