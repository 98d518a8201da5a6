#include "tests/bench/decoders.h"

#include "feedback/map.h"

#include <string.h>

struct mapper {
    ptedge_coverage *coverage;
    uint8_t map[MAP_SIZE];
};

static void *open_mapper(const struct trace_set *set, size_t cache_size)
{
    static size_t map_size = MAP_SIZE;
    struct mapper *mapper = allocate(sizeof *mapper);

    mapper->coverage = ptedge_coverage_new(trace_set_image(set), NULL, cache_size);
    ptedge_coverage_set_slots(mapper->coverage, ptedge_edge_slot, &map_size);
    return mapper;
}

static void *open_with_memo(const struct trace_set *set)
{
    return open_mapper(set, PTEDGE_DEFAULT_CACHE_SIZE);
}

static void *open_without_memo(const struct trace_set *set)
{
    return open_mapper(set, 0);
}

static bool fill_map(void *handle, const struct trace *trace)
{
    struct mapper *mapper = handle;

    memset(mapper->map, 0, sizeof mapper->map);
    ptedge_coverage_reset(mapper->coverage);
    return ptedge_coverage_feed(mapper->coverage, 0, trace->bytes, trace->size) == PTEDGE_OK &&
           ptedge_coverage_end(mapper->coverage) == PTEDGE_OK &&
           ptedge_coverage_fill(mapper->coverage, mapper->map) == PTEDGE_OK &&
           !ptedge_coverage_summary(mapper->coverage)->errors;
}

const struct decoder ptedge_map = {open_with_memo, fill_map};
const struct decoder ptedge_map_without_memo = {open_without_memo, fill_map};
