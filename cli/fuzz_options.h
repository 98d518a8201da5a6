/* The command line of `ptedge fuzz`: ours, the target's and afl-fuzz's options, in any order. */
#ifndef CLI_FUZZ_OPTIONS_H
#define CLI_FUZZ_OPTIONS_H

#include "base/array.h"
#include "feedback/afl/campaign.h"
#include "feedback/afl/stored_command.h"
#include "feedback/runner.h"

struct fuzz_options {
    struct campaign campaign; /* all but the mutator and the proxy's command */
    struct runner_options runner;
    bool no_mutator;
    struct stored_command command; /* for the output folder to remember */
    const char *extension;         /* of afl-fuzz's -e, or NULL */
    unsigned timeout_ms;           /* of its -t, or 0 */

    /* What `campaign` points to. */
    ARRAY(char *) afl_options;
    uint64_t rng_seed;
};

/* Fills options that are zero but for a default banner, or exits with a usage error. */
void fuzz_options_parse(int argc, char **argv, struct fuzz_options *options);
void fuzz_options_free(struct fuzz_options *options);

#endif
