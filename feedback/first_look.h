/* Runs a seed before a campaign, to find the mistakes that would waste it. */
#ifndef FEEDBACK_FIRST_LOOK_H
#define FEEDBACK_FIRST_LOOK_H

#include "feedback/runner.h"

#define FINDING_SIZE 1536

enum finding_weight {
    FINDING_NONE,
    FINDING_ADVICE,   /* the campaign could be faster */
    FINDING_MISTAKE,  /* it will probably find nothing */
    FINDING_HOPELESS, /* the seed hangs too, so it cannot start */
};

struct finding {
    enum finding_weight weight;
    char text[FINDING_SIZE];
};

/* It uses the native source, and finds nothing in a target that this cannot run. */
struct finding first_look(const struct runner_options *options, const struct target_input *seed);

#endif
