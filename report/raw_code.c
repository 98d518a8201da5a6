/* Code that came from no ELF file: raw images, page dumps and generated code. All of it in one
 * aligned 4 GiB is one module, which does not depend on the order of runs and is as much as drcov
 * can address. */
#include "report/report.h"

#include <errno.h>

#define MAX_GUESS_INSTRUCTIONS 64

/* Cuts `code` at the next edge of what the binary has. True if it has none of what is left. */
static bool cut_to_new(const struct binary *binary, struct ptedge_code *code)
{
    uint64_t address = code->start.address, room = UINT64_MAX;
    const struct binary_range *known = binary_code_at(binary, address);
    uint32_t next = INDEX_BELOW(binary->code, address) + 1;
    if (known)
        room = known->size - (address - known->address);
    else if (next < binary->code.count)
        room = binary->code.items[next].address - address;
    if (room < code->size)
        code->size = room;
    return !known;
}

static bool copy_code(struct binary *binary, ptedge_image *image, uint64_t address, size_t size)
{
    uint8_t *bytes = malloc(size);
    errno = 0;
    if (bytes && (size = ptedge_image_read(image, NULL, address, bytes, size)) && errno != ENOMEM)
        return binary_add_raw(binary, address, bytes, size);
    bool fine = bytes && errno != ENOMEM;
    free(bytes);
    return fine;
}

bool module_load_raw(struct module *module, ptedge_image *image)
{
    uint64_t address = module->identity << 32, last = address + UINT32_MAX;
    ARRAY(struct binary_range) found = {0};
    struct ptedge_code code;
    bool fine = true;
    for (; fine && ptedge_image_next_code(image, NULL, address, &code) &&
           (address = code.start.address) < last;
         address += code.size) {
        struct binary_range *previous = found.count ? &found.items[found.count - 1] : NULL;
        if (code.size > last - address)
            code.size = last - address;
        if (!cut_to_new(module->binary, &code) || !code.traced || code.start.module)
            continue;
        /* Adjacent sections, such as pages, are joined: an instruction may span them. */
        if (previous && address == previous->address + previous->size)
            previous->size += code.size;
        else
            fine = ARRAY_PUSH(found, (struct binary_range){.address = address, .size = code.size});
    }
    for (uint32_t i = 0; fine && i < found.count; i++)
        fine = copy_code(module->binary, image, found.items[i].address, found.items[i].size);
    ARRAY_FREE(found);
    binary_sort(module->binary);
    return fine;
}

static bool leads_to_branch(const struct binary *binary, uint64_t address, const uint64_t *branches,
                            uint32_t count)
{
    struct x86_instruction instruction;
    for (unsigned i = 0; i < MAX_GUESS_INSTRUCTIONS && binary_decode(binary, address, &instruction);
         i++) {
        if (instruction.kind >= PTEDGE_CLASS_CONDITIONAL)
            return index_at(branches, count, sizeof *branches, address) != NO_INDEX;
        address += instruction.size;
    }
    return false;
}

bool module_guess_mode(struct module *module, const struct ptedge_edge *edges, uint32_t count)
{
    if (module->identity)
        return true; /* it lies above 4 GiB */
    uint64_t *branches = calloc(count, sizeof *branches);
    if (!branches)
        return false;
    for (uint32_t i = 0; i < count; i++)
        branches[i] = edges[i].from.address;
    qsort(branches, count, sizeof *branches, compare_addresses);

    struct binary trial = *module->binary;
    uint32_t best_score = 0;
    for (trial.mode = PTEDGE_MODE_64; trial.mode >= PTEDGE_MODE_16; trial.mode--) {
        uint32_t score = 0;
        for (uint32_t i = 0; i < count; i++)
            score += leads_to_branch(&trial, edges[i].to.address, branches, count);
        if (score > best_score) {
            module->binary->mode = trial.mode;
            best_score = score;
        }
    }
    free(branches);
    return true;
}
