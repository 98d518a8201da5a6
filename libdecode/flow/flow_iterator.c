/* Joins the follower's marks into blocks, and splits those into instructions. */
#include "libdecode/flow/follower.h"
#include "libdecode/tools.h"

#include <string.h>

struct ptedge_flow {
    /* With PTEDGE_INSTRUCTIONS: what is left of the current range, and of the current block. */
    const struct listed_instruction *listed;
    const struct instruction_range *range;
    struct ptedge_location location;
    uint32_t left;
    uint32_t next_mark, end_mark;

    bool turn_has_begun; /* one of its blocks has been reported */
    bool has_stopped;    /* its error has */
    struct follower follower;
    bool lacks_image;
};

static inline const struct instruction_range *range_at(const struct follower *follower,
                                                       uint32_t position)
{
    return &follower->ranges.by_link.items[mark_id(follower->walk.trail.marks.items[position])];
}

static inline const struct ptedge_location *start_of(const struct follower *follower,
                                                     const struct instruction_range *range)
{
    return &follower->walk.graph.blocks.items[range->block].start;
}

/* Joins the next marks into a block. False if they hold no instructions. */
__attribute__((always_inline)) static inline bool take_block(ptedge_flow *flow,
                                                             struct ptedge_block *block)
{
    struct follower *follower = &flow->follower;
    struct follower_state *now = &follower->now;
    uint32_t read = now->read;
    const struct instruction_range *first = range_at(follower, read++), *last = first;
    uint32_t count = first->count;
    bool split = false;

    for (; count && !last->ends_block && read < now->end; read++) {
        const struct instruction_range *next = range_at(follower, read);
        if (!next->count)
            continue;
        if (next->section != first->section || (split = count + next->count > UINT16_MAX))
            break;
        count += next->count;
        last = next;
    }
    now->read = read;
    if (!count)
        return false;
    if (flow->turn_has_begun)
        now->offset = now->later_offset;
    flow->turn_has_begun = true;
    block->start = *start_of(follower, first);
    block->last = start_of(follower, last)->address + last->last_offset;
    block->count = (uint16_t)count;
    block->kind = last->kind;
    block->mode = first->mode;
    block->speculative = now->speculative;
    block->spans_sections = last->spans_sections;
    block->split = split;
    return true;
}

/* Reads the next block, or else the next event. `next_mark` is left at the block's first. */
__attribute__((always_inline)) static inline enum ptedge_status next_block(ptedge_flow *flow,
                                                                           struct ptedge_item *item)
{
    struct follower *follower = &flow->follower;
    struct follower_state *now = &follower->now;

    for (;;) {
        if (now->read < now->end) {
            flow->next_mark = now->read;
            item->type = PTEDGE_ITEM_BLOCK;
            if (take_block(flow, &item->block))
                return PTEDGE_OK;
        } else if (now->reports_event) {
            item->type = PTEDGE_ITEM_EVENT;
            follower_report_event(follower, &item->event);
            return PTEDGE_OK;
        } else if (now->status != PTEDGE_OK) {
            now->offset = now->later_offset;
            flow->has_stopped = true;
            return now->status;
        } else {
            flow->turn_has_begun = false;
            follower_take_turn(follower);
        }
    }
}

static inline void take_instruction(ptedge_flow *flow, struct ptedge_item *item)
{
    const struct listed_instruction *listed = flow->listed++;
    struct ptedge_instruction *instruction = &item->instruction;
    const struct instruction_range *range = flow->range;

    item->type = PTEDGE_ITEM_INSTRUCTION;
    instruction->location = flow->location;
    memcpy(instruction->bytes, listed->bytes, sizeof instruction->bytes);
    instruction->size = listed->size;
    instruction->kind = --flow->left ? PTEDGE_CLASS_OTHER : range->kind;
    instruction->mode = range->mode;
    instruction->speculative = flow->follower.now.speculative;
    instruction->spans_sections = range->spans_sections;
    instruction->starts_block = false;
    flow->location.address += listed->size;
    flow->location.offset += listed->size;
}

/* Reads the first instruction of the next range, or else the next event. */
__attribute__((noinline)) static enum ptedge_status next_range(ptedge_flow *flow,
                                                               struct ptedge_item *item)
{
    struct follower *follower = &flow->follower;
    bool starts_block = false;

    do {
        if (flow->next_mark >= flow->end_mark) {
            flow->end_mark = 0;
            enum ptedge_status status = next_block(flow, item);
            if (status != PTEDGE_OK || item->type == PTEDGE_ITEM_EVENT)
                return status;
            flow->end_mark = follower->now.read;
            starts_block = true;
        }
        flow->range = range_at(follower, flow->next_mark++);
    } while (!flow->range->count);
    flow->left = flow->range->count;
    flow->listed = instruction_ranges_listing(&follower->ranges, flow->range);
    flow->location = *start_of(follower, flow->range);
    take_instruction(flow, item);
    item->instruction.starts_block = starts_block;
    return PTEDGE_OK;
}

__attribute__((noinline)) static enum ptedge_status read_block(ptedge_flow *flow,
                                                               struct ptedge_item *item)
{
    return next_block(flow, item);
}

enum ptedge_status ptedge_flow_next(ptedge_flow *flow, struct ptedge_item *item)
{
    if (flow->lacks_image)
        return PTEDGE_ERROR_ARGUMENT;
    if (flow->left) {
        take_instruction(flow, item);
        return PTEDGE_OK;
    }
    return flow->follower.events.options & PTEDGE_INSTRUCTIONS ? next_range(flow, item)
                                                               : read_block(flow, item);
}

static void restart(ptedge_flow *flow)
{
    flow->left = flow->end_mark = 0;
    flow->has_stopped = false;
    follower_restart(&flow->follower);
}

ptedge_flow *ptedge_flow_new(ptedge_image *image, const struct ptedge_config *config,
                             unsigned options, size_t cache_size)
{
    ptedge_flow *flow = image ? calloc(1, sizeof *flow) : NULL;

    if (!flow)
        return NULL;
    struct follower *follower = &flow->follower;
    if (config)
        follower->events.config = *config;
    follower->events.options = options;
    follower->walk.config = &follower->events.config;
    follower->walk.guesses = true;
    follower->image = image;
    follower->cache_size = cache_size;
    ptedge_flow_set_trace(flow, NULL, 0);
    return flow;
}

void ptedge_flow_free(ptedge_flow *flow)
{
    if (!flow)
        return;
    walk_free(&flow->follower.walk);
    instruction_ranges_free(&flow->follower.ranges);
    free(flow);
}

void ptedge_flow_set_trace(ptedge_flow *flow, const void *trace, size_t size)
{
    event_iterator_start(&flow->follower.events, trace, size);
    restart(flow);
}

size_t flow_bytes_read(const ptedge_flow *flow)
{
    return flow->follower.events.cursor.offset;
}

void flow_continue(ptedge_flow *flow, const void *trace, size_t size)
{
    event_iterator_continue(&flow->follower.events, trace, size);
    if (flow->follower.now.status == PTEDGE_END) {
        flow->follower.now.status = PTEDGE_OK;
        flow->has_stopped = false;
    }
}

void ptedge_flow_set_image(ptedge_flow *flow, ptedge_image *image)
{
    flow->lacks_image = !image;
    flow->follower.image = image ? image : flow->follower.image;
    flow->follower.image_may_differ = true;
}

enum ptedge_status ptedge_flow_sync(ptedge_flow *flow, enum ptedge_sync how, uint64_t offset)
{
    enum ptedge_status status = ptedge_events_sync(&flow->follower.events, how, offset);

    if (status != PTEDGE_END && status != PTEDGE_ERROR_NO_SYNC && status != PTEDGE_ERROR_ARGUMENT)
        restart(flow);
    return status;
}

enum ptedge_status ptedge_flow_resync(ptedge_flow *flow)
{
    if (!flow->has_stopped)
        return PTEDGE_ERROR_ARGUMENT;
    enum ptedge_status status = follower_resync(&flow->follower);
    flow->follower.now.offset = flow->follower.now.later_offset;
    flow->has_stopped = status != PTEDGE_OK;
    return status;
}

struct ptedge_flow_state ptedge_flow_state(const ptedge_flow *flow)
{
    const struct follower *follower = &flow->follower;
    const struct follower_state *now = &follower->now;
    bool in_blocks = now->read < now->end || flow->left || flow->next_mark < flow->end_mark;

    return (struct ptedge_flow_state){
        .offset = now->offset,
        .sync_offset = follower->events.sync_offset,
        .address = flow->has_stopped ? now->fault_address : follower->walk.state.ip,
        .time = follower->event.time,
        .space = now->space,
        .enabled =
            follower_is_on(follower) || in_blocks || (now->reports_event && flow->turn_has_begun),
    };
}
