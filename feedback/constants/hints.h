/* What the search, which has the input, asks of the frontier, which has the edges and the code. The
 * frontier answers after the next run. */
#ifndef FEEDBACK_CONSTANTS_HINTS_H
#define FEEDBACK_CONSTANTS_HINTS_H

#include "binary/constants/token.h"

#define MAX_HINTS 32

/* A branch that the input reaches, and that has never gone its other way. */
struct hint {
    uint64_t branch;    /* its address in its module */
    struct token token; /* what would send it the other way */
    uint8_t hits;       /* how often the last run went the usual way */
    uint8_t solved;     /* some run has now gone the other way */
};

enum hint_request {
    HINTS_IDLE,
    HINTS_FIND,  /* list the hints of the next run */
    HINTS_WATCH, /* update `hits` and `solved` from the next run */
};

struct hints {
    uint32_t request; /* the frontier sets it back to idle */
    uint32_t count;
    uint32_t failed;     /* the last run crashed or hung */
    uint64_t input_hash; /* for HINTS_FIND: one input gets each hint once */
    uint64_t runs;       /* of the whole campaign */
    struct hint items[MAX_HINTS];
};

#endif
