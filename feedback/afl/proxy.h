/* Stands in for an instrumented program under afl-fuzz, afl-showmap and the other AFL++ tools. */
#ifndef FEEDBACK_AFL_PROXY_H
#define FEEDBACK_AFL_PROXY_H

#include "feedback/runner.h"

/* Serves the tool until it ends, as its fork server or for one run, and returns the exit status.
 * After a single run that crashed, it dies of the target's signal. Errors go to `stderr`. */
int proxy_serve(struct runner_options options, bool new_handshake);

#endif
