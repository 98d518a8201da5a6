#include "feedback/libfuzzer.h"

#include <string.h>

/* libFuzzer finds this section by name, clears it before each input and reads it afterwards. */
__attribute__((section("__libfuzzer_extra_counters"),
               aligned(64))) static uint8_t counters[MAP_DEFAULT_SIZE];

struct runner *libfuzzer_open(struct runner_options options, struct error *error)
{
    options.warm_up = options.target.pass_input = options.target.end_after_crash = true;
    options.unconfirmed_folder = "unconfirmed"; /* beside libFuzzer's own crash files */
    return runner_open(&options, error);
}

bool libfuzzer_run(struct runner *runner, const struct target_input *input,
                   struct runner_outcome *outcome, struct error *error)
{
    if (!runner_run(runner, input, NULL, counters, outcome, error))
        return false;
    if (outcome->run.timed_out) /* keeps the input out of the corpus */
        memset(counters, 0, sizeof counters);
    return true;
}
