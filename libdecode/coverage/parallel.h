/* Decodes one large trace file on several threads, with the result that one thread gives. */
#ifndef LIBDECODE_COVERAGE_PARALLEL_H
#define LIBDECODE_COVERAGE_PARALLEL_H

#include "ptedge/coverage.h"

/* Holds several PSBs at any period in common use. */
#define PARALLEL_LEAD_IN ((size_t)256 << 10)

struct parallel_job {
    int descriptor;
    uint64_t size;
    unsigned threads;
    size_t lead_in; /* decoded before each share, uncounted, to learn the state at its start */
    void (*progress)(void *context, uint64_t bytes); /* optional; called on the caller's thread */
    void *progress_context;
    unsigned shares_redone; /* a result: the shares whose lead-in gave a wrong state */
};

/* Does what feeding the file as a new trace and ptedge_coverage_end would do. The threads divide
 * the decoder's budget, and its image, which must have no callback and no cache limit. */
enum ptedge_status parallel_decode(ptedge_coverage *coverage, struct parallel_job *job);

#endif
