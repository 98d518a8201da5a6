/* The address filters of `perf record --filter`. The file holds them as they went to the kernel:
 * "filter OFFSET/SIZE@PATH" or "stop OFFSET/SIZE@PATH", with commas between. One with no path gives
 * an address in the kernel. */
#include "libdecode/perf/file.h"

#include <limits.h>
#include <string.h>

#define MAX_FILTERS 64

static bool parse_filter(char *text, struct perf_filter *filter)
{
    const char *action = strsep(&text, " ");

    filter->stops = strcmp(action, "stop") == 0;
    if (!text || (!filter->stops && strcmp(action, "filter") != 0))
        return false;
    filter->offset = strtoull(text, &text, 0);
    if (*text++ != '/')
        return false;
    filter->size = strtoull(text, &text, 0);
    filter->path = *text == '@' ? text + 1 : NULL;
    return (filter->path || !*text) && filter->size && filter->size <= UINT64_MAX - filter->offset;
}

/* perf keeps a path as it was typed, and a mapping has the one that links led to. */
static bool names_binary(const struct perf_filter *filter, const struct perf_binary *binary)
{
    const char *name = filter->resolved ? filter->resolved : filter->path;

    if (!filter->path || !binary->is_mapped)
        return false;
    return filter->by_name
               ? strcmp(basename(filter->path), basename(binary->path)) == 0
               : strcmp(filter->path, binary->path) == 0 || strcmp(name, binary->path) == 0;
}

static bool names_any_binary(const struct perf_file *file, const struct perf_filter *filter)
{
    for (uint32_t i = 0; i < file->binaries.count; i++)
        if (names_binary(filter, &file->binaries.items[i]))
            return true;
    return false;
}

static bool find_binary(const struct perf_file *file, struct perf_filter *filter)
{
    if (!filter->path)
        return true;
    filter->resolved = realpath(filter->path, NULL);
    filter->by_name = !names_any_binary(file, filter);
    return names_any_binary(file, filter);
}

bool perf_filter_overlap(const struct perf_file *file, const struct perf_filter *filter,
                         const struct perf_mapping *mapping, struct perf_mapping *overlap)
{
    uint64_t first = filter->offset > mapping->offset ? filter->offset : mapping->offset;
    uint64_t skipped = first - mapping->offset, end = filter->offset + filter->size;

    if (!mapping->binary || first >= end || skipped >= mapping->size ||
        !names_binary(filter, &file->binaries.items[mapping->binary - 1]))
        return false;
    uint64_t left = mapping->size - skipped;
    *overlap =
        (struct perf_mapping){mapping->address + skipped, end - first < left ? end - first : left,
                              first, mapping->binary};
    return true;
}

/* False if the configuration has no room. */
static bool add_range(struct ptedge_config *config, bool stops, uint64_t address, uint64_t size)
{
    struct ptedge_filter range = {stops ? PTEDGE_FILTER_STOP : PTEDGE_FILTER_TRACE, address,
                                  address + (size - 1)};

    for (struct ptedge_filter *slot = config->filters; slot < config->filters + PTEDGE_FILTERS;
         slot++) {
        if (slot->kind == PTEDGE_FILTER_OFF ||
            (slot->kind == range.kind && slot->first == range.first && slot->last == range.last)) {
            *slot = range;
            return true;
        }
    }
    return false;
}

/* A decoder has one set of ranges for all processes. */
static bool add_ranges(struct perf_file *file, const struct perf_filter *filter)
{
    struct ptedge_config *config = &file->info.config;
    struct perf_mapping overlap;

    if (!filter->path)
        return add_range(config, filter->stops, filter->offset, filter->size);
    for (uint32_t i = 0; i < file->mappings.count; i++)
        if (perf_filter_overlap(file, filter, &file->mappings.items[i], &overlap) &&
            !add_range(config, filter->stops, overlap.address, overlap.size))
            return false;
    return true;
}

void perf_forget_filters(struct perf_file *file)
{
    for (uint32_t i = 0; i < file->filters.count; i++)
        free(file->filters.items[i].resolved);
    ARRAY_FREE(file->filters);
}

enum ptedge_status perf_place_filters(struct perf_file *file)
{
    bool are_known = true, fit = true;

    for (char *rest = file->filter_text; are_known && rest;) {
        struct perf_filter filter = {0};
        if (!ARRAY_RESERVE(file->filters, 1))
            return PTEDGE_ERROR_MEMORY;
        are_known = file->filters.count < MAX_FILTERS &&
                    parse_filter(strsep(&rest, ","), &filter) && find_binary(file, &filter);
        file->filters.items[file->filters.count++] = filter;
    }
    if (!are_known)
        perf_forget_filters(file);
    for (uint32_t i = 0; fit && i < file->filters.count; i++)
        fit = add_ranges(file, &file->filters.items[i]);
    if (!fit)
        memset(file->info.config.filters, 0, sizeof file->info.config.filters);
    file->info.lacks_filters = !are_known || !fit;
    return PTEDGE_OK;
}
