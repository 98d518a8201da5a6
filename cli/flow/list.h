/* Lists the flow of a trace, as ptxed does. */
#ifndef CLI_FLOW_LIST_H
#define CLI_FLOW_LIST_H

#include "cli/flow/text.h"
#include "cli/trace_parts.h"

enum flow_flag {
    FLOW_QUIET = 1 << 0,
    FLOW_ATT = 1 << 1,
    FLOW_NO_TEXT = 1 << 2,
    FLOW_OFFSET = 1 << 3,
    FLOW_TIME = 1 << 4,
    FLOW_BYTES = 1 << 5,
    FLOW_CHECK = 1 << 6,
    FLOW_RESYNC = 1 << 7,
    FLOW_EVENT_TIME = 1 << 8,
    FLOW_EVENT_ADDRESSES = 1 << 9,
    FLOW_TICKS = 1 << 10,
    FLOW_IFLAGS = 1 << 11,
    FLOW_STATISTICS = 1 << 12,
    FLOW_COUNT_INSTRUCTIONS = 1 << 13,
    FLOW_COUNT_BLOCKS = 1 << 14,
    FLOW_VERBOSE = 1 << 15,
    FLOW_SHOW_BLOCKS = 1 << 16,
    FLOW_END_ON_CALL = 1 << 17,
    FLOW_END_ON_JUMP = 1 << 18,
    FLOW_BLOCKS_KEEP_CALIBRATION = 1 << 19,
    FLOW_INSTRUCTIONS_KEEP_CALIBRATION = 1 << 20,
    FLOW_BY_INSTRUCTION = 1 << 21, /* ptxed's instruction decoder, which has no block options */
};

struct flow_totals {
    uint64_t instructions, blocks, events, errors, overflows, failed_checks;
    bool is_perf_data;
    bool suspects_errata; /* an error is of a kind that they cause, and none is worked around */
};

/* Set the first fields and zero the rest. */
struct flow_listing {
    unsigned flags;
    size_t cache_size;
    struct trace_parts *parts;

    struct flow_text text;
    struct flow_totals totals;
};

/* Lists the current part. */
void flow_list(struct flow_listing *listing);

/* In event.c. */
void flow_print_event(const struct ptedge_event *event, unsigned flags);

#endif
