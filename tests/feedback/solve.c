/* solve SEED PROGRAM ARGUMENT...: a fuzzer with no mutations of its own, and no limit of time. It
 * runs what the solver offers, and writes each input that crashes in a new way to crash-N. */
#include "feedback/input.h"
#include "feedback/solver/solver.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

#define ROUNDS 5

/* Of candidates that aim at no branch, in a row. */
#define MOST_RANDOM 8

static struct runner *runner;
static ARRAY(struct target_input) corpus;
static unsigned runs;

static void run(const struct target_input *input)
{
    static uint8_t map[MAP_DEFAULT_SIZE];
    uint64_t edges = edge_map_edges(runner_edges(runner));
    struct runner_outcome outcome;
    struct error error;
    char name[32];

    if (!runner_run(runner, input, NULL, map, &outcome, &error))
        errx(EXIT_FAILURE, "%s", error.text);
    snprintf(name, sizeof name, "crash-%u", ++runs);
    if (edges == edge_map_edges(runner_edges(runner)))
        return;
    if (!outcome.run.crash.kind) {
        void *copy = malloc(input->size);
        if (!copy || !ARRAY_PUSH(corpus, (struct target_input){
                                             memcpy(copy, input->data, input->size), input->size}))
            errx(EXIT_FAILURE, "out of memory");
        return;
    }
    FILE *file = fopen(name, "w");
    if (!file || fwrite(input->data, input->size, 1, file) != 1 || fclose(file) != 0)
        err(EXIT_FAILURE, "%s", name);
}

int main(int argc, char **argv)
{
    struct runner_options options = {.target = {.argv = argv + 2, .pass_input = true},
                                     .map_size = MAP_DEFAULT_SIZE,
                                     .cache_size = PTEDGE_DEFAULT_CACHE_SIZE};
    struct error error = {.text = "usage: solve SEED PROGRAM ARGUMENT..."};
    input_buffer buffer = {0};
    struct target_input seed;
    struct solver *solver;

    if (argc < 3 || !input_read_file(argv[1], &buffer, &seed, &error) ||
        !(runner = runner_open(&options, &error)) ||
        !(solver =
              solver_open(runner, (struct solver_options){&options, .unlimited = true}, &error)))
        errx(EXIT_FAILURE, "%s", error.text);
    run(&seed);
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (uint32_t i = 0; i < corpus.count; i++) {
            struct candidate candidate;
            solver_visit(solver, &corpus.items[i]);
            for (unsigned random = 0; random < MOST_RANDOM && solver_next(solver, &candidate);) {
                run(&candidate.input);
                random = candidate.branch ? 0 : random + 1;
            }
        }
    }
    if (solver_failure(solver))
        errx(EXIT_FAILURE, "%s", solver_failure(solver));
    printf("%u runs\n", runs);
    solver_close(solver);
    runner_close(runner);
    for (uint32_t i = 0; i < corpus.count; i++)
        free((void *)corpus.items[i].data);
    ARRAY_FREE(corpus);
    ARRAY_FREE(buffer);
    return 0;
}
