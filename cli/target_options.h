/* The options of every command that runs a target. */
#ifndef CLI_TARGET_OPTIONS_H
#define CLI_TARGET_OPTIONS_H

#include "harness/target.h"

#include <argp.h>

/* An argp child whose input is a zeroed struct target_options. It takes the options alone: the
 * parent sets `argv`, as only it knows whether its other arguments are a target or traces. */
extern const struct argp target_options_argp;

/* The same with no --heap-check, for a command that makes none. */
extern const struct argp target_options_unchecked_argp;

/* The value of --source, which is NULL for auto, or a usage error. */
const struct source_type *target_options_parse_source(const char *text, struct argp_state *state);

/* What --help says of --source, for argp to free. */
char *target_options_source_help(void);

/* For a parent that parses with ARGP_IN_ORDER, at ARGP_KEY_ARG: this argument and all after it are
 * the target's command, so the "--" before them is optional. */
void target_options_take_command(struct target_options *options, struct argp_state *state);

/* At ARGP_KEY_END: a usage error unless there is a command or a library, and not both. Also
 * takes what AFL++'s variables ask for the target. */
void target_options_require_target(struct target_options *options, struct argp_state *state);

/* The arguments that give a child `ptedge run` these options, then "--" and the command if there is
 * one, then NULL. Returns NULL if out of memory; free with target_arguments_free. */
char **target_options_arguments(const struct target_options *options);
void target_arguments_free(char **arguments);

/* Frees what parsing allocated. */
void target_options_free(struct target_options *options);

#endif
