/* Joins the follower's marks into blocks, and splits those into instructions. */
#include "libdecode/flow/follower.h"
#include "ptedge/flow.h"

#include <string.h>

struct ptedge_flow {
    /* With PTEDGE_INSTRUCTIONS: what is left of the current leg, and of the current block. */
    const struct listed_instruction *listed;
    const struct leg *leg;
    struct ptedge_location location;
    uint32_t left;
    uint32_t next_mark, end_mark;

    bool step_has_begun; /* one of its blocks has been reported */
    bool has_stopped;    /* its error has */
    struct follower follower;
};

static inline const struct leg *leg_at(const struct follower *follower, uint32_t position)
{
    return &follower->legs.by_link.items[mark_id(follower->walk.trail.marks.items[position])];
}

static inline const struct ptedge_location *start_of(const struct follower *follower,
                                                     const struct leg *leg)
{
    return &follower->walk.graph.blocks.items[leg->block].start;
}

/* Joins the next marks into a block. False if they hold no instructions. */
__attribute__((always_inline)) static inline bool take_block(ptedge_flow *flow,
                                                             struct ptedge_block *block)
{
    struct follower *follower = &flow->follower;
    struct follower_state *now = &follower->now;
    uint32_t read = now->read;
    const struct leg *first = leg_at(follower, read++), *last = first;
    uint32_t count = first->count;
    bool split = false;

    for (; count && !last->ends_block && read < now->end; read++) {
        const struct leg *next = leg_at(follower, read);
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
    if (flow->step_has_begun)
        now->offset = now->later_offset;
    flow->step_has_begun = true;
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
            flow->step_has_begun = false;
            follower_step(follower);
        }
    }
}

static inline void take_instruction(ptedge_flow *flow, struct ptedge_item *item)
{
    const struct listed_instruction *listed = flow->listed++;
    struct ptedge_instruction *instruction = &item->instruction;
    const struct leg *leg = flow->leg;

    item->type = PTEDGE_ITEM_INSTRUCTION;
    instruction->location = flow->location;
    memcpy(instruction->bytes, listed->bytes, sizeof instruction->bytes);
    instruction->size = listed->size;
    instruction->kind = --flow->left ? PTEDGE_CLASS_OTHER : leg->kind;
    instruction->mode = leg->mode;
    instruction->speculative = flow->follower.now.speculative;
    instruction->spans_sections = leg->spans_sections;
    instruction->starts_block = false;
    flow->location.address += listed->size;
    flow->location.offset += listed->size;
}

/* Reads the first instruction of the next leg, or else the next event. */
__attribute__((noinline)) static enum ptedge_status next_leg(ptedge_flow *flow,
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
        flow->leg = leg_at(follower, flow->next_mark++);
    } while (!flow->leg->count);
    flow->left = flow->leg->count;
    flow->listed = legs_listing(&follower->legs, flow->leg);
    flow->location = *start_of(follower, flow->leg);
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
    if (flow->left) {
        take_instruction(flow, item);
        return PTEDGE_OK;
    }
    return flow->follower.events.options & PTEDGE_INSTRUCTIONS ? next_leg(flow, item)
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
    ptedge_flow *flow = calloc(1, sizeof *flow);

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
    legs_free(&flow->follower.legs);
    free(flow);
}

void ptedge_flow_set_trace(ptedge_flow *flow, const void *trace, size_t size)
{
    event_iterator_start(&flow->follower.events, trace, size);
    restart(flow);
}

void ptedge_flow_set_image(ptedge_flow *flow, ptedge_image *image)
{
    flow->follower.image = image;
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
            follower_is_on(follower) || in_blocks || (now->reports_event && flow->step_has_begun),
    };
}
