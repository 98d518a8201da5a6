/* Shares a piece of trace out between the memo and the engine, within the memory budget. */
#include "libdecode/coverage/decoder.h"

#include <string.h>

/* Between two slices the trail is counted and the budget checked. */
#define MAX_SLICE 16384
#define ENGINE_SLICE 1024 /* a byte can be a dozen links */
#define MIN_SLICE 32
/* What a byte of trace can add to the caches in real code, at the very most. */
#define GROWTH_PER_BYTE 1024
#define TRAIL_LENGTH 4096

/* The engine needs a block cache even when the budget allows none. */
#define MIN_GRAPH_BYTES ((size_t)64 << 10)

/* Learning a step costs more than decoding it. After a trial in which the memo knew almost nothing,
 * the engine works alone for a while, and longer each time. */
#define TRIAL_BYTES 16384
#define MIN_PAUSE (2 * TRIAL_BYTES)
#define MAX_PAUSE (64 * TRIAL_BYTES)

/* Counts the first marks of the trail, which the return stack must have seen, and drops them. */
static void count_marks(ptedge_coverage *coverage, uint32_t count)
{
    struct trail *trail = &coverage->reader.walk.trail;

    if (!count)
        return;
    coverage->out_of_memory |= !tally_count(&coverage->tally, trail->marks.items, count);
    trail->marks.count -= count;
    trail->replayed = 0;
    memmove(trail->marks.items, trail->marks.items + count,
            trail->marks.count * sizeof *trail->marks.items);
}

void decoder_count_trail(ptedge_coverage *coverage)
{
    struct walk *walk = &coverage->reader.walk;

    if (!walk->state.no_return_compression)
        trail_returns(&walk->trail, &walk->graph);
    count_marks(coverage, walk->trail.marks.count);
}

/* Marks since the last PSB are kept if they are few, as the next PSB saves replaying them. */
static void shorten_trail(ptedge_coverage *coverage)
{
    const struct trail *trail = &coverage->reader.walk.trail;

    if (trail->marks.count - trail->replayed < TRAIL_LENGTH)
        count_marks(coverage, trail->replayed);
    else
        decoder_count_trail(coverage);
}

void decoder_park(ptedge_coverage *coverage, struct parked_stream *stream)
{
    const struct walk *walk = &coverage->reader.walk;
    const struct graph *graph = &walk->graph;

    decoder_count_trail(coverage);
    stream->position = coverage->reader.position;
    stream->state = walk->state;
    stream->returns = walk->trail.returns;
    stream->context = graph->contexts.items[walk->state.context];
    if (walk->state.block)
        stream->block_context =
            graph->contexts.items[graph->blocks.items[walk->state.block].context];
}

void decoder_resume(ptedge_coverage *coverage, const struct parked_stream *stream,
                    ptedge_image *image)
{
    struct walk *walk = &coverage->reader.walk;

    coverage->reader.position = stream->position;
    walk->state = stream->state;
    walk->trail.returns = stream->returns;
    walk->trail.replayed = walk->trail.marks.count;
    walk->state.context =
        graph_context(&walk->graph, image, stream->context.space, stream->context.mode);
    if (walk->state.block) {
        uint32_t context = graph_context(&walk->graph, image, stream->block_context.space,
                                         stream->block_context.mode);
        walk->state.block = context ? graph_block(&walk->graph, context, walk->state.ip) : 0;
    }
}

size_t decoder_cache_bytes(const ptedge_coverage *coverage)
{
    return graph_bytes(&coverage->reader.walk.graph) + steps_bytes(&coverage->memo.steps) +
           runs_bytes(&coverage->memo.runs) + tally_bytes(&coverage->tally);
}

static size_t budget(const ptedge_coverage *coverage)
{
    return coverage->cache_size ? coverage->cache_size : PTEDGE_DEFAULT_CACHE_SIZE;
}

/* Arrays grow by doubling, so the caches are cut back at half the budget: the runs first, then the
 * steps, then the blocks. */
static void keep_budget(ptedge_coverage *coverage)
{
    struct graph *graph = &coverage->reader.walk.graph;
    size_t limit = budget(coverage) / 2;
    struct parked_stream stream;

    if (decoder_cache_bytes(coverage) <= limit)
        return;
    runs_clear(&coverage->memo.runs);
    if (decoder_cache_bytes(coverage) <= limit / 4 * 3)
        return;
    decoder_park(coverage, &stream);
    coverage->out_of_memory |= !tally_settle(&coverage->tally);
    tally_drop_marks(&coverage->tally);
    steps_clear(&coverage->memo.steps);
    if (graph_bytes(graph) <= limit / 2 || graph_bytes(graph) <= MIN_GRAPH_BYTES ||
        decoder_failed(coverage))
        return;
    graph_free(graph);
    decoder_resume(coverage, &stream, stream.context.image);
}

static void judge_memo(ptedge_coverage *coverage, size_t tried)
{
    uint64_t learnt = coverage->memo.learnt_bytes - coverage->pause.learnt,
             last = coverage->pause.last;

    coverage->pause.tried += tried;
    if (coverage->pause.tried < TRIAL_BYTES)
        return;
    if (learnt < coverage->pause.tried / 4 * 3)
        coverage->pause.last = 0;
    else
        coverage->pause.last = !last ? MIN_PAUSE : last * 4 < MAX_PAUSE ? last * 4 : MAX_PAUSE;
    coverage->pause.left = coverage->pause.last;
    coverage->pause.tried = 0;
    coverage->pause.learnt = coverage->memo.learnt_bytes;
}

/* Decodes about `slice` of the `size` bytes, and returns how many. */
static size_t decode_slice(ptedge_coverage *coverage, const uint8_t *bytes, size_t size,
                           size_t slice)
{
    struct reader *reader = &coverage->reader;
    struct memo *memo = &coverage->memo;
    size_t done = 0;

    if (!coverage->cache_size || coverage->pause.left || size <= MEMO_LOOKAHEAD) {
        done = reader_read(reader, bytes, size, slice < ENGINE_SLICE ? slice : ENGINE_SLICE);
        coverage->pause.left -= done < coverage->pause.left ? done : coverage->pause.left;
        return done;
    }
    if (slice > size - MEMO_LOOKAHEAD)
        slice = size - MEMO_LOOKAHEAD;
    while (done < slice && !decoder_failed(coverage)) {
        uint64_t learnt = memo->learnt_bytes;
        size_t scanned =
            reader_at_rest(reader)
                ? (size_t)(memo->scan(memo, bytes + done, bytes + slice) - bytes) - done
                : 0;
        reader->summary.memo_bytes += scanned - (memo->learnt_bytes - learnt);
        done += scanned ? scanned : reader_read(reader, bytes + done, size - done, 1);
    }
    judge_memo(coverage, done);
    return done;
}

void decoder_decode(ptedge_coverage *coverage, const uint8_t *bytes, size_t size)
{
    size_t slice = budget(coverage) / GROWTH_PER_BYTE;

    slice = slice < MIN_SLICE ? MIN_SLICE : slice > MAX_SLICE ? MAX_SLICE : slice;
    for (size_t done = 0; done < size && !decoder_failed(coverage);) {
        done += decode_slice(coverage, bytes + done, size - done,
                             slice < size - done ? slice : size - done);
        shorten_trail(coverage);
        keep_budget(coverage);
    }
}
