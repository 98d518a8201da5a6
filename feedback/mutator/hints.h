/* The memory that the mutator, inside afl-fuzz, shares with the proxy. The proxy has the edges and
 * the code; the mutator has the input. They take turns: the proxy writes only during a run. */
#ifndef FEEDBACK_MUTATOR_HINTS_H
#define FEEDBACK_MUTATOR_HINTS_H

#include "binary/constants/token.h"

/* Holds the memory's System V id. The mutator sets it before afl-fuzz starts the proxy. */
#define HINTS_VARIABLE "PTEDGE_HINTS"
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
    uint32_t request; /* the proxy sets it back to idle */
    uint32_t count;
    uint32_t failed;     /* the last run crashed or hung */
    uint64_t input_hash; /* for HINTS_FIND: one input gets each hint once */
    uint64_t runs;       /* of the whole campaign, counted by the proxy */
    struct hint items[MAX_HINTS];
};

#endif
