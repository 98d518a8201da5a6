/* A second copy of a runner's target, for an occasional run of another kind. It starts when it is
 * first needed, so the ordinary runs pay nothing for it. */
#ifndef FEEDBACK_EXTRA_TARGET_H
#define FEEDBACK_EXTRA_TARGET_H

#include "feedback/input.h"
#include "feedback/runner.h"

struct extra_target {
    struct target_options options; /* these two may be changed before the first run */
    struct target_sink sink;
    struct target *target; /* NULL until then */
    const char *input_file;
    struct input_backup backup;
};

/* The same program with the same input, silent and with no sink. What `first` points to must
 * outlive it. */
struct extra_target extra_target_like(const struct runner_options *first);

/* As target_run. If the target reads a file of the fuzzer's, that is put back afterwards. */
bool extra_target_run(struct extra_target *extra, const struct target_input *input,
                      unsigned timeout_ms, struct target_result *result, struct error *error);

/* Optional, before the first run. */
bool extra_target_open(struct extra_target *extra, struct error *error);
void extra_target_close(struct extra_target *extra);

#endif
