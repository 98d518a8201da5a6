#include "harness/places.h"

#include "binary/binary.h"
#include "binary/elf_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns the symbol or the address. The module is empty if there is none. */
static const char *split(const char *place, char module[PLACE_SIZE])
{
    const char *colon = strrchr(place, ':');
    snprintf(module, PLACE_SIZE, "%.*s", colon ? (int)(colon - place) : 0, place);
    return colon ? colon + 1 : place;
}

static bool is_program(const struct program *program, const char *module)
{
    return target_name_matches(module, program->path) ||
           strcmp(module, basename(program->as_found)) == 0;
}

/* A stripped Go program still names its functions, each with its package and a dot. */
static bool find_go_function(const char *path, const char *name, uint64_t *address)
{
    struct error ignored;
    struct binary *binary = strchr(name, '.') ? binary_open(path, &ignored) : NULL;
    bool readable = binary && binary_read_symbols(binary, &ignored), found = false;
    for (uint32_t i = 0; readable && !found && i < binary->symbols.count; i++) {
        const struct symbol *symbol = &binary->symbols.items[i];
        found = symbol->name && strcmp(symbol->name, name) == 0;
        *address = symbol->address;
    }
    binary_free(binary);
    return found;
}

bool place_resolve(const struct program *program, const char *option, const char *place,
                   char resolved[PLACE_SIZE], struct error *error)
{
    char module[PLACE_SIZE];
    const char *name = split(place, module);
    struct elf_file file;
    uint64_t address, offset;
    if (snprintf(resolved, PLACE_SIZE, "%s", place) >= PLACE_SIZE)
        return error_set(error, "the %s symbol is too long; give its address", option);
    if (!*name || strstr(place, "::"))
        return error_set(error,
                         "%s takes [MODULE:]SYMBOL or [MODULE:]ADDRESS, not '%s'; give a C++ "
                         "symbol as 'nm' shows it without -C",
                         option, place);
    if (module[0] && !is_program(program, module))
        return true;
    if (!elf_file_open(&file, program->path, program->path, error))
        return false;
    bool located = elf_file_find_place(&file, name, &address) ||
                   find_go_function(program->path, name, &address);
    bool in_code = located && elf_file_code_offset(&file, address, &offset);
    elf_file_close(&file);

    if (located && !in_code)
        return error_set(error,
                         "%s %s is not in the code of '%s'; give the address as 'objdump -d' "
                         "shows it, without a disassembler's image base",
                         option, place, program->path);
    if (located)
        snprintf(resolved, PLACE_SIZE, "@%" PRIx64, address);
    return located || !module[0] ||
           error_set(error, "'%s' has no symbol '%s'; for a stripped file, give %s an address",
                     program->path, name, option);
}

static bool find(const struct elf_file *file, const char *name, bool has_module, uint64_t *address)
{
    if (name[0] == '@') {
        *address = strtoull(name + 1, NULL, 16);
        return true;
    }
    return has_module ? elf_file_find_place(file, name, address)
                      : elf_file_find_symbol(file, name, true, address);
}

uint64_t place_address_in(const struct program *program, const char *resolved,
                          const struct target_mapping *mapping)
{
    char module[PLACE_SIZE];
    const char *name = split(resolved, module), *path = mapping->path;
    struct elf_file file;
    uint64_t address, offset;
    if (!name[0] || (name[0] == '@' && strcmp(path, program->path) != 0) ||
        (module[0] && !target_name_matches(module, path)) ||
        !elf_file_open(&file, path, path, &(struct error){0}))
        return 0;
    bool found = find(&file, name, module[0], &address) &&
                 elf_file_code_offset(&file, address, &offset) &&
                 offset - mapping->offset < mapping->size;
    elf_file_close(&file);
    return found ? mapping->address + (offset - mapping->offset) : 0;
}

void place_name(const struct program *program, const struct target_mapping *mapping,
                uint64_t address, char place[PLACE_SIZE])
{
    uint64_t offset = address - mapping->address + mapping->offset, linked = offset, found;
    bool is_own = strcmp(mapping->path, program->path) == 0;
    int used = snprintf(place, PLACE_SIZE, "%s%s", is_own ? "" : basename(mapping->path),
                        is_own ? "" : ":");
    const char *symbol = NULL;
    struct elf_file file;
    GElf_Phdr segment;
    if (elf_file_open(&file, mapping->path, "", &(struct error){0})) {
        for (int index = 0; elf_file_next_segment(&file, PT_LOAD, &index, &segment);)
            if (offset - segment.p_offset < segment.p_filesz)
                linked = offset - segment.p_offset + segment.p_vaddr;
        symbol = elf_file_function_at(&file, linked);
    }
    /* Several static functions may have one name. */
    if (symbol && strlen(symbol) < PLACE_SIZE / 2 &&
        elf_file_find_symbol(&file, symbol, true, &found) && found == linked)
        snprintf(place + used, PLACE_SIZE - (size_t)used, "%s", symbol);
    else
        snprintf(place + used, PLACE_SIZE - (size_t)used, "0x%" PRIx64, linked);
    elf_file_close(&file);
}
