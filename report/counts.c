#include "report/counts.h"

#define MAX_JUMPS 64

static struct instruction_count *by_id(const struct counts *counts, uint32_t id)
{
    return &counts->instructions.items[id - 1];
}

static uint32_t find_instruction(const struct counts *counts, uint64_t address)
{
    struct index_search search = index_search(&counts->instruction_index, index_hash(address, 0));
    uint32_t id = index_next(&search);
    while (id && by_id(counts, id)->address != address)
        id = index_next(&search);
    return id;
}

/* 0 if out of memory. Room to list it as touched is made with it. */
static uint32_t instruction_id(struct counts *counts, uint64_t address)
{
    uint32_t id = find_instruction(counts, address);
    if (id)
        return id;
    id = counts->instructions.count + 1;
    if (!ARRAY_RESERVE(counts->instructions, 1) ||
        !ARRAY_RESERVE(counts->touched, id - counts->touched.count) ||
        !index_add(&counts->instruction_index, index_hash(address, 0), id)) {
        counts->out_of_memory = true;
        return 0;
    }
    counts->instructions.items[counts->instructions.count++] =
        (struct instruction_count){.address = address, .first_input = NO_INDEX};
    return id;
}

static struct instruction_count *touch(struct counts *counts, const struct binary *binary,
                                       uint32_t id)
{
    struct instruction_count *instruction = by_id(counts, id);
    struct x86_instruction decoded;
    if (instruction->touched)
        return instruction;
    instruction->touched = true;
    counts->touched.items[counts->touched.count++] = id;
    /* Where there was none, generated code may have come since. */
    if (!instruction->size && binary_decode(binary, instruction->address, &decoded)) {
        instruction->size = decoded.size;
        instruction->falls_through = decoded.kind < PTEDGE_CLASS_CONDITIONAL;
    }
    return instruction;
}

void counts_arrive(struct counts *counts, const struct binary *binary, uint64_t address,
                   enum arrival arrival, uint64_t times)
{
    uint32_t id = instruction_id(counts, address);
    if (!id)
        return;
    struct instruction_count *instruction = touch(counts, binary, id);
    int64_t change = arrival == ARRIVAL_STOP ? -(int64_t)times : (int64_t)times;
    instruction->arrivals += change;
    if (arrival == ARRIVAL_START || arrival == ARRIVAL_STOP)
        instruction->starts += change;
    else
        instruction->starts_block = true;
    instruction->entered_from_outside |= arrival == ARRIVAL_FOREIGN;
}

static struct branch_count *find_branch(const struct counts *counts, uint64_t from, uint64_t to,
                                        uint32_t module)
{
    struct index_search search = index_search(&counts->branch_index, index_hash(from, to));
    for (uint32_t id; (id = index_next(&search));) {
        struct branch_count *branch = &counts->branches.items[id - 1];
        if (branch->from == from && branch->to == to && branch->module == module)
            return branch;
    }
    return NULL;
}

void counts_branch(struct counts *counts, struct branch_count branch)
{
    struct branch_count *known = find_branch(counts, branch.from, branch.to, branch.module);
    if (known)
        known->hits += branch.hits;
    else if (!ARRAY_PUSH(counts->branches, branch) ||
             !index_add(&counts->branch_index, index_hash(branch.from, branch.to),
                        counts->branches.count))
        counts->out_of_memory = true;
}

/* Moves to the target of the next branch. False unless that is a direct jump or call. */
static bool follow_direct_branch(const struct binary *binary, uint64_t *address)
{
    struct x86_instruction instruction;
    for (; binary_decode(binary, *address, &instruction); *address += instruction.size) {
        if (instruction.kind >= PTEDGE_CLASS_CONDITIONAL) {
            *address = instruction.target;
            return instruction.direct && instruction.kind != PTEDGE_CLASS_CONDITIONAL;
        }
    }
    return false;
}

/* Lists `address` and the targets of the jumps after it; returns how many, or 0 if it leads into no
 * loop. */
static unsigned way_into_endless_loop(const struct binary *binary, uint64_t address,
                                      uint64_t starts[MAX_JUMPS])
{
    for (unsigned count = 1; count <= MAX_JUMPS; count++) {
        starts[count - 1] = address;
        if (!follow_direct_branch(binary, &address))
            return 0;
        for (unsigned i = 0; i < count; i++)
            if (starts[i] == address)
                return count;
    }
    return 0;
}

void counts_enter_endless_loops(struct counts *counts, const struct binary *binary)
{
    for (uint32_t i = 0, touched = counts->touched.count; i < touched; i++) {
        const struct instruction_count *end = by_id(counts, counts->touched.items[i]);
        uint64_t starts[MAX_JUMPS];
        unsigned count = end->starts < 0 ? way_into_endless_loop(binary, end->address, starts) : 0;
        for (unsigned k = 0; k < count; k++)
            counts_arrive(counts, binary, starts[k], k ? ARRIVAL_BRANCH : ARRIVAL_START, 1);
    }
}

/* Adds an instruction's arrivals to it, and to those after it through the next branch. */
static void spread_arrivals(struct counts *counts, const struct binary *binary, uint32_t id)
{
    int64_t arrivals = by_id(counts, id)->arrivals;
    for (; arrivals && id; id = by_id(counts, id)->next) {
        struct instruction_count *instruction = touch(counts, binary, id);
        instruction->run_hits += arrivals;
        if (!instruction->falls_through)
            return;
        if (!instruction->next) {
            uint32_t next = instruction_id(counts, instruction->address + instruction->size);
            by_id(counts, id)->next = next;
        }
    }
}

void counts_end_run(struct counts *counts, const struct binary *binary, uint32_t input, bool whole)
{
    for (uint32_t i = 0; i < counts->touched.count; i++)
        spread_arrivals(counts, binary, counts->touched.items[i]);
    for (uint32_t i = 0; i < counts->touched.count; i++) {
        struct instruction_count *instruction = by_id(counts, counts->touched.items[i]);
        /* An interrupt stops and starts at one address, and so splits no block. */
        if (whole && instruction->starts > 0)
            instruction->starts_block = instruction->entered_from_outside = true;
        if (instruction->run_hits > 0 && instruction->size) {
            instruction->hits += (uint64_t)instruction->run_hits;
            if (input < instruction->first_input)
                instruction->first_input = input;
        }
        counts->left_code |= instruction->run_hits > 0 && !instruction->size;
        instruction->arrivals = instruction->starts = instruction->run_hits = 0;
        instruction->touched = false;
    }
    counts->touched.count = 0;
}

const struct instruction_count *counts_find(const struct counts *counts, uint64_t address)
{
    uint32_t id = find_instruction(counts, address);
    return id && by_id(counts, id)->hits ? by_id(counts, id) : NULL;
}

uint64_t counts_hits(const struct counts *counts, uint64_t address)
{
    const struct instruction_count *instruction = counts_find(counts, address);
    return instruction ? instruction->hits : 0;
}

uint64_t counts_branch_hits(const struct counts *counts, uint64_t from, uint64_t to)
{
    const struct branch_count *branch = find_branch(counts, from, to, 0);
    return branch ? branch->hits : 0;
}

bool counts_recover(const struct counts *counts, const struct binary *binary, struct cfg *cfg,
                    struct error *error)
{
    struct observations observed = {0};
    bool fine = true;
    for (uint32_t i = 0; i < counts->instructions.count; i++) {
        const struct instruction_count *it = &counts->instructions.items[i];
        if (it->size && (it->hits || it->starts_block))
            fine &= ARRAY_PUSH(observed.instructions,
                               (struct observed_instruction){it->address, it->starts_block,
                                                             it->entered_from_outside});
    }
    for (uint32_t i = 0; i < counts->branches.count; i++) {
        const struct branch_count *it = &counts->branches.items[i];
        struct x86_instruction branch;
        if (!it->module && binary_decode(binary, it->from, &branch) &&
            (branch.kind == PTEDGE_CLASS_JUMP || branch.kind == PTEDGE_CLASS_CALL))
            fine &= ARRAY_PUSH(observed.jumps, (struct jump){it->from, it->to});
    }
    SORT(observed.instructions, compare_addresses);
    SORT(observed.jumps, compare_jumps);
    fine = fine ? cfg_recover(cfg, binary, &observed, error) : error_no_memory(error);
    ARRAY_FREE(observed.instructions);
    ARRAY_FREE(observed.jumps);
    return fine;
}

void counts_free(struct counts *counts)
{
    ARRAY_FREE(counts->instructions);
    ARRAY_FREE(counts->branches);
    ARRAY_FREE(counts->touched);
    index_free(&counts->instruction_index);
    index_free(&counts->branch_index);
}
