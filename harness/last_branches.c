#include "harness/last_branches.h"

#include "libdecode/tools.h"

#include <string.h>

/* Several times the distance between PSBs, at which decoding can start. */
#define TAIL_BYTES (UINT32_C(256) << 10)

static void begin_run(void *context)
{
    struct last_branches *branches = context;

    for (uint32_t i = 0; i < branches->tails.count; i++)
        branches->tails.items[i].run_start = branches->tails.items[i].bytes.count;
}

static void drop_start(struct trace_tail *tail, uint32_t size)
{
    tail->bytes.count -= size;
    if (tail->bytes.count)
        memmove(tail->bytes.items, tail->bytes.items + size, tail->bytes.count);
    tail->run_start = tail->run_start > size ? tail->run_start - size : 0;
}

static bool keep_trace(void *context, const struct target_stream *stream, const void *bytes,
                       size_t size)
{
    struct last_branches *branches = context;

    if (!size)
        return true;
    if (!ARRAY_COVER(branches->tails, stream->number + 1))
        return false;

    struct trace_tail *tail = &branches->tails.items[stream->number];
    if (tail->tid != stream->tid)
        drop_start(tail, tail->bytes.count);
    else if (tail->bytes.count > 2 * TAIL_BYTES)
        drop_start(tail, tail->bytes.count - TAIL_BYTES);
    if (!ARRAY_RESERVE(tail->bytes, size))
        return false;
    memcpy(tail->bytes.items + tail->bytes.count, bytes, size);
    tail->bytes.count += (uint32_t)size;
    tail->tid = stream->tid;
    tail->image = stream->image;
    return true;
}

static void note_gap(void *context, const struct target_stream *stream)
{
    struct last_branches *branches = context;

    if (stream->number < branches->tails.count)
        drop_start(&branches->tails.items[stream->number],
                   branches->tails.items[stream->number].bytes.count);
}

struct target_sink last_branches_sink(struct last_branches *branches)
{
    return (struct target_sink){
        .context = branches, .begin = begin_run, .trace = keep_trace, .gap = note_gap};
}

struct tail_reader {
    ptedge_image *image;
    struct branch_history history;
    bool open; /* the newest branch has yet to arrive somewhere */
};

static void arrive(struct tail_reader *reader, bool has_to, uint64_t to, bool left)
{
    if (!reader->open)
        return;
    struct taken_branch *newest = &reader->history.branches[reader->history.count - 1];
    newest->has_to = has_to;
    newest->to = image_locate(reader->image, to);
    newest->left = left;
    reader->open = false;
}

static void follow_item(struct tail_reader *reader, const struct ptedge_item *item)
{
    struct branch_history *history = &reader->history;

    if (item->type == PTEDGE_ITEM_BLOCK) {
        arrive(reader, true, item->block.start.address, false);
        history->stopped = false;
        reader->open = item->block.kind >= PTEDGE_CLASS_CONDITIONAL;
        if (reader->open && history->count == LAST_BRANCHES)
            memmove(history->branches, history->branches + 1,
                    --history->count * sizeof *history->branches);
        if (reader->open)
            history->branches[history->count++] = (struct taken_branch){
                .kind = item->block.kind, .from = image_locate(reader->image, item->block.last)};
    } else if (item->event.type == PTEDGE_EVENT_DISABLED) {
        arrive(reader, item->event.has_to, item->event.to, true);
        history->stopped = false;
    } else if (item->event.type == PTEDGE_EVENT_ASYNC_DISABLED) {
        arrive(reader, item->event.has_at, item->event.at, false);
        history->stopped = item->event.has_at;
        history->stop = image_locate(reader->image, item->event.at);
    } else if (item->event.type == PTEDGE_EVENT_OVERFLOW) {
        history->count = 0;
        history->stopped = reader->open = false;
    }
}

static void follow_tail(ptedge_flow *flow, const struct trace_tail *tail,
                        struct tail_reader *reader)
{
    struct ptedge_item item;
    enum ptedge_status status;

    ptedge_flow_set_trace(flow, tail->bytes.items, tail->bytes.count);
    while ((status = ptedge_flow_sync(flow, PTEDGE_SYNC_FORWARD, 0)) != PTEDGE_END &&
           status != PTEDGE_ERROR_MEMORY) {
        do {
            while ((status = ptedge_flow_next(flow, &item)) == PTEDGE_OK)
                if (ptedge_flow_state(flow).offset >= tail->run_start)
                    follow_item(reader, &item);
            arrive(reader, status != PTEDGE_END, ptedge_flow_state(flow).address, false);
        } while (status != PTEDGE_END && ptedge_flow_resync(flow) == PTEDGE_OK);
    }
}

static bool ran(const struct trace_tail *tail)
{
    return tail->bytes.count > tail->run_start;
}

bool last_branches_visit(const struct last_branches *branches, struct target *target,
                         pid_t first_thread,
                         void (*visit)(void *context, const struct branch_history *history),
                         void *context)
{
    const struct trace_tail *tails = branches->tails.items;
    ptedge_flow *flow =
        ptedge_flow_new(target_image(target), &target_info(target)->config,
                        PTEDGE_END_ON_CALL | PTEDGE_END_ON_JUMP, PTEDGE_DEFAULT_CACHE_SIZE);
    unsigned threads = 0;

    for (uint32_t i = 0; i < branches->tails.count; i++)
        threads += ran(&tails[i]);
    for (unsigned pass = 0; flow && pass < 2; pass++) {
        for (uint32_t i = 0; i < branches->tails.count; i++) {
            if (!ran(&tails[i]) || (tails[i].tid == first_thread) != (pass == 0))
                continue;
            struct tail_reader reader = {
                .image = tails[i].image,
                .history = {.tid = tails[i].tid, .is_only_thread = threads == 1}};
            ptedge_flow_set_image(flow, reader.image);
            follow_tail(flow, &tails[i], &reader);
            if (reader.history.count || reader.history.stopped)
                visit(context, &reader.history);
        }
    }
    ptedge_flow_free(flow);
    return flow != NULL;
}

void last_branches_free(struct last_branches *branches)
{
    for (uint32_t i = 0; i < branches->tails.count; i++)
        ARRAY_FREE(branches->tails.items[i].bytes);
    ARRAY_FREE(branches->tails);
}
