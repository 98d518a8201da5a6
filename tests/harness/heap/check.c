/* usage: check PROGRAM INPUT...
 * Prints what the checking allocator finds for each input. It needs no source of traces. */
#include "harness/target.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    struct target_options options = {.argv = (char *[]){argv[1], NULL},
                                     .pass_input = true,
                                     .checks_heap = true,
                                     .heap_effort = getenv("STACKS")  ? HEAP_EFFORT_STACKS
                                                    : getenv("LIGHT") ? HEAP_EFFORT_LIGHT
                                                                      : HEAP_EFFORT_FULL,
                                     .timeout_ms = 60000};
    struct error error;
    struct target *target = target_open(&options, NULL, &error);
    if (!target)
        errx(EXIT_FAILURE, "%s", error.text);
    for (int i = 2; i < argc; i++) {
        struct target_result result;
        char ending[TARGET_ENDING_SIZE];
        if (!target_run(target, &(struct target_input){argv[i], strlen(argv[i])}, &result, &error))
            errx(EXIT_FAILURE, "%s", error.text);
        printf("%s: %s\n", argv[i], target_describe_ending(&result, ending));
        char *stacks =
            getenv("STACKS") && result.crash.heap ? heap_error_stacks(result.crash.heap) : NULL;
        fputs(stacks ? stacks : "", stdout);
        free(stacks);
    }
    target_close(target);
    return EXIT_SUCCESS;
}
