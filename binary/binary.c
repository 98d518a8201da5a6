#include "binary/binary.h"

#include <string.h>

#define MAX_STRING 65536

struct binary *binary_new_raw(enum ptedge_mode mode)
{
    struct binary *binary = malloc(sizeof *binary);
    if (binary)
        *binary = (struct binary){.mode = mode, .file.descriptor = -1};
    return binary;
}

bool binary_add_raw(struct binary *binary, uint64_t address, const uint8_t *bytes, size_t size)
{
    if (!ARRAY_RESERVE(binary->code, 1) || !ARRAY_RESERVE(binary->segments, 1))
        return false;
    struct binary_range *code = binary->code.items, joined = {address, .executable = true};
    uint64_t end = address + size;
    uint32_t first = INDEX_BELOW(binary->code, address), after = INDEX_BELOW(binary->code, end) + 1;
    bool extends = first != NO_INDEX && address - code[first].address <= code[first].size;
    if (extends)
        joined = code[first];
    else
        first++;
    if (first < after && end < code[after - 1].address + code[after - 1].size)
        end = code[after - 1].address + code[after - 1].size;
    joined.size = end - joined.address;
    uint8_t *copy = realloc((void *)joined.bytes, joined.size);
    if (!(joined.bytes = copy))
        return false;
    for (uint32_t i = first + extends; i < after; i++) {
        memcpy(copy + (code[i].address - joined.address), code[i].bytes, code[i].size);
        free((void *)code[i].bytes);
    }
    memcpy(copy + (address - joined.address), bytes, size);

    size_t rest = binary->code.count - after;
    if (first + 1 != after) {
        memmove(&code[first + 1], &code[after], rest * sizeof *code);
        memcpy(&binary->segments.items[first + 1], &code[first + 1], rest * sizeof *code);
    }
    binary->segments.items[first] = code[first] = joined;
    binary->segments.count = binary->code.count = first + 1 + (uint32_t)rest;
    return true;
}

void binary_free(struct binary *binary)
{
    if (!binary)
        return;
    for (uint32_t i = 0; !binary->file.elf && i < binary->segments.count; i++)
        free((void *)binary->segments.items[i].bytes);
    elf_file_close(&binary->file);
    ARRAY_FREE(binary->segments);
    ARRAY_FREE(binary->code);
    ARRAY_FREE(binary->symbols);
    ARRAY_FREE(binary->slots);
    ARRAY_FREE(binary->exports);
    free(binary);
}

void binary_add_function(struct binary *binary, struct symbol function)
{
    binary->out_of_memory |= !ARRAY_PUSH(binary->symbols, function);
}

void binary_add_symbol(struct binary *binary, const GElf_Sym *symbol, const char *name)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF)
        return;
    struct symbol function = {.address = symbol->st_value, .size = symbol->st_size};
    if (name && *name) {
        /* Of aliases, people know `write` better than `__libc_write`. */
        function.name = name;
        function.rank = 1u + (*name != '_') + 2u * (GELF_ST_BIND(symbol->st_info) != STB_LOCAL);
    }
    binary_add_function(binary, function);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    if (a->rank != b->rank)
        return COMPARE(b->rank, a->rank);
    return a->name && b->name ? strcmp(a->name, b->name) : 0;
}

static void merge_symbols(struct binary *binary)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < binary->symbols.count; i++) {
        struct symbol symbol = binary->symbols.items[i];
        const struct binary_range *code = binary_code_at(binary, symbol.address);
        if (!code || code->is_plt)
            continue;
        if (symbol.size > code->size - (symbol.address - code->address))
            symbol.size = 0;
        struct symbol *previous = count ? &binary->symbols.items[count - 1] : NULL;
        if (previous && previous->address == symbol.address) {
            if (symbol.size > previous->size)
                previous->size = symbol.size;
            continue;
        }
        /* A second entry point takes over the rest of the function that it is in. */
        if (previous && symbol.address - previous->address < previous->size) {
            uint64_t rest = previous->address + previous->size - symbol.address;
            previous->size -= rest;
            if (symbol.size < rest)
                symbol.size = rest;
        }
        binary->symbols.items[count++] = symbol;
    }
    binary->symbols.count = count;
}

static void drop_overlapping_code(struct binary *binary)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < binary->code.count; i++) {
        const struct binary_range *previous = count ? &binary->code.items[count - 1] : NULL;
        if (!previous || binary->code.items[i].address - previous->address >= previous->size)
            binary->code.items[count++] = binary->code.items[i];
    }
    binary->code.count = count;
}

void binary_sort(struct binary *binary)
{
    SORT(binary->segments, compare_addresses);
    SORT(binary->code, compare_addresses);
    SORT(binary->slots, compare_addresses);
    SORT(binary->symbols, compare_symbols);
    drop_overlapping_code(binary);
    merge_symbols(binary);
}

static const struct binary_range *range_at(const struct binary_range *ranges, uint32_t count,
                                           uint64_t address)
{
    uint32_t i = count_up_to(ranges, count, sizeof *ranges, address);
    return i && address - ranges[i - 1].address < ranges[i - 1].size ? &ranges[i - 1] : NULL;
}

const struct binary_range *binary_code_at(const struct binary *binary, uint64_t address)
{
    return range_at(binary->code.items, binary->code.count, address);
}

struct binary_range binary_at(const struct binary *binary, uint64_t address)
{
    const struct binary_range *segment =
        range_at(binary->segments.items, binary->segments.count, address);
    if (!segment)
        return (struct binary_range){0};
    struct binary_range rest = *segment;
    uint64_t skipped = address - segment->address;
    rest.address = address;
    rest.size -= skipped;
    rest.bytes += skipped;
    rest.file_offset += skipped;
    return rest;
}

const char *binary_string(const struct binary *binary, uint64_t address)
{
    struct binary_range data = binary_at(binary, address);
    return data.size && *data.bytes &&
                   memchr(data.bytes, 0, data.size < MAX_STRING ? data.size : MAX_STRING)
               ? (const char *)data.bytes
               : NULL;
}

static const struct pointer_slot *slot_at(const struct binary *binary, uint64_t address)
{
    uint32_t i = INDEX_AT(binary->slots, address);
    return i == NO_INDEX ? NULL : &binary->slots.items[i];
}

bool binary_read(const struct binary *binary, uint64_t address, size_t size, uint64_t *value)
{
    struct binary_range data = binary_at(binary, address);
    if (!data.bytes || data.size < size)
        return false;
    const struct pointer_slot *slot = slot_at(binary, address);
    *value = slot ? slot->target : 0;
    if (!slot)
        memcpy(value, data.bytes, size);
    return true;
}

const struct symbol *binary_symbol_around(const struct binary *binary, uint64_t address)
{
    uint32_t i = INDEX_BELOW(binary->symbols, address);
    if (i == NO_INDEX)
        return NULL;
    const struct symbol *symbol = &binary->symbols.items[i];
    return address - symbol->address < symbol->size ? symbol : NULL;
}

const uint8_t *binary_decode(const struct binary *binary, uint64_t address,
                             struct x86_instruction *instruction)
{
    const struct binary_range *code = binary_code_at(binary, address);
    if (!code)
        return NULL;
    uint64_t offset = address - code->address;
    return x86_decode(code->bytes + offset, code->size - offset, address, binary->mode,
                      instruction) == PTEDGE_OK
               ? code->bytes + offset
               : NULL;
}

const struct pointer_slot *binary_branch_slot(const struct binary *binary, uint64_t address)
{
    enum {
        DISPLACEMENT_ONLY = 0x05,
        REGISTER_AND_DISPLACEMENT = 0x80,
        LENGTH = 6
    };
    struct x86_instruction instruction;
    const uint8_t *bytes = binary_decode(binary, address, &instruction);
    if (!bytes || instruction.size < LENGTH || instruction.direct ||
        (instruction.kind != PTEDGE_CLASS_JUMP && instruction.kind != PTEDGE_CLASS_CALL))
        return NULL;
    bytes += instruction.size - LENGTH;
    int32_t displacement;
    memcpy(&displacement, bytes + 2, sizeof displacement);
    bool absolute = (bytes[1] & 0xc7) == DISPLACEMENT_ONLY;
    if (bytes[0] != 0xff)
        return NULL;
    if (binary->mode == PTEDGE_MODE_64)
        return absolute ? slot_at(binary, address + instruction.size + (uint64_t)displacement)
                        : NULL;
    if (absolute)
        return slot_at(binary, (uint32_t)displacement);
    /* Only in the PLT is the register sure to hold the GOT's address. */
    return (bytes[1] & 0xc0) == REGISTER_AND_DISPLACEMENT && binary_code_at(binary, address)->is_plt
               ? slot_at(binary, (uint32_t)(binary->got + (uint64_t)displacement))
               : NULL;
}

const struct pointer_slot *binary_stub_slot(const struct binary *binary, uint64_t address)
{
    struct x86_instruction instruction;
    const uint8_t *bytes = binary_decode(binary, address, &instruction);
    if (bytes && instruction.size == 4 && memcmp(bytes, "\xf3\x0f\x1e", 3) == 0) { /* ENDBR */
        address += instruction.size;
        bytes = binary_decode(binary, address, &instruction);
    }
    return bytes && instruction.kind == PTEDGE_CLASS_JUMP ? binary_branch_slot(binary, address)
                                                          : NULL;
}
