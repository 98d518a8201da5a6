/* The command line of `ptedge cover`. */
#ifndef CLI_COVER_OPTIONS_H
#define CLI_COVER_OPTIONS_H

#include "cli/image_options.h"
#include "cli/outputs.h"
#include "cli/target_options.h"

enum output_kind {
    OUTPUT_DRCOV,
    OUTPUT_LCOV,
    OUTPUT_JSON,
    OUTPUT_HTML,
    OUTPUT_COUNT,
};
_Static_assert(OUTPUT_COUNT <= MOST_OUTPUTS, "outputs_write takes them all");

struct cover_options {
    ARRAY(char *) corpora;   /* if there are none, `arguments` are traces */
    ARRAY(char *) arguments; /* then NULL, which is not counted */
    struct target_options target;
    struct image_options image;
    unsigned jobs;
    struct output outputs[OUTPUT_COUNT];
    const char *baseline, *debug_dir;
    double fail_under;
};

/* Exits on wrong usage. */
void cover_options_parse(struct cover_options *options, int argc, char **argv);
void cover_options_free(struct cover_options *options);

#endif
