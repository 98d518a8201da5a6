/* What `ptedge fuzz` does with a seed and with the output folder before afl-fuzz starts. */
#ifndef CLI_FUZZ_START_H
#define CLI_FUZZ_START_H

#include "cli/fuzz_options.h"
#include "feedback/input.h"

/* The first seed by name that is not empty, or else the first of the queue. Empty if there is none,
 * of which afl-fuzz will complain. */
struct target_input fuzz_read_seed(const struct campaign *campaign, input_buffer *buffer);

/* Stores the command in the output folder. For a target with an entry of its own, also stores the
 * seed there, as `start_file`, and has the options name that. */
bool fuzz_fill_folder(struct fuzz_options *options, const struct target_input *seed,
                      char start_file[PATH_MAX]);

#endif
