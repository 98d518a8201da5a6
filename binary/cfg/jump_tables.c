/* Finds the cases of `switch` statements and computed gotos.
 *
 * A function is read once from top to bottom, tracking which registers hold an address, a bounded
 * index or a table's entry. That ignores control flow and so can be wrong, but a table is believed
 * only as far as its entries lead to the starts of instructions. */
#include "binary/cfg/case_values.h"
#include "binary/cfg/recovery.h"

#include <string.h>

#define MAX_CASES 65536
#define MAX_LISTED_CASES 4096
#define MAX_FUNCTION_SIZE (UINT64_C(1) << 20) /* where no symbol gives it */
#define GUESSES 3

/* A load from a table, and what was done with it. */
struct jump_table {
    uint64_t addresses[GUESSES]; /* where it may be, likeliest first */
    uint32_t count;              /* of entries; 0 if no check of the index was seen */
    uint8_t width;               /* of an entry; 0 if this is no table */
    bool relative;
    uint64_t jump;
    struct range_check check;
};

struct table_value {
    uint64_t constant; /* the part of it that is known, such as a table's address */
    uint32_t bound;    /* it is an index below this; 0 if unknown */
    struct jump_table table;
};

struct table_search {
    struct recovery *recovery;
    uint64_t start, end;
    uint8_t *starts_instruction;                   /* for each byte from `start` */
    struct table_value values[REGISTER_OTHER + 1]; /* the last stands for any other register */
    uint64_t last_addresses[REGISTER_OTHER + 1]; /* outlives a write on what may be another path */
    struct case_values case_values;
    cs_x86_op compared;
    uint32_t compared_with, memory_bound;
    uint64_t return_address; /* of a call just made, which 32-bit code uses to find itself */
    ARRAY(struct jump_table) tables;
    ARRAY(uint64_t) references; /* one table ends where another address starts */
};

static struct table_value register_value(const struct table_search *search, unsigned name)
{
    unsigned number = register_number(name);
    return number < REGISTER_XMM0 ? search->values[number] : (struct table_value){0};
}

static struct table_value sum(struct table_value a, struct table_value b)
{
    struct table_value result = {a.constant + b.constant, a.bound ? a.bound : b.bound,
                                 a.table.width ? a.table : b.table};
    result.table.relative = true;
    return result;
}

static struct table_value address_value(const struct table_search *search,
                                        const cs_insn *instruction, const x86_op_mem *memory)
{
    if (memory->base == X86_REG_RIP)
        return (struct table_value){.constant = instruction->address + instruction->size +
                                                (uint64_t)memory->disp};
    struct table_value index = register_value(search, memory->index);
    struct table_value base = register_value(search, memory->base);
    if (memory->scale > 1) {
        index = (struct table_value){.bound = index.bound};
        base.bound = 0;
    }
    struct table_value result = sum(base, index);
    result.constant += (uint64_t)memory->disp;
    return result;
}

static bool same_memory(const cs_x86_op *a, const cs_x86_op *b)
{
    return a->type == X86_OP_MEM && b->type == X86_OP_MEM && a->mem.base == b->mem.base &&
           a->mem.index == b->mem.index && a->mem.disp == b->mem.disp;
}

static struct table_value operand_value(const struct table_search *search,
                                        const cs_insn *instruction, const cs_x86_op *operand)
{
    if (operand->type == X86_OP_REG)
        return register_value(search, operand->reg);
    if (operand->type != X86_OP_MEM)
        return (struct table_value){.constant = (uint64_t)operand->imm};
    struct table_value loaded = {
        .bound = same_memory(operand, &search->compared) ? search->memory_bound : 0};
    if (operand->mem.base == X86_REG_RIP || (operand->size != 4 && operand->size != 8))
        return loaded;
    struct table_value address = address_value(search, instruction, &operand->mem);
    uint64_t displacement = (uint64_t)operand->mem.disp;
    /* With no index, a table is told from a structure's field by the check before it. */
    if (operand->mem.index != X86_REG_INVALID || address.bound)
        loaded.table = (struct jump_table){
            .addresses = {address.constant,
                          search->last_addresses[register_number(operand->mem.base)] + displacement,
                          search->recovery->binary->got + address.constant -
                              register_value(search, operand->mem.base).constant},
            .count = address.bound,
            .width = operand->size};
    if (operand->mem.index == X86_REG_INVALID)
        loaded.table.addresses[2] = search->recovery->binary->got + address.constant;
    return loaded;
}

/* The value that an instruction with a register and a second operand leaves in that register. */
static bool compute(struct table_search *search, const cs_insn *instruction,
                    struct table_value *result)
{
    const cs_x86_op *operands = instruction->detail->x86.operands;
    struct table_value old = register_value(search, operands[0].reg);
    bool has_number = operands[1].type == X86_OP_IMM;
    switch (instruction->id) {
    case X86_INS_MOV:
    case X86_INS_MOVZX:
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD:
        *result = operand_value(search, instruction, &operands[1]);
        return true;
    case X86_INS_LEA:
        *result = address_value(search, instruction, &operands[1].mem);
        if (operands[1].mem.disp)
            result->bound = 0;
        if (operands[1].mem.base == X86_REG_RIP) {
            search->last_addresses[register_number(operands[0].reg)] = result->constant;
            NOTE(search->recovery, search->references, result->constant);
        }
        return true;
    case X86_INS_ADD:
        if (has_number && search->return_address)
            old = (struct table_value){.constant = search->return_address};
        *result = sum(old, operand_value(search, instruction, &operands[1]));
        return true;
    case X86_INS_SHL:
        *result = (struct table_value){.bound = old.bound};
        return true;
    default:
        return false;
    }
}

static void forget_written_registers(struct table_search *search, const cs_insn *instruction)
{
    cs_regs written;
    for (int i = disassembled_writes(&search->recovery->cfg->disassembler, instruction, written);
         i-- > 0;)
        search->values[register_number(written[i])] = (struct table_value){0};
}

static void forget_bounds(struct table_search *search)
{
    for (unsigned i = 0; i < REGISTER_XMM0; i++)
        search->values[i].bound = 0;
    search->memory_bound = 0;
}

/* The flow goes on only if what was compared is below `bound`. */
static void note_bound(struct table_search *search, uint32_t bound)
{
    if (search->compared.type == X86_OP_REG)
        search->values[register_number(search->compared.reg)].bound = bound;
    else if (search->compared.type == X86_OP_MEM)
        search->memory_bound = bound;
}

static void interpret(struct table_search *search, const cs_insn *instruction)
{
    const cs_x86_op *operands = instruction->detail->x86.operands;
    unsigned count = instruction->detail->x86.op_count;
    struct table_value value;
    if (instruction->id == X86_INS_CMP && count == 2) {
        bool small = operands[1].type == X86_OP_IMM && (uint64_t)operands[1].imm < MAX_CASES;
        search->compared = small ? operands[0] : (cs_x86_op){0};
        search->compared_with = small ? (uint32_t)operands[1].imm : 0;
        search->memory_bound = 0;
    } else if (instruction->id == X86_INS_JA || instruction->id == X86_INS_JAE) {
        note_bound(search, search->compared_with + (instruction->id == X86_INS_JA));
    } else if (instruction->id == X86_INS_JMP && count == 1) {
        value = operand_value(search, instruction, &operands[0]);
        value.table.jump = instruction->address;
        value.table.check = search->case_values.passed;
        if (value.table.width)
            NOTE(search->recovery, search->tables, value.table);
    } else if (count == 2 && operands[0].type == X86_OP_REG &&
               compute(search, instruction, &value)) {
        search->values[register_number(operands[0].reg)] = value;
    } else if (instruction->id != X86_INS_CDQE) {
        forget_written_registers(search, instruction);
    }
    case_values_follow(&search->case_values, instruction);
    if (instruction->id != X86_INS_POP)
        search->return_address =
            instruction->id == X86_INS_CALL && search->recovery->binary->mode == PTEDGE_MODE_32
                ? instruction->address + instruction->size
                : 0;
}

static void read_function(struct table_search *search)
{
    struct recovery *recovery = search->recovery;
    uint8_t *marks = marks_at(recovery, search->start);
    for (uint64_t offset = 0, size = search->end - search->start; offset < size;) {
        struct x86_instruction decoded;
        const uint8_t *bytes = binary_decode(recovery->binary, search->start + offset, &decoded);
        marks[offset] |= MARK_SEARCHED;
        if (!bytes || (marks[offset] & (MARK_INSIDE | MARK_INSTRUCTION)) == MARK_INSIDE) {
            offset++;
            continue;
        }
        search->starts_instruction[offset] = true;
        const cs_insn *instruction =
            disassemble(&recovery->cfg->disassembler, bytes, decoded.size, search->start + offset);
        if (instruction)
            interpret(search, instruction);
        if (instruction_ends_flow(bytes, &decoded) || decoded.kind == PTEDGE_CLASS_CALL)
            forget_bounds(search);
        offset += decoded.size;
    }
}

/* Compilers move unlikely cases to a separate cold section, which has an unwind entry of its own.
 */
static bool starts_instruction_elsewhere(struct recovery *recovery, uint64_t target)
{
    const struct symbol *symbol = binary_symbol_around(recovery->binary, target);
    if (!symbol)
        return false;
    struct x86_instruction instruction;
    uint64_t address = symbol->address;
    while (address < target && spend(recovery, 1) &&
           binary_decode(recovery->binary, address, &instruction))
        address += instruction.size;
    return address == target;
}

static void add_case(struct recovery *recovery, const struct jump_table *table, uint32_t entry,
                     uint64_t target)
{
    NOTE(recovery, recovery->jumps, (struct jump){table->jump, target});
    NOTE(recovery, recovery->cfg->cases,
         (struct switch_case){table->jump, target, case_value(table->check, entry), (uint16_t)entry,
                              table->check.width != 0});
}

/* Adds the cases if `table` is at `address` and its entries count from `origin`. */
static bool add_cases(struct table_search *search, const struct jump_table *table, uint64_t address,
                      uint64_t origin)
{
    struct recovery *recovery = search->recovery;
    uint32_t first = recovery->jumps.count, first_case = recovery->cfg->cases.count;
    bool any_inside = false;
    for (uint32_t i = 0; i < (table->count ? table->count : MAX_CASES) && spend(recovery, 1); i++) {
        uint64_t entry = address + (uint64_t)i * table->width, target;
        if (!binary_read(recovery->binary, entry, table->width, &target) ||
            (i && INDEX_AT(search->references, entry) != NO_INDEX))
            break;
        if (table->relative)
            target = origin + (table->width == 4 ? (uint64_t)(int32_t)target : target);
        bool inside = target >= search->start && target < search->end;
        if (inside ? search->starts_instruction[target - search->start]
                   : starts_instruction_elsewhere(recovery, target) &&
                         (table->count || INDEX_AT(recovery->binary->symbols, target) != NO_INDEX))
            add_case(recovery, table, i, target);
        else if (!table->count || inside)
            break;
        any_inside |= inside;
    }
    if (!any_inside)
        recovery->jumps.count = first;
    if (!any_inside || recovery->cfg->cases.count - first_case > MAX_LISTED_CASES)
        recovery->cfg->cases.count = first_case;
    for (uint32_t i = first; i < recovery->jumps.count; i++)
        recovery_add_block(recovery, recovery->jumps.items[i].to, MARK_LOCAL);
    return any_inside;
}

/* Relative entries count from the table, or in 32-bit code more often from the GOT. */
static void resolve(struct table_search *search, const struct jump_table *table)
{
    const struct binary *binary = search->recovery->binary;
    bool is_64 = binary->mode == PTEDGE_MODE_64;
    for (unsigned i = 0; i < (is_64 ? GUESSES - 1 : GUESSES); i++) {
        uint64_t address = is_64 ? table->addresses[i] : (uint32_t)table->addresses[i];
        if ((!is_64 && add_cases(search, table, address, binary->got)) ||
            add_cases(search, table, address, address))
            return;
    }
}

/* Where no symbol gives the function's bounds, those of its known neighbours do. */
static void find_bounds(struct table_search *search, uint64_t address)
{
    const struct symbol *symbol = binary_symbol_around(search->recovery->binary, address);
    if (symbol) {
        search->start = symbol->address;
        search->end = symbol->address + symbol->size;
        return;
    }
    const struct binary_range *code = binary_code_at(search->recovery->binary, address);
    const uint8_t *marks = marks_at(search->recovery, code->address);
    uint64_t here = address - code->address, start = here, end = here + 1;
    for (uint64_t i = here; here - i < MAX_FUNCTION_SIZE; i--) {
        if (marks[i] & MARK_INSTRUCTION)
            start = i;
        if (!i || marks[i] & MARK_FUNCTION)
            break;
    }
    while (end < code->size && end - here < MAX_FUNCTION_SIZE && !(marks[end] & MARK_FUNCTION))
        end++;
    search->start = code->address + start;
    search->end = code->address + end;
}

void recovery_search_jump_tables(struct recovery *recovery, uint64_t address)
{
    if (*marks_at(recovery, address) & MARK_SEARCHED || !recovery->budget)
        return;
    struct table_search search = {.recovery = recovery};
    find_bounds(&search, address);
    spend(recovery, search.end - search.start);
    search.starts_instruction = calloc(search.end - search.start, 1);
    if (!search.starts_instruction) {
        recovery->out_of_memory = true;
        return;
    }
    read_function(&search);
    for (uint32_t i = 0; i < search.tables.count; i++)
        NOTE(recovery, search.references, search.tables.items[i].addresses[0]);
    SORT(search.references, compare_addresses);
    for (uint32_t i = 0; i < search.tables.count; i++)
        resolve(&search, &search.tables.items[i]);
    free(search.starts_instruction);
    ARRAY_FREE(search.tables);
    ARRAY_FREE(search.references);
}
