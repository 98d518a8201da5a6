/* Stands in for an instrumented program under afl-fuzz, afl-showmap and the other AFL++ tools. */
#ifndef FEEDBACK_AFL_PROXY_H
#define FEEDBACK_AFL_PROXY_H

#include "feedback/runner.h"

struct proxy_options {
    struct runner_options runner;
    bool new_handshake;
    __attribute__((format(printf, 1, 2))) void (*warn)(const char *format, ...);
    /* Called on another thread when the tool has gone, perhaps during a run that will never end. */
    void (*on_hangup)(void);
};

/* Serves the tool until it ends, as its fork server or for one run. The tool then reads that run's
 * outcome from how we end, which is to be as the wait status `ending` says. */
bool proxy_serve(const struct proxy_options *options, int *ending, struct error *error);

#endif
