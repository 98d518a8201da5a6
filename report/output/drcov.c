/* drcov version 2 with module table version 2: the one form that every reader takes. */
#include "report/output/output.h"

#include <inttypes.h>
#include <string.h>

#define PAGE_MASK UINT64_C(0xfff)
#define MAX_ENTRY_SIZE INT16_MAX /* one reader takes the size as signed */
#define FIRST_SPARE_BASE UINT64_C(0x7f0000000000)

struct drcov_entry {
    uint32_t offset;
    uint16_t size, module;
};

static uint64_t image_base(const struct module *module)
{
    uint64_t lowest = module->binary->segments.items[0].address;
    return module->path ? lowest & ~PAGE_MASK : module->known_as ? 0 : lowest;
}

/* This and the next return the number of entries, and write them unless `out` is NULL. */
static uint32_t write_span(uint16_t module, uint64_t offset, uint32_t size, FILE *out)
{
    uint32_t count = 0;
    for (; size && offset <= UINT32_MAX; count++) {
        struct drcov_entry entry = {
            (uint32_t)offset, size < MAX_ENTRY_SIZE ? (uint16_t)size : MAX_ENTRY_SIZE, module};
        if (out)
            fwrite(&entry, sizeof entry, 1, out);
        offset += entry.size;
        size -= entry.size;
    }
    return count;
}

/* Readers mark every byte of an entry, so a block that a fault cut short ends there. */
static uint32_t write_entries(const struct module *module, uint16_t id, FILE *out)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < module->cfg.blocks.count; i++) {
        const struct basic_block *block = &module->cfg.blocks.items[i];
        for (struct block_span span = {0};
             module->blocks[i].hits && block_next_span(module, block, &span);)
            if (span.hits)
                count += write_span(id, span.address - image_base(module), span.size, out);
    }
    return count;
}

static void write_row(const struct module *module, uint16_t id, FILE *out)
{
    const struct binary_range *last =
        &module->binary->segments.items[module->binary->segments.count - 1];
    uint64_t base = image_base(module),
             size = (last->address + last->size - base + PAGE_MASK) & ~PAGE_MASK;
    /* A relocatable file, or generated code, was somewhere else in each run, so it gets a place of
     * its own. */
    if (!base && module->known_as)
        base = FIRST_SPARE_BASE + ((uint64_t)id << 32);
    char path[TEXT_SIZE];
    PRINTABLE(module->path ? module->known_as : module->name, path);
    for (char *comma = path; (comma = strchr(comma, ','));)
        *comma = '_';
    fprintf(out, "%u, 0x%016" PRIx64 ", 0x%016" PRIx64 ", 0x0000000000000000, %s\n", id, base,
            base + size, path);
}

bool write_drcov(const struct report *report, FILE *out, struct error *error)
{
    uint16_t count =
        report->modules.count < UINT16_MAX ? (uint16_t)report->modules.count : UINT16_MAX;
    uint32_t entries = 0;
    (void)error;
    fprintf(out,
            "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: version 2, count %u\n"
            "Columns: id, base, end, entry, path\n",
            count);
    for (uint16_t id = 0; id < count; id++) {
        write_row(report->modules.items[id], id, out);
        entries += write_entries(report->modules.items[id], id, NULL);
    }
    fprintf(out, "BB Table: %" PRIu32 " bbs\n", entries);
    for (uint16_t id = 0; id < count; id++)
        write_entries(report->modules.items[id], id, out);
    return true;
}
