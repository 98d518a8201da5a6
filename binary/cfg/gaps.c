/* Code that nothing is known to lead to: exception handlers, cases of a table that was not
 * understood, and functions with no symbol or unwind entry. A gap between known code may also hold
 * data, so it is taken only if it reads as a compiler's output. */
#include "binary/cfg/recovery.h"

#include <string.h>

#define MAX_PADDING 64

static bool is_padding(const uint8_t *bytes, size_t size)
{
    /* Assemblers pad 32-bit code with moves of ESI or EDI to itself. */
    static const uint8_t moves[][7] = {{0x89, 0xf6},       {0x8d, 0x76}, {0x8d, 0x74, 0x26},
                                       {0x8d, 0xb4, 0x26}, {0x8d, 0xb6}, {0x8d, 0xbc, 0x27},
                                       {0x8d, 0xbf}};
    for (; size > 1 && (*bytes == 0x66 || *bytes == 0x2e); size--)
        bytes++;
    for (size_t i = 0; size <= sizeof *moves && i < sizeof moves / sizeof *moves; i++)
        if (memcmp(bytes, moves[i], size) == 0)
            return true;
    return *bytes == 0x90 || *bytes == 0xcc || (size > 2 && bytes[0] == 0x0f && bytes[1] == 0x1f);
}

static uint64_t skip_filler(const struct binary *binary, uint64_t address, uint64_t end)
{
    const struct binary_range *code = binary_code_at(binary, address);
    struct x86_instruction instruction;
    while (address < end) {
        const uint8_t *bytes = code->bytes + (address - code->address);
        if (*bytes == 0)
            address++;
        else if (binary_decode(binary, address, &instruction) &&
                 is_padding(bytes, instruction.size))
            address += instruction.size;
        else
            break;
    }
    return address;
}

/* Long padding may start with a jump over the rest. */
static uint64_t skip_padding(const struct binary *binary, uint64_t address, uint64_t end)
{
    struct x86_instruction jump;
    address = skip_filler(binary, address, end);
    if (address < end && binary_decode(binary, address, &jump) && jump.direct &&
        jump.kind == PTEDGE_CLASS_JUMP && jump.target > address + jump.size && jump.target <= end &&
        jump.target - address <= MAX_PADDING &&
        skip_filler(binary, address + jump.size, jump.target) == jump.target)
        return jump.target;
    return address;
}

/* Port I/O, far transfers, decimal arithmetic and the like are rare in code, and common in data. */
static bool is_unusual(const uint8_t *bytes, const struct x86_instruction *instruction)
{
    static const uint8_t opcodes[] = {0x06, 0x07, 0x0e, 0x16, 0x17, 0x1e, 0x1f, 0x27, 0x2f, 0x37,
                                      0x3f, 0x60, 0x61, 0x6c, 0x6d, 0x6e, 0x6f, 0x8c, 0x8e, 0x9a,
                                      0x9e, 0x9f, 0xa0, 0xa2, 0xc8, 0xca, 0xcb, 0xce, 0xcf, 0xd4,
                                      0xd6, 0xd7, 0xe0, 0xe1, 0xe4, 0xe5, 0xe6, 0xe7, 0xea, 0xec,
                                      0xed, 0xee, 0xef, 0xf1, 0xfa, 0xfb, 0x26, 0x36, 0xf5};
    return memchr(opcodes, bytes[0], sizeof opcodes) ||
           instruction->kind == PTEDGE_CLASS_FAR_JUMP || (bytes[0] == 0 && bytes[1] == 0);
}

static bool is_fair_target(const struct recovery *recovery, uint64_t target)
{
    const uint8_t *mark = marks_at(recovery, target);
    /* A dump of pages lacks those that never ran. */
    if (!mark)
        return !recovery->binary->file.elf;
    return *mark & MARK_INSTRUCTION || !(*mark & MARK_INSIDE);
}

/* Whether instructions follow each other from `address` to an end that no branch jumps over. */
static bool reads_as_code(struct recovery *recovery, uint64_t address, uint64_t end)
{
    uint64_t furthest = address;
    bool falls_through = true;
    while (address < end && (falls_through || address <= furthest)) {
        struct x86_instruction instruction;
        const uint8_t *bytes = binary_decode(recovery->binary, address, &instruction);
        if (!bytes || !spend(recovery, 1) || is_unusual(bytes, &instruction) ||
            (instruction.direct && !is_fair_target(recovery, instruction.target)))
            return false;
        if (instruction.kind == PTEDGE_CLASS_CONDITIONAL && instruction.target < end &&
            instruction.target > furthest)
            furthest = instruction.target;
        falls_through = recovery_falls_through(recovery, address, bytes, &instruction);
        address += instruction.size;
    }
    const uint8_t *next = marks_at(recovery, address);
    return address <= end && (!falls_through || (next && *next & MARK_INSTRUCTION));
}

static uint64_t gap_end(struct recovery *recovery, const struct binary_range *code,
                        uint64_t address)
{
    const uint8_t *marks = marks_at(recovery, code->address);
    uint64_t offset = address - code->address;
    while (offset < code->size && !(marks[offset] & (MARK_INSTRUCTION | MARK_INSIDE)))
        offset++;
    spend(recovery, (code->address + offset - address) / 1024);
    return code->address + offset;
}

static bool take_if_code(struct recovery *recovery, uint64_t address, uint64_t end)
{
    if (address >= end || !reads_as_code(recovery, address, end))
        return false;
    recovery_add_block(recovery, address, MARK_FUNCTION);
    recovery_explore(recovery);
    return true;
}

static void search_range(struct recovery *recovery, const struct binary_range *code)
{
    const uint8_t *marks = marks_at(recovery, code->address);
    uint64_t offset = 0;
    if (!recovery->binary->file.elf) /* raw code may start inside an instruction */
        offset = gap_end(recovery, code, code->address) - code->address;
    while (offset < code->size && recovery->budget) {
        if (marks[offset] & (MARK_INSTRUCTION | MARK_INSIDE)) {
            offset++;
            continue;
        }
        uint64_t end = gap_end(recovery, code, code->address + offset);
        uint64_t start = skip_padding(recovery->binary, code->address + offset, end);
        offset = (take_if_code(recovery, start, end) ? start + 1 : end) - code->address;
    }
}

void recovery_search_gaps(struct recovery *recovery)
{
    const struct binary *binary = recovery->binary;
    for (uint32_t i = 0; i < binary->slots.count && recovery->budget; i++) {
        uint64_t target = binary->slots.items[i].target;
        const struct binary_range *code = target ? binary_code_at(binary, target) : NULL;
        if (code && !code->is_plt)
            take_if_code(recovery, target, gap_end(recovery, code, target));
    }
    for (uint32_t i = 0; i < binary->code.count; i++)
        if (!binary->code.items[i].is_plt)
            search_range(recovery, &binary->code.items[i]);
}
