#include "cli/run_summary.h"

#include "cli/run_crash.h"
#include "cli/runner_options.h"
#include "feedback/input.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

struct totals {
    uint64_t edges, branches;
};

static void count_edge(void *context, const struct ptedge_edge *edge)
{
    struct totals *totals = context;

    if (edge->kind != PTEDGE_EDGE_START && edge->kind != PTEDGE_EDGE_STOP) {
        totals->edges++;
        totals->branches += edge->count;
    }
}

static void print_coverage(struct runner *runner, const uint8_t *map, size_t map_size)
{
    const struct target_info *target = target_info(runner_target(runner));
    struct totals totals = {0};
    size_t bytes_set = 0;

    ptedge_coverage_edges(runner_decoder(runner), count_edge, &totals);
    for (size_t i = MAP_FIRST_EDGE_BYTE; i < map_size; i++)
        bytes_set += map[i] != 0;
    printf("trace    %" PRIu64 " bytes, %s source, %s mode\n",
           ptedge_coverage_summary(runner_decoder(runner))->bytes,
           target_source_name(target->source), target_mode_name(target->mode));
    printf("edges    %" PRIu64 ", taken %" PRIu64 " times\n", totals.edges, totals.branches);
    printf("map      %zu bytes set, hash %016" PRIx64 "\n", bytes_set, XXH3_64bits(map, map_size));
}

static void print_heap(const struct runner_outcome *outcome, enum heap_check policy)
{
    const struct target_crash *crash = &outcome->run.crash;
    char summary[HEAP_SUMMARY_SIZE];

    if (crash->heap)
        printf("heap     %s\n", heap_error_summary(crash->heap, summary));
    else if (outcome->heap_checked)
        printf("heap     no error found\n");
    else if (!policy && !crash->kind) /* the account of a crash checks it */
        printf("heap     not checked; --heap-check all looks for silent errors\n");
}

static bool run_and_print(struct runner *runner, const struct target_input *input,
                          const struct runner_options *options, struct run_crash *crash)
{
    size_t map_size = options->map_size;
    uint8_t *map = calloc(map_size, 1);
    struct runner_outcome outcome;
    struct error error = {ERROR_NO_MEMORY, "out of memory"};
    bool ran = map && runner_run(runner, input, NULL, map, &outcome, &error);

    print_notices(runner);
    if (ran) {
        char ending[TARGET_ENDING_SIZE];
        map[MAP_FIXED_BYTE] = 0; /* as in `ptedge map` */
        printf("outcome  %s\n", target_describe_ending(&outcome.run, ending));
        print_coverage(runner, map, map_size);
        print_heap(&outcome, options->target.heap_check);
        run_crash_note(crash, runner_target(runner), &outcome.run);
    } else {
        warnx("%s", error.text);
    }
    free(map);
    return ran;
}

static bool is_given_a_crash(const struct target_options *options)
{
    char path[PATH_MAX];
    bool is_given = realpath("/proc/self/fd/0", path) && input_is_named_as_crash(path);

    for (size_t i = 1; options->argv && options->argv[i]; i++)
        is_given |= input_is_named_as_crash(options->argv[i]);
    return is_given;
}

int run_with_summary(struct runner_options options)
{
    struct run_crash crash;
    input_buffer buffer = {0};
    struct error error;

    options.target.show_output = true;
    options.observer = run_crash_start(&crash);
    bool is_passed = target_takes_input(&options.target);
    bool has_input =
        is_passed ? input_read_single(&options.target, &buffer, &error)
                  : options.target.heap_check <= HEAP_CHECK_OFF || input_replace_pipe(&error);
    if (!options.target.heap_check && is_given_a_crash(&options.target))
        options.target.heap_check = HEAP_CHECK_ALL;
    if (options.target.heap_check == HEAP_CHECK_NEW)
        options.target.heap_check = HEAP_CHECK_ALL;
    struct runner *runner = has_input ? runner_open(&options, &error) : NULL;
    bool ready = runner != NULL;
    if (ready)
        print_notices(runner);
    else
        warnx("%s", error.text);
    const struct target_input *input = is_passed ? &options.target.start_input : NULL;
    bool done = ready && run_and_print(runner, input, &options, &crash);
    runner_close(runner);
    run_crash_finish(&crash, &options.target, input);
    ARRAY_FREE(buffer);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
