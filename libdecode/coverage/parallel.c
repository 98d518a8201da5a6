/* Each thread starts a little before its part and syncs at a PSB. That is a guess at the state in
 * which the part before it ends. The guess is checked, and a part whose guess was wrong is decoded
 * again by the decoder of the part before. */
#include "libdecode/coverage/parallel.h"

#include "libdecode/coverage/decoder.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define PIECE_SIZE ((size_t)256 << 10)
#define MAX_BYTES_TO_REST 4096
#define MIN_LEAD_INS_PER_PART 4

struct part {
    const struct parallel_job *job;
    _Atomic uint64_t *total_fed;
    ptedge_coverage *coverage;
    uint8_t *piece;
    uint64_t first, fed, end; /* offsets in the file */
    struct parked_stream guess;
    bool has_guess, has_thread;
    enum ptedge_status status;
    pthread_t thread;
};

static void feed_until(struct part *part, uint64_t end)
{
    while (part->fed < end && part->status == PTEDGE_OK) {
        size_t wanted = end - part->fed < PIECE_SIZE ? end - part->fed : PIECE_SIZE;
        ssize_t size = pread(part->job->descriptor, part->piece, wanted, (off_t)part->fed);
        if (size <= 0) {
            part->status = PTEDGE_ERROR_FILE;
            return;
        }
        part->status = ptedge_coverage_feed(part->coverage, 0, part->piece, (size_t)size);
        part->fed += (size_t)size;
        uint64_t total = atomic_fetch_add(part->total_fed, (size_t)size) + (size_t)size;
        if (!part->has_thread && part->job->progress)
            part->job->progress(part->job->progress_context, total);
    }
}

/* Moves the part's start to where the state is simple enough to compare. */
static void guess_state(struct part *part)
{
    ptedge_coverage *coverage = part->coverage;

    part->fed = part->first - part->job->lead_in;
    part->status = ptedge_coverage_gap(coverage, 0);
    coverage->reader.position.offset = part->fed;
    feed_until(part, part->first);
    for (int i = 0; i < MAX_BYTES_TO_REST && part->fed < part->end; i++)
        if (!reader_at_rest(&coverage->reader))
            feed_until(part, part->fed + 1);
    part->first = part->fed;
    part->has_guess = part->status == PTEDGE_OK && reader_at_rest(&coverage->reader);
    if (part->has_guess)
        decoder_park(coverage, &part->guess);
    ptedge_coverage_reset(coverage);
}

static void *decode_part(void *argument)
{
    struct part *part = argument;

    guess_state(part);
    if (part->has_guess)
        feed_until(part, part->end);
    return NULL;
}

static bool same_context(const struct context *a, const struct context *b)
{
    return a->mode == b->mode && a->space.cr3 == b->space.cr3 && a->space.vmcs == b->space.vmcs;
}

static bool same_returns(const struct returns *a, const struct returns *b)
{
    for (uint32_t i = 0; i < a->depth; i++)
        if (a->addresses[(a->top - i) % RETURNS_DEPTH] !=
            b->addresses[(b->top - i) % RETURNS_DEPTH])
            return false;
    return a->depth == b->depth;
}

static bool guess_was_right(ptedge_coverage *coverage, struct parked_stream guess)
{
    struct parked_stream truth;

    if (!reader_at_rest(&coverage->reader))
        return false;
    decoder_park(coverage, &truth);
    if (!truth.state.block != !guess.state.block || !same_context(&truth.context, &guess.context) ||
        (truth.state.block && !same_context(&truth.block_context, &guess.block_context)) ||
        !(truth.state.no_return_compression || same_returns(&truth.returns, &guess.returns)))
        return false;
    /* Ids differ from one decoder to another. */
    guess.state.block = truth.state.block;
    guess.state.context = truth.state.context;
    return memcmp(&truth.state, &guess.state, sizeof truth.state) == 0 &&
           memcmp(&truth.position.builder.state, &guess.position.builder.state,
                  sizeof truth.position.builder.state) == 0;
}

static void take_edge(void *context, const struct ptedge_edge *edge)
{
    ptedge_coverage *coverage = context;

    coverage->out_of_memory |= !tally_add_edge(&coverage->tally, edge);
}

static enum ptedge_status take_counts(ptedge_coverage *coverage, const struct part *part)
{
    struct ptedge_summary *total = &coverage->reader.summary;
    const struct ptedge_summary *more = &part->coverage->reader.summary;

    if (!total->errors)
        total->first_error = more->first_error;
    total->bytes += more->bytes;
    total->lost_bytes += more->lost_bytes;
    total->overflows += more->overflows;
    total->errors += more->errors;
    total->memo_bytes += more->memo_bytes;
    return part->status != PTEDGE_OK ? part->status
                                     : ptedge_coverage_edges(part->coverage, take_edge, coverage);
}

/* Goes through the parts in order, with the decoder that is known to be right. */
static enum ptedge_status join_parts(ptedge_coverage *coverage, struct parallel_job *job,
                                     struct part *parts, unsigned count)
{
    struct part *current = parts;
    enum ptedge_status status = PTEDGE_OK;

    for (struct part *next = parts + 1; next < parts + count && status == PTEDGE_OK; next++) {
        feed_until(current, next->first);
        if (next->has_guess && guess_was_right(current->coverage, next->guess)) {
            status = take_counts(coverage, current);
            current = next;
        } else {
            job->parts_redone++;
        }
    }
    if (status != PTEDGE_OK)
        return status;
    feed_until(current, job->size);
    ptedge_coverage_end(current->coverage);
    return take_counts(coverage, current);
}

enum ptedge_status parallel_decode(ptedge_coverage *coverage, struct parallel_job *job)
{
    uint64_t most = job->size / (MIN_LEAD_INS_PER_PART * job->lead_in + 1);
    unsigned count = most > job->threads ? job->threads : most ? (unsigned)most : 1;
    struct part *parts = calloc(count, sizeof *parts);
    _Atomic uint64_t total_fed = 0;
    bool ready = parts != NULL;

    for (unsigned i = 0; ready && i < count; i++) {
        parts[i] =
            (struct part){.job = job,
                          .total_fed = &total_fed,
                          .coverage = ptedge_coverage_new(coverage->image, &coverage->reader.config,
                                                          coverage->cache_size / count),
                          .piece = malloc(PIECE_SIZE),
                          .first = job->size / count * i,
                          .end = job->size / count * (i + 1)};
        ready = parts[i].coverage && parts[i].piece;
    }
    enum ptedge_status status = PTEDGE_ERROR_MEMORY;
    decoder_hold_store(coverage);
    if (ready) {
        /* A part whose thread does not start has no guess, and so is decoded at the join. */
        for (unsigned i = 1; i < count; i++) {
            parts[i].has_thread = true;
            if (pthread_create(&parts[i].thread, NULL, decode_part, &parts[i]) != 0)
                parts[i].has_thread = false;
        }
        feed_until(parts, parts->end);
        for (unsigned i = 1; i < count; i++) {
            if (parts[i].has_thread)
                pthread_join(parts[i].thread, NULL);
            parts[i].has_thread = false;
        }
        status = join_parts(coverage, job, parts, count);
    }
    for (unsigned i = 0; parts && i < count; i++) {
        ptedge_coverage_free(parts[i].coverage);
        free(parts[i].piece);
    }
    free(parts);
    return status == PTEDGE_OK && decoder_failed(coverage) ? PTEDGE_ERROR_MEMORY : status;
}
