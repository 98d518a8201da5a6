/* --terminal: standard input, which holds the input, seems a terminal and serves for /dev/tty. */
#ifndef HARNESS_RUNTIME_TERMINAL_H
#define HARNESS_RUNTIME_TERMINAL_H

#include "harness/runtime/watch.h"

/* For a path of the guest's. */
bool is_terminal_path(uint64_t path);

/* False if the call has nothing to do with the terminal, and is still to be made. */
bool terminal_call(long number, const uint64_t *arguments, long *result);

#endif
