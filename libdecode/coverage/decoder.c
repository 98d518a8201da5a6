/* Shares a piece of trace out between the memo and the engine, within the memory budget. */
#include "libdecode/coverage/decoder.h"

#include "libdecode/image/store.h"

#include <string.h>

/* Between two slices the trail is counted and the budget checked. */
#define MAX_SLICE STRIP_MAX_SIZE
#define ENGINE_SLICE 1024 /* a byte can be a dozen links */
#define MIN_SLICE 32
/* What a byte of trace can add to the caches in real code, at the very most. */
#define GROWTH_PER_BYTE 1024
/* The marks since the last PSB are kept, up to this share of the budget. Unless a compressed return
 * comes, the next PSB or the trace's end then saves working out the return stack from them. */
#define BUDGET_PER_MARK 64

/* The engine needs a block cache even when the budget allows none. */
#define MIN_GRAPH_BYTES ((size_t)64 << 10)

/* Learning a phrase costs a few times what decoding it does, so the memo learns on credit, counted
 * in bytes. It earns by the bytes that it answers. Once it runs out, the engine works alone, and a
 * small share of those bytes pays for another try. */
#define FIRST_CREDIT 24576
#define MAX_CREDIT (1 << 20)
#define CREDIT_FOR_A_TRY 8192
#define ANSWERED_BYTES_PER_CREDIT 2
#define PAUSED_BYTES_PER_CREDIT 48

/* Stripping takes time, so it ends when a trace turns out to have nothing to drop. */
#define MAX_BYTES_SINCE_DROP 65536
/* After a slice in which checkpoints would not have held. */
#define PLAIN_SLICES 4

static size_t lesser(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t budget(const ptedge_coverage *coverage)
{
    return coverage->cache_size ? coverage->cache_size : PTEDGE_DEFAULT_CACHE_SIZE;
}

/* Counts the trail, and drops the marks that the return stack has seen, after showing it all if
 * there would be more left than `most`. */
static void shorten_trail(ptedge_coverage *coverage, size_t most)
{
    struct walk *walk = &coverage->reader.walk;
    struct trail *trail = &walk->trail;

    if (trail->marks.count > coverage->counted)
        coverage->out_of_memory |=
            !tally_count(&coverage->tally, trail->marks.items + coverage->counted,
                         trail->marks.count - coverage->counted);
    if (walk->state.no_return_compression)
        trail_forget_returns(trail);
    else if (trail->marks.count - trail->replayed > most)
        trail_returns(trail, &walk->graph);
    coverage->counted = trail->marks.count -= trail->replayed;
    if (trail->replayed)
        memmove(trail->marks.items, trail->marks.items + trail->replayed,
                trail->marks.count * sizeof *trail->marks.items);
    trail->replayed = 0;
}

void decoder_count_trail(ptedge_coverage *coverage)
{
    shorten_trail(coverage, budget(coverage) / BUDGET_PER_MARK);
}

bool decoder_has_counts(ptedge_coverage *coverage)
{
    decoder_count_trail(coverage);
    return tally_has_counts(&coverage->tally);
}

void decoder_park(ptedge_coverage *coverage, struct parked_stream *stream)
{
    const struct walk *walk = &coverage->reader.walk;
    const struct graph *graph = &walk->graph;

    shorten_trail(coverage, 0);
    stream->position = coverage->reader.position;
    stream->state = walk->state;
    stream->returns = walk->trail.returns;
    stream->context = graph->contexts.items[walk->state.context];
    stream->in_traced_block = false;
    if (walk->state.block) {
        const struct block *block = &graph->blocks.items[walk->state.block];
        stream->block_context = graph->contexts.items[block->context];
        stream->block_start = block->start;
        stream->in_traced_block = block->traced;
    }
}

void decoder_stop(ptedge_coverage *coverage, const struct parked_stream *stream)
{
    struct ptedge_edge stop = {.to = stream->block_start, .count = 1, .kind = PTEDGE_EDGE_STOP};

    coverage->out_of_memory |= stream->in_traced_block && !tally_add_edge(&coverage->tally, &stop);
}

void decoder_resume(ptedge_coverage *coverage, const struct parked_stream *stream)
{
    struct walk *walk = &coverage->reader.walk;
    struct graph *graph = &walk->graph;

    coverage->reader.position = stream->position;
    walk->state = stream->state;
    walk->trail.returns = stream->returns;
    walk->trail.replayed = walk->trail.marks.count;
    walk->state.context = graph_context(graph, NULL, stream->context.space, stream->context.mode);
    if (!walk->state.block)
        return;
    uint32_t context =
        graph_context(graph, NULL, stream->block_context.space, stream->block_context.mode);
    uint32_t block = context ? graph_block(graph, context, walk->state.ip) : 0;
    /* If the address now means another place, the flow starts anew there. */
    if (!block || graph->blocks.items[block].traced != stream->in_traced_block ||
        !same_location(&graph->blocks.items[block].start, &stream->block_start)) {
        decoder_stop(coverage, stream);
        block = 0;
    }
    walk->state.block = block;
}

void decoder_hold_store(ptedge_coverage *coverage)
{
    struct image_store *store = image_stamp(coverage->image)->store;
    uint32_t known = coverage->stores.count;

    while (known && coverage->stores.items[known - 1] != store)
        known--;
    if (known)
        return;
    if (ARRAY_RESERVE(coverage->stores, 1))
        image_store_hold(coverage->stores.items[coverage->stores.count++] = store);
    else
        coverage->out_of_memory = true;
}

void decoder_drop_caches(ptedge_coverage *coverage, bool keeps_blocks)
{
    shorten_trail(coverage, 0);
    coverage->out_of_memory = decoder_failed(coverage) || !tally_settle(&coverage->tally);
    tally_drop_marks(&coverage->tally);
    passages_clear(&coverage->memo.passages);
    phrases_clear(&coverage->memo.phrases);
    if (!keeps_blocks)
        graph_free(&coverage->reader.walk.graph);
}

size_t decoder_cache_bytes(const ptedge_coverage *coverage)
{
    return graph_bytes(&coverage->reader.walk.graph) + phrases_bytes(&coverage->memo.phrases) +
           passages_bytes(&coverage->memo.passages) + tally_bytes(&coverage->tally);
}

/* Arrays grow by doubling, so the caches are cut back at half the budget: the passages first, then
 * the phrases, then the blocks. */
static void keep_budget(ptedge_coverage *coverage)
{
    struct graph *graph = &coverage->reader.walk.graph;
    size_t limit = budget(coverage) / 2;
    struct parked_stream stream;

    if (decoder_cache_bytes(coverage) <= limit && !passages_are_full(&coverage->memo.passages))
        return;
    shorten_trail(coverage, 0);
    tally_count_spans(&coverage->tally);
    passages_clear(&coverage->memo.passages);
    if (decoder_cache_bytes(coverage) <= limit / 4 * 3)
        return;
    bool keeps_blocks = graph_bytes(graph) <= limit / 2 || graph_bytes(graph) <= MIN_GRAPH_BYTES ||
                        decoder_failed(coverage);
    decoder_park(coverage, &stream);
    decoder_drop_caches(coverage, keeps_blocks);
    if (!keeps_blocks)
        decoder_resume(coverage, &stream);
}

static void judge_memo(ptedge_coverage *coverage, size_t answered, size_t learnt)
{
    coverage->debt += (int64_t)learnt - (int64_t)answered / ANSWERED_BYTES_PER_CREDIT;
    if (coverage->debt < -MAX_CREDIT)
        coverage->debt = -MAX_CREDIT;
    if (coverage->debt > FIRST_CREDIT) {
        coverage->paused_bytes =
            (size_t)(coverage->debt - FIRST_CREDIT + CREDIT_FOR_A_TRY) * PAUSED_BYTES_PER_CREDIT;
        coverage->debt = FIRST_CREDIT - CREDIT_FOR_A_TRY;
    }
}

/* Decodes at least `wanted` of `size` bytes through the memo, unless they turn out to want
 * stripping, and returns how many. LOOP_LOOKAHEAD more must be readable. */
static size_t scan(ptedge_coverage *coverage, const uint8_t *bytes, size_t size, size_t wanted)
{
    struct reader *reader = &coverage->reader;
    struct memo *memo = &coverage->memo;
    bool wanted_strip = memo->wants_strip;
    uint64_t learnt_before = memo->learnt_bytes;
    size_t done = 0;

    while (done < wanted && memo->wants_strip == wanted_strip && !decoder_failed(coverage)) {
        uint64_t learnt = memo->learnt_bytes;
        const uint8_t *from = bytes + done;
        size_t scanned =
            reader_at_rest(reader)
                ? (size_t)(memo->loops->scan(memo, from, bytes + wanted, bytes + size) - from)
                : 0;
        reader->summary.memo_bytes += scanned - (memo->learnt_bytes - learnt);
        done += scanned ? scanned : reader_read(reader, from, size - done, 1);
    }
    size_t learnt = memo->learnt_bytes - learnt_before;
    judge_memo(coverage, done - learnt, learnt);
    return done;
}

/* Decodes a copy that has checkpoints. False, with the reader as before, unless they all hold. */
static bool scan_checked(ptedge_coverage *coverage)
{
    struct reader *reader = &coverage->reader;
    struct walk *walk = &reader->walk;
    struct strip *strip = &coverage->strip;
    struct memo *memo = &coverage->memo;
    const struct reader_position position = reader->position;
    const struct ptedge_summary summary = reader->summary;
    const struct walk_state state = walk->state;
    struct trail trail = walk->trail;
    uint64_t incidents = reader_incidents(reader);

    memo->copy = strip->copy.items;
    memo->next_point = strip->checkpoints.items;
    memo->last_point = memo->next_point + strip->checkpoints.count;
    scan(coverage, strip->copy.items, strip->copy.count, strip->copy.count);
    memo->next_point = memo->last_point;
    if (!walk->was_irregular && reader_incidents(reader) == incidents &&
        !decoder_failed(coverage) &&
        checkpoints_apply(strip->checkpoints.items, strip->checkpoints.count, &coverage->tally,
                          walk))
        return true;
    reader->position = position;
    reader->summary = summary;
    walk->state = state;
    trail.marks.items = walk->trail.marks.items;
    trail.marks.capacity = walk->trail.marks.capacity;
    walk->trail = trail;
    return false;
}

/* As scan, with a stripped copy. It may decode nothing, and then does better the next time. */
static size_t strip_and_scan(ptedge_coverage *coverage, const uint8_t *bytes, size_t size,
                             size_t wanted)
{
    struct reader *reader = &coverage->reader;
    struct ptedge_summary *summary = &reader->summary;
    struct strip *strip = &coverage->strip;
    uint64_t offset = reader->position.offset, errors = summary->errors;
    size_t done = strip_copy(strip, reader, coverage->memo.loops, bytes, size, wanted,
                             !coverage->plain_slices);
    size_t kept = strip->copy.count;

    if (!done) {
        do
            done += reader_read(reader, bytes + done, size - done, 1);
        while (done < lesser(wanted, ENGINE_SLICE) && !reader_at_rest(reader));
        return done;
    }
    if (!strip->checkpoints.count) {
        scan(coverage, strip->copy.items, kept, kept);
    } else if (!scan_checked(coverage)) {
        coverage->plain_slices = PLAIN_SLICES;
        return 0;
    }
    if (reader->walk.was_irregular || summary->errors != errors)
        coverage->plain_slices = PLAIN_SLICES;
    else if (coverage->plain_slices)
        coverage->plain_slices--;
    reader->position.offset = offset + done;
    summary->memo_bytes += done - kept;
    if (!errors && summary->errors)
        summary->first_error.offset =
            offset + strip_origin(bytes, size, summary->first_error.offset - offset, strip->errata);
    coverage->bytes_since_drop = done == kept ? coverage->bytes_since_drop + done : 0;
    coverage->memo.wants_strip = coverage->bytes_since_drop < MAX_BYTES_SINCE_DROP;
    return done;
}

/* Decodes about `wanted` of the `size` bytes, and returns how many. */
static size_t decode_slice(ptedge_coverage *coverage, const uint8_t *bytes, size_t size,
                           size_t wanted)
{
    if (!coverage->cache_size || coverage->paused_bytes) {
        size_t done = reader_read(&coverage->reader, bytes, size, lesser(wanted, ENGINE_SLICE));
        coverage->paused_bytes -= lesser(done, coverage->paused_bytes);
        return done;
    }
    coverage->reader.walk.was_irregular = false;
    if (coverage->memo.wants_strip)
        return strip_and_scan(coverage, bytes, size, wanted);
    if (size <= LOOP_LOOKAHEAD) {
        uint8_t tail[2 * LOOP_LOOKAHEAD] = {0};
        return scan(coverage, memcpy(tail, bytes, size), size, wanted);
    }
    return scan(coverage, bytes, size - LOOP_LOOKAHEAD / 3, lesser(wanted, size - LOOP_LOOKAHEAD));
}

void decoder_decode(ptedge_coverage *coverage, const uint8_t *bytes, size_t size)
{
    size_t slice = budget(coverage) / GROWTH_PER_BYTE;

    coverage->memo.early_psb_limit = 0;
    slice = slice < MIN_SLICE ? MIN_SLICE : lesser(slice, MAX_SLICE);
    for (size_t i = 0; i < lesser(size, 1024); i += 64)
        __builtin_prefetch(bytes + i);
    for (size_t done = 0; done < size && !decoder_failed(coverage);) {
        done += decode_slice(coverage, bytes + done, size - done, lesser(slice, size - done));
        decoder_count_trail(coverage);
        keep_budget(coverage);
    }
}
