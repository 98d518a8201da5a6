#include "feedback/operands.h"

#include "feedback/extra_target.h"
#include "libdecode/tools.h"

#include <sys/param.h>

struct operand_reader {
    struct extra_target extra;
    struct probe_memory *memory;
    ARRAY(struct site) sites;
    ARRAY(uint8_t) hits;
};

struct operand_reader *operand_reader_open(const struct runner_options *options,
                                           struct error *error)
{
    struct operand_reader *reader = calloc(1, sizeof *reader);

    if (!reader) {
        error_no_memory(error);
        return NULL;
    }
    reader->extra = extra_target_like(options);
    reader->extra.options.source = target_source_named("native");
    reader->extra.options.probe = true;
    if (!extra_target_open(&reader->extra, error)) {
        operand_reader_close(reader);
        return NULL;
    }
    reader->memory = target_probes(reader->extra.target);
    return reader;
}

void operand_reader_close(struct operand_reader *reader)
{
    if (!reader)
        return;
    extra_target_close(&reader->extra);
    ARRAY_FREE(reader->sites);
    ARRAY_FREE(reader->hits);
    free(reader);
}

static struct ptedge_location moved(struct ptedge_location place, int32_t distance)
{
    place.address += (uint64_t)distance;
    place.offset += (uint64_t)distance;
    return place;
}

static void learn_site(struct operand_reader *reader, uint32_t number)
{
    struct probe probe = reader->memory->probes[number];
    struct site *site = &reader->sites.items[number];

    *site = (struct site){
        .kind = MIN(probe.kind, COMPARES_ARGUMENTS),
        .flags = probe.flags,
        .is_known = true,
        .branch_count = MIN(probe.branch_count, MOST_PROBE_BRANCHES),
        .place = image_locate(target_image(reader->extra.target), probe.address),
    };
    for (unsigned i = 0; i < site->branch_count; i++) {
        site->branches[i].at = moved(site->place, probe.branches[i].at);
        site->branches[i].not_taken = moved(site->place, probe.branches[i].not_taken);
        site->branches[i].taken = moved(site->place, probe.branches[i].taken);
    }
}

static bool has_valid_sizes(const struct site *site, const struct comparison *comparison)
{
    unsigned size = comparison->sizes[0], other = comparison->sizes[1];

    if (!size || !other || MAX(size, other) > LARGEST_OPERAND)
        return false;
    if (site->kind == COMPARES_FLOATS && size < sizeof(float))
        return false;
    return site->kind == COMPARES_ARGUMENTS ||
           (size == other && (site->kind == COMPARES_BYTES || (size <= 8 && powerof2(size))));
}

static bool take_readings(struct operand_reader *reader, comparison_list *list)
{
    const struct probe_memory *memory = reader->memory;
    uint32_t site_count = memory->probe_count, count = memory->reading_count;

    site_count = MIN(site_count, MOST_PROBES);
    count = MIN(count, MOST_READINGS);
    list->count = reader->hits.count = 0;
    if (!ARRAY_COVER(reader->sites, site_count) || !ARRAY_COVER(reader->hits, site_count) ||
        !ARRAY_RESERVE(*list, count))
        return false;
    for (const struct reading *from = memory->readings; from < memory->readings + count; from++) {
        struct comparison *to = &list->items[list->count];
        to->site = from->probe;
        to->length = from->length;
        memcpy(to->sizes, from->sizes, sizeof to->sizes);
        memcpy(to->operands, from->operands, sizeof to->operands);
        if (to->site >= site_count || reader->hits.items[to->site] == MOST_HITS)
            continue;
        if (!reader->sites.items[to->site].is_known)
            learn_site(reader, to->site);
        to->hit = reader->hits.items[to->site]++;
        list->count += has_valid_sizes(&reader->sites.items[to->site], to);
    }
    return true;
}

bool operands_read(struct operand_reader *reader, const struct target_input *input,
                   struct site_budgets budgets, unsigned timeout_ms, comparison_list *list,
                   struct target_result *result, struct error *error)
{
    struct probe_memory *memory = reader->memory;
    uint32_t count = memory->probe_count;

    count = MIN(count, MOST_PROBES);
    memset(memory->budgets, budgets.others, count);
    if (budgets.count)
        memcpy(memory->budgets, budgets.items, MIN(budgets.count, count));
    memory->first_budget = budgets.others;
    memory->reading_count = 0;
    return extra_target_run(&reader->extra, input, timeout_ms, result, error) &&
           (take_readings(reader, list) || error_no_memory(error));
}

const struct site *operand_site(const struct operand_reader *reader, uint32_t number)
{
    return &reader->sites.items[number];
}

uint32_t operand_site_count(const struct operand_reader *reader)
{
    return reader->sites.count;
}
