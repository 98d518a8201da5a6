/* Code that is in no module: raw images and page dumps. All of it in one
 * aligned 4 GiB is one module, which does not depend on the order of runs and is as much as drcov
 * can address. */
#include "report/report.h"

#include <errno.h>

#define MAX_GUESS_INSTRUCTIONS 64

static bool copy_code(struct binary *binary, ptedge_image *image, uint64_t address, size_t size)
{
    uint8_t *bytes = malloc(size);
    errno = 0;
    size = bytes ? ptedge_image_read(image, NULL, address, bytes, size) : 0;
    bool fine = bytes && errno != ENOMEM && (!size || binary_add_raw(binary, address, bytes, size));
    free(bytes);
    return fine;
}

bool module_load_raw(struct module *module, ptedge_image *image)
{
    uint64_t address = module->identity << 32, last = address + UINT32_MAX;
    for (struct ptedge_code code; ptedge_image_next_code(image, NULL, address, &code) &&
                                  (address = code.start.address) < last;
         address += code.size) {
        if (code.size > last - address)
            code.size = last - address;
        size_t known = binary_at(module->binary, address).size;
        if (known < code.size && code.traced && !code.start.module &&
            !copy_code(module->binary, image, address + known, code.size - known))
            return false;
    }
    return true;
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
