/* The same work as with_libipt.c: from the first PSB, every block or instruction and every event is
 * handed to the caller, one a call. Both keep what they learnt of the code from trace to trace. */
#include "tests/bench/decoders.h"

static void *open_flow(const struct trace_set *set, unsigned options)
{
    struct ptedge_config config = {.errata = PTEDGE_BDM70};

    return ptedge_flow_new(trace_set_image(set), &config, options, PTEDGE_DEFAULT_CACHE_SIZE);
}

static void *open_for_blocks(const struct trace_set *set)
{
    return open_flow(set, 0);
}

static void *open_for_instructions(const struct trace_set *set)
{
    return open_flow(set, PTEDGE_INSTRUCTIONS);
}

static bool read_items(void *flow, const struct trace *trace)
{
    struct ptedge_item item;

    ptedge_flow_set_trace(flow, trace->bytes, trace->size);
    enum ptedge_status status = ptedge_flow_sync(flow, PTEDGE_SYNC_FORWARD, 0);
    while (status == PTEDGE_OK)
        status = ptedge_flow_next(flow, &item);
    return status == PTEDGE_END;
}

const struct decoder ptedge_blocks = {.open = open_for_blocks, .decode = read_items};
const struct decoder ptedge_instructions = {.open = open_for_instructions, .decode = read_items};
