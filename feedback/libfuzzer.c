#include "feedback/libfuzzer.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* libFuzzer finds this section by name, clears it before each input and reads it afterwards. */
__attribute__((section("__libfuzzer_extra_counters"),
               aligned(64))) static uint8_t counters[MAP_DEFAULT_SIZE];

static struct runner *runner;

void libfuzzer_open_target(struct runner_options options)
{
    struct error error;

    options.warm_up = true;
    options.target.pass_input = true;
    runner = runner_open(&options, &error);
    if (!runner)
        errx(EXIT_FAILURE, "%s", error.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct target_input input = {data, size};
    struct runner_outcome outcome;
    struct error error;

    if (!runner_run(runner, &input, NULL, counters, &outcome, &error)) {
        warnx("%s", error.text);
        /* libFuzzer would take exit() for a crash of this input. */
        _exit(EXIT_FAILURE);
    }
    if (outcome.timed_out) {
        /* Keeps the input out of the corpus. */
        memset(counters, 0, sizeof counters);
    } else if (outcome.crashed) {
        warnx("the target crashed: %s", strsignal(WTERMSIG(outcome.status)));
        abort();
    }
    return 0;
}
