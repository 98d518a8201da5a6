/* ptedge-libfuzzer: libFuzzer's own main, which hands us the command line first. */
#include "cli/commands.h"
#include "cli/runner_options.h"
#include "feedback/libfuzzer.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static struct runner *runner;

/* libFuzzer leaves what follows this alone, and passes it on to the jobs that it starts. */
static char end_of_its_options[] = "-ignore_remaining_args=1";

static const struct argp parser = {
    .args_doc = RUNNER_OPTIONS_USAGE,
    .doc = "Fuzz a library or a program with libFuzzer. Its own options and corpus folders come "
           "before the first '--'; -help=1 lists them.\v"
           "Example:\n  ptedge-libfuzzer corpus -max_len=256 -- --library ./libfoo.so --function "
           "parse",
    .children = runner_options_children,
};

static int find_word(int count, char **words, const char *one, const char *other)
{
    for (int i = 1; i < count; i++)
        if (strcmp(words[i], one) == 0 || strcmp(words[i], other) == 0)
            return i;
    return 0;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    static char title[] = "ptedge-libfuzzer [LIBFUZZER-OPTION...] [CORPUS...] --";
    static struct runner_options options;
    char **words = *argv;
    int split = find_word(*argc, words, "--", end_of_its_options);

    if (!split && find_word(*argc, words, "-help=1", "-help=1"))
        return 0;
    if (!split) {
        bool asked = find_word(*argc, words, "--help", "-h");
        argp_help(&parser, asked ? stdout : stderr, ARGP_HELP_STD_HELP, title);
        exit(asked ? EXIT_SUCCESS : EXIT_USAGE);
    }
    argp_err_exit_status = EXIT_USAGE;
    words[split] = words[0];
    argp_parse(&parser, *argc - split, words + split, ARGP_IN_ORDER, NULL, &options);
    if (options.map_size != MAP_DEFAULT_SIZE)
        errx(EXIT_USAGE, "--map-size is for AFL++; libFuzzer's map is always 64K");
    words[split] = end_of_its_options;
    struct error error;
    if (!(runner = libfuzzer_open(options, warnx, &error)))
        errx(EXIT_FAILURE, "%s", error.text);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct runner_outcome outcome;
    struct error error;
    char ending[TARGET_ENDING_SIZE];
    bool ran = libfuzzer_run(runner, &(struct target_input){data, size}, &outcome, &error);

    print_notices(runner);
    if (!ran) {
        warnx("%s", error.text);
        _exit(EXIT_FAILURE); /* libFuzzer would take exit() for a crash of this input */
    }
    if (outcome.run.crash.kind) {
        warnx("the target crashed: %s",
              outcome.run.crash.kind == CRASH_SIGNAL
                  ? strsignal(outcome.run.crash.signal)
                  : target_describe_ending(&outcome.run, ending) + strlen("crashed with "));
        if (outcome.run.crash.heap) {
            char *stacks = heap_error_stacks(outcome.run.crash.heap);
            fputs(stacks ? stacks : "", stderr);
            free(stacks);
        }
        abort();
    }
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    size_t new_size = libfuzzer_mutate(data, size, max_size, seed);

    return new_size ? new_size : LLVMFuzzerMutate(data, size, max_size);
}
