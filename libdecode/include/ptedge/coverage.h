/* Exact edge counts: the fast path. */
#ifndef PTEDGE_COVERAGE_H
#define PTEDGE_COVERAGE_H

#include "config.h"
#include "image.h"

typedef struct ptedge_coverage ptedge_coverage;

/* Starts and stops are not edges. With them the counts give every instruction's: an edge or a
 * start adds its count from `to` through the next branch, and a stop takes its count away from
 * `to` through the next branch. */
enum ptedge_edge_kind {
    PTEDGE_EDGE_CONDITIONAL,
    PTEDGE_EDGE_INDIRECT, /* an indirect jump or call, or a far transfer */
    PTEDGE_EDGE_RETURN,
    PTEDGE_EDGE_DIRECT, /* a direct jump or call */
    PTEDGE_EDGE_START,  /* the flow arrived at `to` by no edge; `from` is zero */
    PTEDGE_EDGE_STOP,   /* the flow ended before `to` ran; `from` is zero */
};

struct ptedge_edge {
    struct ptedge_location from, to;
    uint64_t count;
    enum ptedge_edge_kind kind;
};

/* What was decoded since the last reset. */
struct ptedge_summary {
    uint64_t bytes;
    uint64_t lost_bytes; /* skipped after an error or a gap */
    uint64_t overflows;  /* the CPU dropped packets */
    uint64_t gaps;       /* calls of ptedge_coverage_gap */
    uint64_t errors;
    struct ptedge_error first_error;
    uint64_t memo_bytes;  /* of `bytes`, answered by the memo */
    uint64_t cache_bytes; /* the memory that the caches hold now */
};

#define PTEDGE_DEFAULT_CACHE_SIZE ((size_t)256 << 20)
#define PTEDGE_MAX_STREAMS 65536

/* A decoder that keeps what it learns from trace to trace, in `cache_size` bytes; 0 turns the memo
 * off. The result never depends on that size. `config` may be NULL. The image may change
 * between calls. Returns NULL if out of memory. */
PTEDGE_API ptedge_coverage *
ptedge_coverage_new(ptedge_image *image, const struct ptedge_config *config, size_t cache_size);
PTEDGE_API void ptedge_coverage_free(ptedge_coverage *coverage);

/* Reads code from another image from here on, as after a context switch. What the decoder has
 * learnt serves every copy of an image that has the same code at the same address. Only
 * ptedge_coverage_feed and ptedge_coverage_gap read the image, so it may be freed once neither
 * will. The modules that counted edges name live at least until the next reset. */
PTEDGE_API void ptedge_coverage_set_image(ptedge_coverage *coverage, ptedge_image *image);

/* Decodes the next piece of a stream: a thread's or a CPU's packets, numbered by the caller from 0
 * and split at any byte. A fault in the trace is counted in the summary and decoding goes on, so
 * this fails only for a NULL image, for a stream number past PTEDGE_MAX_STREAMS, or for lack of
 * memory; after the last, all calls fail. */
PTEDGE_API enum ptedge_status ptedge_coverage_feed(ptedge_coverage *coverage, unsigned stream,
                                                   const void *bytes, size_t size);

/* Says that bytes of a stream were lost here. No edge is made across the gap. */
PTEDGE_API enum ptedge_status ptedge_coverage_gap(ptedge_coverage *coverage, unsigned stream);

/* Ends all streams; the next bytes begin new traces. Counts are kept. Leave this out between runs
 * that one perf event recorded, as their packets depend on those before. */
PTEDGE_API enum ptedge_status ptedge_coverage_end(ptedge_coverage *coverage);

/* Zeroes the counts and the summary. */
PTEDGE_API void ptedge_coverage_reset(ptedge_coverage *coverage);

/* Calls `visit` for each edge, start and stop counted since the last reset, in no set order. Code
 * that was loaded twice may give one pair of locations twice; add the counts. */
PTEDGE_API enum ptedge_status
ptedge_coverage_edges(ptedge_coverage *coverage,
                      void (*visit)(void *context, const struct ptedge_edge *edge), void *context);

#define PTEDGE_MAX_SLOTS (UINT32_C(1) << 23)
#define PTEDGE_NO_SLOT UINT32_MAX

/* Sets how edges get their byte of a map. `slot` returns an index below PTEDGE_MAX_SLOTS, or
 * PTEDGE_NO_SLOT, for an edge, start or stop; its answers are cached, so they must not change. Call
 * this before the first feed. */
PTEDGE_API void ptedge_coverage_set_slots(ptedge_coverage *coverage,
                                          uint32_t (*slot)(void *context,
                                                           const struct ptedge_edge *edge),
                                          void *context);

/* Adds the counts since the last reset to the bytes of `map`, which saturate at 255.
 * PTEDGE_ERROR_ARGUMENT means that no slots were set. */
PTEDGE_API enum ptedge_status ptedge_coverage_fill(ptedge_coverage *coverage, uint8_t *map);

/* The summary so far. It changes with the decoder, and lives as long. */
PTEDGE_API const struct ptedge_summary *ptedge_coverage_summary(ptedge_coverage *coverage);

#endif
