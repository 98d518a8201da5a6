/* The proxy's end of the socket to the mutator. A thread answers it, so that the ordinary runs need
 * not look there. afl-fuzz asks for one thing at a time, so the two threads take turns. */
#ifndef FEEDBACK_AFL_MUTATOR_LINK_H
#define FEEDBACK_AFL_MUTATOR_LINK_H

#include "feedback/guide.h"

#include <pthread.h>

struct mutator_link {
    struct guide guide; /* must be set before the first visit */
    bool is_open;
    int socket;
    pthread_t thread;
};

/* Does nothing unless afl-fuzz has loaded the mutator. Call it before a target is opened. */
void mutator_link_open(struct mutator_link *link);
void mutator_link_close(struct mutator_link *link);

#endif
