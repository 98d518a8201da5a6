/* The flow: the blocks or instructions that ran, in order, with the events between them. */
#ifndef PTEDGE_FLOW_H
#define PTEDGE_FLOW_H

#include "event.h"
#include "image.h"

/* Instructions that ran one after the other, through direct jumps and calls. A block ends at a
 * branch that needs trace, at an event, and where the flow leaves its section. */
struct ptedge_block {
    struct ptedge_location start;
    uint64_t last;          /* the address of the last instruction */
    uint16_t count;         /* of instructions; at least 1 */
    enum ptedge_class kind; /* of the last one */
    enum ptedge_mode mode;
    bool speculative;    /* in a transaction, which may abort */
    bool spans_sections; /* the last instruction does */
    bool split;          /* it ends only because `count` could hold no more */
};

struct ptedge_instruction {
    struct ptedge_location location;
    uint8_t bytes[PTEDGE_INSTRUCTION_MAX_SIZE];
    uint8_t size;
    enum ptedge_class kind;
    enum ptedge_mode mode;
    bool speculative, spans_sections;
    bool starts_block;
};

enum ptedge_item_type {
    PTEDGE_ITEM_BLOCK,
    PTEDGE_ITEM_INSTRUCTION,
    PTEDGE_ITEM_EVENT, /* any but TNT and TIP, which become blocks */
};

struct ptedge_item {
    enum ptedge_item_type type;
    union {
        struct ptedge_block block;
        struct ptedge_instruction instruction;
        struct ptedge_event event;
    };
};

/* Where an iterator is, as of the last item or error. */
struct ptedge_flow_state {
    uint64_t offset;      /* of the event that led to the item, or of the fault */
    uint64_t sync_offset; /* of the last PSB read */
    uint64_t address;     /* of the instruction at fault; else as far as the flow has been read */
    struct ptedge_time time;
    struct ptedge_space space;
    bool enabled; /* whether tracing is on */
};

typedef struct ptedge_flow ptedge_flow;

/* An iterator over blocks, or with PTEDGE_INSTRUCTIONS over instructions. It keeps what it learns
 * of the code in `cache_size` bytes, from trace to trace; the result never depends on that size.
 * `config` may be NULL. Returns NULL if `image` is, or if out of memory. */
PTEDGE_API ptedge_flow *ptedge_flow_new(ptedge_image *image, const struct ptedge_config *config,
                                        unsigned options, size_t cache_size);
PTEDGE_API void ptedge_flow_free(ptedge_flow *flow);

/* Starts on a trace, whose bytes must stay until the next. Sync first, unless the trace is known
 * to begin at a packet with tracing off. */
PTEDGE_API void ptedge_flow_set_trace(ptedge_flow *flow, const void *trace, size_t size);

/* Reads code from another image, as after a context switch. Each image must outlive the iterator.
 * A switch, like any change to an image, is exact after an event; after a block it applies from
 * the next packet on. With NULL, reading gives PTEDGE_ERROR_ARGUMENT. */
PTEDGE_API void ptedge_flow_set_image(ptedge_flow *flow, ptedge_image *image);

/* As ptedge_events_sync. */
PTEDGE_API enum ptedge_status ptedge_flow_sync(ptedge_flow *flow, enum ptedge_sync how,
                                               uint64_t offset);

/* Reads an item. The flow goes as far as the trace proves, and up to a fault. PTEDGE_END and errors
 * repeat until a sync or resync. */
PTEDGE_API enum ptedge_status ptedge_flow_next(ptedge_flow *flow, struct ptedge_item *item);

/* After an error, goes on at the next address that surely gives the position, which is often sooner
 * than the next PSB. A TIP that follows skipped TNT bits does so only with `no_deferred_tips`. If
 * tracing is off there, the next item is a DISABLED event. Fails if the packets themselves are
 * damaged, and then only a sync helps. */
PTEDGE_API enum ptedge_status ptedge_flow_resync(ptedge_flow *flow);

PTEDGE_API struct ptedge_flow_state ptedge_flow_state(const ptedge_flow *flow);

#endif
