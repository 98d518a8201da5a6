/* libxdc's block, address and edge callbacks. */
#include "libdecode/coverage/decoder.h"
#include "libdecode/x86/x86.h"
#include "libdecode/xdc/xdc.h"

#define OUTSIDE UINT64_MAX

#if LIBXDC_RELEASE_VERSION == 1
#define CALL(callback, context, mode, ...) ((void)(mode), (callback)(context, __VA_ARGS__))
#else
#define CALL(callback, context, mode, ...) (callback)(context, mode, __VA_ARGS__)
#endif

static disassembler_mode_t mode_of(enum ptedge_mode mode)
{
    return mode == PTEDGE_MODE_16 ? mode_16 : mode == PTEDGE_MODE_32 ? mode_32 : mode_64;
}

/* The first branch from `address` on, or else the last instruction that can be decoded. */
static uint64_t last_instruction(ptedge_image *image, enum ptedge_mode mode, uint64_t address)
{
    uint8_t bytes[PTEDGE_INSTRUCTION_MAX_SIZE];
    struct x86_instruction instruction = {.kind = PTEDGE_CLASS_OTHER};

    for (uint64_t next = address; instruction.kind < PTEDGE_CLASS_CONDITIONAL;
         next += instruction.size) {
        size_t size = ptedge_image_read(image, NULL, next, bytes, sizeof bytes);
        if (x86_decode(bytes, size, next, mode, &instruction) != PTEDGE_OK)
            break;
        address = next;
    }
    return address;
}

/* Nyx always has this callback set, so it must cost nothing where no code is new. The decoder's
 * cache has the new blocks at its end. It also splits a block where a piece of fetched code ends.
 */
void xdc_report_blocks(struct xdc *xdc)
{
    const struct graph *graph = &xdc->coverage->reader.walk.graph;
    uint32_t id = xdc->blocks_visited <= graph->blocks.count ? xdc->blocks_visited : 0;

    xdc->blocks_visited = graph->blocks.count;
    for (id = id ? id : 1; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        enum ptedge_mode mode = graph->contexts.items[block->context].mode;
        uint64_t first = block->start.address, rest = block_end(block);
        if (!block->traced || !block->count)
            continue;
        uint64_t last = last_instruction(xdc->image, mode, first);
        if (index_add_hash(&xdc->block_starts, XXH3_64bits(&first, sizeof first)))
            xdc->on_block(xdc->block_context, mode_of(mode), first, last);
        if (rest <= last)
            index_add_hash(&xdc->block_starts, XXH3_64bits(&rest, sizeof rest));
    }
}

bool xdc_report_addresses(const struct xdc *xdc, const uint8_t *trace, size_t size)
{
    ptedge_packets *packets = ptedge_packets_new(trace, size, &xdc->config);
    disassembler_mode_t mode = mode_64;
    struct ptedge_packet packet;
    uint64_t address = 0;

    while (packets && ptedge_packets_sync(packets, PTEDGE_SYNC_FORWARD, 0) == PTEDGE_OK) {
        while (ptedge_packets_next(packets, &packet) == PTEDGE_OK) {
            if (packet.type == PTEDGE_PACKET_PSB || packet.type == PTEDGE_PACKET_OVF) {
                address = 0;
            } else if (packet.type == PTEDGE_PACKET_MODE_EXEC) {
                mode = packet.exec.cs_l ? mode_64 : packet.exec.cs_d ? mode_32 : mode_16;
            } else if (packet.type >= PTEDGE_PACKET_TIP && packet.type <= PTEDGE_PACKET_FUP &&
                       packet.ip.form != PTEDGE_IP_SUPPRESSED) {
                address = packet_expand_ip(&packet, address);
                CALL(xdc->on_ip, xdc->ip_context, mode, address);
            }
        }
    }
    ptedge_packets_free(packets);
    return packets != NULL;
}

struct edge_reporter {
    const struct xdc *xdc;
    disassembler_mode_t mode;
    uint64_t last;        /* the last instruction that ran */
    bool is_after_branch; /* it is one, and has yet to arrive somewhere */
    bool is_entering;
};

static void arrive(struct edge_reporter *reporter, uint64_t address)
{
    if (reporter->is_entering || reporter->is_after_branch)
        CALL(reporter->xdc->on_edge, reporter->xdc->edge_context, reporter->mode,
             reporter->is_entering ? OUTSIDE : reporter->last, address);
    reporter->is_entering = reporter->is_after_branch = false;
    reporter->last = address;
}

static void follow_event(struct edge_reporter *reporter, const struct ptedge_event *event)
{
    bool ends = event->type == PTEDGE_EVENT_DISABLED || event->type == PTEDGE_EVENT_ASYNC_DISABLED;

    if (event->type == PTEDGE_EVENT_EXEC_MODE)
        reporter->mode = mode_of(event->mode);
    if (event->is_status)
        return;
    if (event->type == PTEDGE_EVENT_ASYNC_DISABLED || event->type == PTEDGE_EVENT_ASYNC_BRANCH)
        arrive(reporter, event->at);
    else if (ends && event->has_to)
        arrive(reporter, event->to);
    if (ends)
        CALL(reporter->xdc->on_edge, reporter->xdc->edge_context, reporter->mode, reporter->last,
             OUTSIDE);
    if (ends || event->type == PTEDGE_EVENT_ENABLED || event->type == PTEDGE_EVENT_OVERFLOW) {
        reporter->is_entering = event->type == PTEDGE_EVENT_ENABLED;
        reporter->is_after_branch = false;
    }
}

/* Goes on until the trace ends, or its packets are damaged. */
static enum ptedge_status follow_flow(struct edge_reporter *reporter, ptedge_flow *flow)
{
    struct ptedge_item item;
    enum ptedge_status status;

    do {
        while ((status = ptedge_flow_next(flow, &item)) == PTEDGE_OK) {
            if (item.type == PTEDGE_ITEM_EVENT) {
                follow_event(reporter, &item.event);
                continue;
            }
            reporter->mode = mode_of(item.block.mode);
            arrive(reporter, item.block.start.address);
            reporter->last = item.block.last;
            reporter->is_after_branch = item.block.kind >= PTEDGE_CLASS_CONDITIONAL;
        }
        if (status == PTEDGE_END && ptedge_flow_state(flow).enabled)
            arrive(reporter, ptedge_flow_state(flow).address);
        reporter->is_entering = reporter->is_after_branch = false;
    } while (status != PTEDGE_END && ptedge_flow_resync(flow) == PTEDGE_OK);
    return status;
}

bool xdc_report_edges(struct xdc *xdc, const uint8_t *trace, size_t size)
{
    struct edge_reporter reporter = {.xdc = xdc, .mode = mode_64};
    enum ptedge_status status = PTEDGE_OK;

    if (!xdc->flow && !(xdc->flow = ptedge_flow_new(xdc->image, &xdc->config,
                                                    PTEDGE_END_ON_CALL | PTEDGE_END_ON_JUMP,
                                                    PTEDGE_DEFAULT_CACHE_SIZE)))
        return false;
    ptedge_flow_set_trace(xdc->flow, trace, size);
    while (status != PTEDGE_END && status != PTEDGE_ERROR_MEMORY)
        if ((status = ptedge_flow_sync(xdc->flow, PTEDGE_SYNC_FORWARD, 0)) == PTEDGE_OK)
            status = follow_flow(&reporter, xdc->flow);
    return status == PTEDGE_END;
}
