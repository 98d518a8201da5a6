/* Prints what single-stepping a program counts, sorted, with hexadecimal offsets as linked:
 *
 *     edge MODULE OFFSET MODULE OFFSET COUNT
 *     instruction MODULE OFFSET COUNT
 *     exit STATUS, or signal NUMBER
 */
#include "harness/step/step.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define USAGE "usage: single_step [-o FILE] [-f FROM_ADDRESS] [-m MODULE]... PROGRAM [ARGUMENT...]"
#define MAX_MODULES 16

static void print(FILE *out, const struct step_result *result)
{
    const struct step_count *end = result->counts + result->count;
    for (const struct step_count *it = result->counts; it != end; it++)
        if (it->to.module)
            fprintf(out, "edge %s %" PRIx64 " %s %" PRIx64 " %" PRIu64 "\n",
                    basename(it->from.module), it->from.offset, basename(it->to.module),
                    it->to.offset, it->count);
    for (const struct step_count *it = result->counts; it != end; it++)
        if (!it->to.module)
            fprintf(out, "instruction %s %" PRIx64 " %" PRIu64 "\n", basename(it->from.module),
                    it->from.offset, it->count);
    if (WIFSIGNALED(result->status))
        fprintf(out, "signal %d\n", WTERMSIG(result->status));
    else
        fprintf(out, "exit %d\n", WEXITSTATUS(result->status));
}

int main(int argc, char **argv)
{
    const char *modules[MAX_MODULES], *output = NULL;
    struct step_options options = {.modules.items = modules};
    for (int option; (option = getopt(argc, argv, "+o:f:m:")) != -1;) {
        if (option == 'o')
            output = optarg;
        else if (option == 'f')
            options.from = strtoull(optarg, NULL, 16);
        else if (option == 'm' && options.modules.count < MAX_MODULES)
            modules[options.modules.count++] = optarg;
        else
            errx(2, USAGE);
    }
    if (optind == argc)
        errx(2, USAGE);
    options.argv = argv + optind;

    struct step_result result;
    struct error error;
    if (!step_program(&options, &result, &error))
        errx(EXIT_FAILURE, "%s", error.text);
    FILE *out = output ? fopen(output, "we") : stdout;
    if (!out)
        err(EXIT_FAILURE, "%s", output);
    print(out, &result);
    step_result_free(&result);
    return fclose(out) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
