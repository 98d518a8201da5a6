/* The command line of `ptedge triage`. */
#ifndef CLI_TRIAGE_OPTIONS_H
#define CLI_TRIAGE_OPTIONS_H

#include "base/array.h"
#include "cli/target_options.h"

struct triage_options {
    ARRAY(const char *) paths;
    struct target_options target; /* its time limit is 0 if none was typed */
    unsigned jobs;
    bool minimizes, is_brief;
    const char *minimal_folder; /* NULL if none was typed */
    const char *default_folder; /* for inputs that are not a campaign's */
    const char *json, *debug_dir;
};

/* Exits on wrong usage. */
void triage_options_parse(struct triage_options *options, int argc, char **argv);
void triage_options_free(struct triage_options *options);

#endif
