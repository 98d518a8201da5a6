/* Each thread starts a little before its share and syncs at a PSB. That is a guess at the state in
 * which the share before it ends. The guess is checked, and a share whose guess was wrong is
 * decoded again by the decoder of the share before. */
#include "libdecode/coverage/parallel.h"

#include "libdecode/coverage/decoder.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define PIECE_SIZE ((size_t)256 << 10)
#define MAX_BYTES_TO_REST 4096
#define MIN_LEAD_INS_PER_SHARE 4

struct share {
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

static void feed_until(struct share *share, uint64_t end)
{
    while (share->fed < end && share->status == PTEDGE_OK) {
        size_t wanted = end - share->fed < PIECE_SIZE ? end - share->fed : PIECE_SIZE;
        ssize_t size = pread(share->job->descriptor, share->piece, wanted, (off_t)share->fed);
        if (size <= 0) {
            share->status = PTEDGE_ERROR_FILE;
            return;
        }
        share->status = ptedge_coverage_feed(share->coverage, 0, share->piece, (size_t)size);
        share->fed += (size_t)size;
        uint64_t total = atomic_fetch_add(share->total_fed, (size_t)size) + (size_t)size;
        if (!share->has_thread && share->job->progress)
            share->job->progress(share->job->progress_context, total);
    }
}

/* Moves the share's start to where the state is simple enough to compare. */
static void guess_state(struct share *share)
{
    ptedge_coverage *coverage = share->coverage;

    share->fed = share->first - share->job->lead_in;
    share->status = ptedge_coverage_gap(coverage, 0);
    coverage->reader.position.offset = share->fed;
    feed_until(share, share->first);
    for (int i = 0; i < MAX_BYTES_TO_REST && share->fed < share->end; i++)
        if (!reader_at_rest(&coverage->reader))
            feed_until(share, share->fed + 1);
    share->first = share->fed;
    share->has_guess = share->status == PTEDGE_OK && reader_at_rest(&coverage->reader);
    if (share->has_guess)
        decoder_park(coverage, &share->guess);
    ptedge_coverage_reset(coverage);
}

static void *decode_share(void *argument)
{
    struct share *share = argument;

    guess_state(share);
    if (share->has_guess)
        feed_until(share, share->end);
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

static enum ptedge_status take_counts(ptedge_coverage *coverage, const struct share *share)
{
    struct ptedge_summary *total = &coverage->reader.summary;
    const struct ptedge_summary *more = &share->coverage->reader.summary;

    if (!total->errors)
        total->first_error = more->first_error;
    total->bytes += more->bytes;
    total->lost_bytes += more->lost_bytes;
    total->overflows += more->overflows;
    total->errors += more->errors;
    total->memo_bytes += more->memo_bytes;
    return share->status != PTEDGE_OK ? share->status
                                      : ptedge_coverage_edges(share->coverage, take_edge, coverage);
}

/* Goes through the shares in order, with the decoder that is known to be right. */
static enum ptedge_status join_shares(ptedge_coverage *coverage, struct parallel_job *job,
                                      struct share *shares, unsigned count)
{
    struct share *current = shares;
    enum ptedge_status status = PTEDGE_OK;

    for (struct share *next = shares + 1; next < shares + count && status == PTEDGE_OK; next++) {
        feed_until(current, next->first);
        if (next->has_guess && guess_was_right(current->coverage, next->guess)) {
            status = take_counts(coverage, current);
            current = next;
        } else {
            job->shares_redone++;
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
    uint64_t most = job->size / (MIN_LEAD_INS_PER_SHARE * job->lead_in + 1);
    unsigned count = most > job->threads ? job->threads : most ? (unsigned)most : 1;
    struct share *shares = calloc(count, sizeof *shares);
    _Atomic uint64_t total_fed = 0;
    bool ready = shares != NULL;

    for (unsigned i = 0; ready && i < count; i++) {
        shares[i] = (struct share){.job = job,
                                   .total_fed = &total_fed,
                                   .coverage = ptedge_coverage_new(coverage->image,
                                                                   &coverage->reader.config,
                                                                   coverage->cache_size / count),
                                   .piece = malloc(PIECE_SIZE),
                                   .first = job->size / count * i,
                                   .end = job->size / count * (i + 1)};
        ready = shares[i].coverage && shares[i].piece;
    }
    enum ptedge_status status = PTEDGE_ERROR_MEMORY;
    decoder_hold_store(coverage);
    if (ready) {
        /* A share whose thread does not start has no guess, and so is decoded at the join. */
        for (unsigned i = 1; i < count; i++) {
            shares[i].has_thread = true;
            if (pthread_create(&shares[i].thread, NULL, decode_share, &shares[i]) != 0)
                shares[i].has_thread = false;
        }
        feed_until(shares, shares->end);
        for (unsigned i = 1; i < count; i++) {
            if (shares[i].has_thread)
                pthread_join(shares[i].thread, NULL);
            shares[i].has_thread = false;
        }
        status = join_shares(coverage, job, shares, count);
    }
    for (unsigned i = 0; shares && i < count; i++) {
        ptedge_coverage_free(shares[i].coverage);
        free(shares[i].piece);
    }
    free(shares);
    return status == PTEDGE_OK && decoder_failed(coverage) ? PTEDGE_ERROR_MEMORY : status;
}
