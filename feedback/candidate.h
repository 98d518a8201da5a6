#ifndef FEEDBACK_CANDIDATE_H
#define FEEDBACK_CANDIDATE_H

#include "harness/target.h"

/* An input that we ask a fuzzer to run. */
struct candidate {
    struct target_input input; /* valid until the next is asked for */
    uint64_t branch;           /* the address in its module that it aims at, or 0 */
};

#endif
