/* drcov version 2 with module table version 2: the one form that every reader takes. */
#include "report/output/output.h"
#include "report/text.h"

#include <inttypes.h>
#include <string.h>

#define PAGE_MASK UINT64_C(0xfff)
#define MAX_ENTRY_SIZE INT16_MAX /* one reader takes the size as signed */
#define FIRST_SPARE_BASE UINT64_C(0x7f0000000000)

struct entry {
    uint32_t offset;
    uint16_t size, module;
};

struct table {
    ARRAY(struct entry) entries;
};

static uint64_t image_base(const struct module *module)
{
    uint64_t lowest = module->binary->segments.items[0].address;
    return module->path ? lowest & ~PAGE_MASK : lowest;
}

static void add_part(struct table *table, uint16_t module, uint64_t offset, uint32_t size)
{
    while (size && offset <= UINT32_MAX) {
        uint16_t piece = size < MAX_ENTRY_SIZE ? (uint16_t)size : MAX_ENTRY_SIZE;
        PUSH(table->entries, (struct entry){(uint32_t)offset, piece, module});
        offset += piece;
        size -= piece;
    }
}

/* Readers mark every byte of an entry, so a block that a fault cut short ends there. */
static void add_module(struct table *table, const struct module *module, uint16_t id)
{
    for (uint32_t i = 0; i < module->cfg.blocks.count; i++) {
        const struct basic_block *block = &module->cfg.blocks.items[i];
        for (struct part part = {0};
             module->blocks[i].hits && block_next_part(module, block, &part);)
            if (part.hits)
                add_part(table, id, part.address - image_base(module), part.size);
    }
}

static void write_row(const struct module *module, uint16_t id, FILE *out)
{
    const struct region *last = &module->binary->segments.items[module->binary->segments.count - 1];
    uint64_t base = image_base(module),
             size = (last->address + last->size - base + PAGE_MASK) & ~PAGE_MASK;
    /* A relocatable file was somewhere else in each run, so it gets a place of its own. */
    if (!base && module->path)
        base = FIRST_SPARE_BASE + ((uint64_t)id << 32);
    char *path = printable_copy(module->path ? module->known_as : module->name);
    for (char *comma = path; (comma = strchr(comma, ','));)
        *comma = '_';
    fprintf(out, "%u, 0x%016" PRIx64 ", 0x%016" PRIx64 ", 0x0000000000000000, %s\n", id, base,
            base + size, path);
    free(path);
}

void write_drcov(const struct report *report, FILE *out)
{
    uint16_t count =
        report->modules.count < UINT16_MAX ? (uint16_t)report->modules.count : UINT16_MAX;
    struct table table = {0};
    fprintf(out,
            "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: version 2, count %u\n"
            "Columns: id, base, end, entry, path\n",
            count);
    for (uint16_t id = 0; id < count; id++) {
        write_row(report->modules.items[id], id, out);
        add_module(&table, report->modules.items[id], id);
    }
    fprintf(out, "BB Table: %" PRIu32 " bbs\n", table.entries.count);
    if (table.entries.count)
        fwrite(table.entries.items, sizeof *table.entries.items, table.entries.count, out);
    ARRAY_FREE(table.entries);
}
