/* Code that came from no ELF file: raw images, page dumps and generated code. All of it in one
 * aligned 4 GiB is one module, which does not depend on the order of runs and is as much as drcov
 * can address. */
#include "libdecode/image/image.h"
#include "report/report.h"

#include <string.h>

#define MAX_GUESS_STEPS 64

static const struct ptedge_space any_space = {PTEDGE_ANY_SPACE, PTEDGE_ANY_SPACE};

struct piece {
    uint64_t address;
    ARRAY(uint8_t) bytes;
};

struct pieces {
    ARRAY(struct piece) all;
};

/* Adjacent sections, such as pages, are joined: an instruction may span them. */
static void append(struct pieces *pieces, const struct image_code *code)
{
    struct piece *piece = pieces->all.count ? &pieces->all.items[pieces->all.count - 1] : NULL;
    if (!piece || code->location.address != piece->address + piece->bytes.count) {
        PUSH(pieces->all, (struct piece){.address = code->location.address});
        piece = &pieces->all.items[pieces->all.count - 1];
    }
    if (!ARRAY_RESERVE(piece->bytes, code->size))
        out_of_memory();
    memcpy(piece->bytes.items + piece->bytes.count, code->bytes, code->size);
    piece->bytes.count += (uint32_t)code->size;
}

/* Cuts `code` at the next edge of what the binary has. True if it has none of what is left. */
static bool cut_to_new(const struct binary *binary, struct image_code *code)
{
    uint64_t address = code->location.address, room = UINT64_MAX;
    const struct region *known = binary_code_at(binary, address);
    uint32_t next = INDEX_BELOW(binary->code, address) + 1;
    if (known)
        room = known->size - (address - known->address);
    else if (next < binary->code.count)
        room = binary->code.items[next].address - address;
    if (room < code->size)
        code->size = room;
    return !known;
}

void module_load_raw(struct module *module, ptedge_image *image)
{
    uint64_t address = module->identity << 32, last = address + UINT32_MAX;
    struct pieces pieces = {0};
    while (image_next_address(image, &address) && address < last) {
        struct image_code code;
        if (!image_find(image, any_space, address, &code)) {
            if (code.out_of_memory)
                out_of_memory();
            break;
        }
        if (code.size > last - address)
            code.size = last - address;
        if (cut_to_new(module->binary, &code) && code.traced && !code.location.module)
            append(&pieces, &code);
        address += code.size;
    }
    for (uint32_t i = 0; i < pieces.all.count; i++) {
        const struct piece *piece = &pieces.all.items[i];
        binary_add_raw(module->binary, piece->address, piece->bytes.items, piece->bytes.count);
    }
    ARRAY_FREE(pieces.all);
    binary_sort(module->binary);
}

static bool leads_to_branch(const struct binary *binary, uint64_t address, const uint64_t *branches,
                            uint32_t count)
{
    struct x86_instruction instruction;
    for (unsigned i = 0; i < MAX_GUESS_STEPS && binary_decode(binary, address, &instruction); i++) {
        if (instruction.kind >= PTEDGE_CLASS_CONDITIONAL)
            return index_at(branches, count, sizeof *branches, address) != NO_INDEX;
        address += instruction.size;
    }
    return false;
}

enum ptedge_mode module_guess_mode(const struct module *module, const struct ptedge_edge *edges,
                                   uint32_t count)
{
    if (module->identity)
        return PTEDGE_MODE_64;
    uint64_t *branches = zeroed(count, sizeof *branches);
    for (uint32_t i = 0; i < count; i++)
        branches[i] = edges[i].from.address;
    qsort(branches, count, sizeof *branches, compare_addresses);

    struct binary trial = *module->binary;
    enum ptedge_mode best = PTEDGE_MODE_64;
    uint32_t best_score = 0;
    for (trial.mode = PTEDGE_MODE_64; trial.mode >= PTEDGE_MODE_16; trial.mode--) {
        uint32_t score = 0;
        for (uint32_t i = 0; i < count; i++)
            score += leads_to_branch(&trial, edges[i].to.address, branches, count);
        if (score > best_score) {
            best = trial.mode;
            best_score = score;
        }
    }
    free(branches);
    return best;
}
