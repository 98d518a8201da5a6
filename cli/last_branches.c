#include "cli/last_branches.h"

#include "libdecode/image/image.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Several times the distance between PSBs, at which decoding can start. */
#define TAIL_BYTES (UINT32_C(256) << 10)
#define MAX_STREAMS 64
#define SHOWN 12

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

    if (stream->number >= MAX_STREAMS || !size)
        return true;
    while (branches->tails.count <= stream->number) {
        if (!ARRAY_RESERVE(branches->tails, 1))
            return false;
        branches->tails.items[branches->tails.count++] = (struct trace_tail){0};
    }

    struct trace_tail *tail = &branches->tails.items[stream->number];
    if (tail->bytes.count > 2 * TAIL_BYTES)
        drop_start(tail, tail->bytes.count - TAIL_BYTES);
    if (!ARRAY_RESERVE(tail->bytes, size))
        return false;
    memcpy(tail->bytes.items + tail->bytes.count, bytes, size);
    tail->bytes.count += (uint32_t)size;
    tail->tid = stream->tid;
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

struct branch {
    enum ptedge_class kind;
    uint64_t from, to;
    bool has_to;
    bool left; /* it went to untraced code; with no `to` and not this, the trace ends first */
};

struct history {
    struct branch ring[SHOWN];
    uint64_t count;
    bool open; /* the newest branch has yet to arrive somewhere */
    bool stopped;
    uint64_t stop; /* the instruction that did not run */
};

static struct branch *newest(struct history *history)
{
    return &history->ring[(history->count - 1) % SHOWN];
}

static void arrive(struct history *history, bool has_to, uint64_t to)
{
    if (history->open) {
        newest(history)->has_to = has_to;
        newest(history)->to = to;
    }
    history->open = false;
}

static void follow_item(struct history *history, const struct ptedge_item *item)
{
    if (item->type == PTEDGE_ITEM_BLOCK) {
        arrive(history, true, item->block.start.address);
        history->stopped = false;
        history->open = item->block.kind >= PTEDGE_CLASS_CONDITIONAL;
        if (history->open)
            history->ring[history->count++ % SHOWN] =
                (struct branch){.kind = item->block.kind, .from = item->block.last};
    } else if (item->event.type == PTEDGE_EVENT_DISABLED) {
        if (history->open)
            newest(history)->left = true;
        arrive(history, item->event.has_to, item->event.to);
        history->stopped = false;
    } else if (item->event.type == PTEDGE_EVENT_ASYNC_DISABLED) {
        arrive(history, item->event.has_at, item->event.at);
        history->stopped = item->event.has_at;
        history->stop = item->event.at;
    } else if (item->event.type == PTEDGE_EVENT_OVERFLOW) {
        *history = (struct history){0};
    }
}

static void follow_tail(ptedge_flow *flow, const struct trace_tail *tail, struct history *history)
{
    struct ptedge_item item;
    enum ptedge_status status;

    ptedge_flow_set_trace(flow, tail->bytes.items, tail->bytes.count);
    while ((status = ptedge_flow_sync(flow, PTEDGE_SYNC_FORWARD, 0)) != PTEDGE_END &&
           status != PTEDGE_ERROR_MEMORY) {
        do {
            while ((status = ptedge_flow_next(flow, &item)) == PTEDGE_OK)
                if (ptedge_flow_state(flow).offset >= tail->run_start)
                    follow_item(history, &item);
            arrive(history, status != PTEDGE_END, ptedge_flow_state(flow).address);
        } while (status != PTEDGE_END && ptedge_flow_resync(flow) == PTEDGE_OK);
    }
}

static void print_address(ptedge_image *image, uint64_t address)
{
    const struct ptedge_space any = {PTEDGE_ANY_SPACE, PTEDGE_ANY_SPACE};
    struct image_code code;

    if (image_find(image, any, address, &code) && code.location.module)
        printf("%s+0x%" PRIx64, basename(code.location.module->path), code.location.offset);
    else
        printf("0x%" PRIx64, address);
}

static void print_history(ptedge_image *image, const struct history *history)
{
    static const char *const kinds[] = {
        [PTEDGE_CLASS_CONDITIONAL] = "branch", [PTEDGE_CLASS_JUMP] = "jump",
        [PTEDGE_CLASS_CALL] = "call",          [PTEDGE_CLASS_RETURN] = "return",
        [PTEDGE_CLASS_FAR_JUMP] = "far",       [PTEDGE_CLASS_FAR_CALL] = "far",
        [PTEDGE_CLASS_FAR_RETURN] = "far",
    };

    for (uint64_t i = history->count > SHOWN ? history->count - SHOWN : 0; i < history->count;
         i++) {
        const struct branch *branch = &history->ring[i % SHOWN];
        printf("  %-7s", kinds[branch->kind]);
        print_address(image, branch->from);
        printf(" -> ");
        if (branch->has_to)
            print_address(image, branch->to);
        else
            fputs(branch->left ? "untraced code" : "?", stdout);
        putchar('\n');
    }
    if (history->stopped) {
        printf("  stopped at ");
        print_address(image, history->stop);
        putchar('\n');
    }
}

void last_branches_print(const struct last_branches *branches, struct target *target)
{
    ptedge_flow *flow =
        ptedge_flow_new(target_image(target), &target_info(target)->config,
                        PTEDGE_END_ON_CALL | PTEDGE_END_ON_JUMP, PTEDGE_DEFAULT_CACHE_SIZE);
    unsigned threads = 0;

    for (uint32_t i = 0; i < branches->tails.count; i++)
        threads += branches->tails.items[i].bytes.count > branches->tails.items[i].run_start;
    for (uint32_t i = 0; flow && i < branches->tails.count; i++) {
        struct history history = {0};
        follow_tail(flow, &branches->tails.items[i], &history);
        if (!history.count && !history.stopped)
            continue;
        if (threads > 1)
            printf("\nlast branches of thread %d\n", branches->tails.items[i].tid);
        else
            printf("\nlast branches\n");
        print_history(target_image(target), &history);
    }
    ptedge_flow_free(flow);
}

void last_branches_free(struct last_branches *branches)
{
    for (uint32_t i = 0; i < branches->tails.count; i++)
        ARRAY_FREE(branches->tails.items[i].bytes);
    ARRAY_FREE(branches->tails);
}
