/* The options and the target of every command that fills a fuzzer's map from a live target. */
#ifndef CLI_RUNNER_OPTIONS_H
#define CLI_RUNNER_OPTIONS_H

#include "feedback/runner.h"

#include <argp.h>

/* The children of a parser whose first child input is a zeroed struct runner_options. Parse with
 * ARGP_IN_ORDER, and free with target_options_free. */
extern const struct argp_child runner_options_children[];

/* Gives the value of --map-size, or ends the program with a usage error. */
size_t map_size_option(struct argp_state *state, const char *text);

void print_notices(struct runner *runner);

/* The sizes are this until ARGP_KEY_END, unless they are given. */
#define SIZE_NOT_GIVEN SIZE_MAX

#define RUNNER_OPTIONS_USAGE "[--] TARGET [ARGUMENT...]\n--library LIB [--function NAME]"

#endif
