/* solve COUNT SEED PROGRAM: a fuzzer with no mutations of its own, and no limit of time. It runs
 * what the solver offers. An input that crashes is given to the program as it is, and what that
 * then says is printed, until it has said COUNT different things. */
#include "base/string_set.h"
#include "base/text.h"
#include "feedback/input.h"
#include "feedback/solver/solver.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

#define MOST_ROUNDS 300

/* Of candidates that aim at no branch, in a row. */
#define MOST_RANDOM 4

static struct runner *runner;
static ARRAY(struct target_input) corpus;
static struct string_set said;
static char *command;

static void repeat_natively(const struct target_input *input)
{
    FILE *file = fopen("crash", "w"), *output;
    char line[256];

    if (!file || fwrite(input->data, input->size, 1, file) != 1 || fclose(file) != 0 ||
        !(output = popen(command, "r"))) /* NOLINT(cert-env33-c) */
        err(EXIT_FAILURE, "cannot repeat a crash");
    uint32_t count = said.strings.count;
    if (fgets(line, sizeof line, output) && string_set_add(&said, line) == count)
        fputs(line, stdout);
    pclose(output);
}

static void run(const struct target_input *input)
{
    static uint8_t map[MAP_DEFAULT_SIZE];
    uint64_t edges = edge_map_edges(runner_edges(runner));
    struct runner_outcome outcome;
    struct error error;

    if (!runner_run(runner, input, NULL, map, &outcome, &error))
        errx(EXIT_FAILURE, "%s", error.text);
    if (edges == edge_map_edges(runner_edges(runner)))
        return;
    if (outcome.run.crash.kind) {
        repeat_natively(input);
        return;
    }
    void *copy = malloc(input->size);
    if (!copy || !ARRAY_PUSH(corpus, (struct target_input){memcpy(copy, input->data, input->size),
                                                           input->size}))
        errx(EXIT_FAILURE, "out of memory");
}

static void fuzz(struct solver *solver, unsigned long count)
{
    for (unsigned round = 0; round < MOST_ROUNDS; round++) {
        for (uint32_t i = 0; i < corpus.count; i++) {
            struct candidate candidate;
            solver_visit(solver, &corpus.items[i]);
            for (unsigned random = 0; random < MOST_RANDOM && solver_next(solver, &candidate);) {
                run(&candidate.input);
                if (said.strings.count >= count)
                    return;
                random = candidate.branch ? 0 : random + 1;
            }
        }
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(EXIT_FAILURE, "usage: solve COUNT SEED PROGRAM");
    char file[] = "@@", *arguments[] = {argv[3], file, NULL};
    struct runner_options options = {.target = {.argv = arguments, .pass_input = true},
                                     .map_size = MAP_DEFAULT_SIZE,
                                     .cache_size = PTEDGE_DEFAULT_CACHE_SIZE};
    struct error error = {.text = "out of memory"};
    input_buffer buffer = {0};
    struct target_input seed;
    struct solver *solver;

    if (!(command = text_format("exec '%s' crash 2>&1", argv[3])) ||
        !input_read_file(argv[2], &buffer, &seed, &error) ||
        !(runner = runner_open(&options, &error)) ||
        !(solver =
              solver_open(runner, (struct solver_options){&options, .unlimited = true}, &error)))
        errx(EXIT_FAILURE, "%s", error.text);
    run(&seed);
    fuzz(solver, strtoul(argv[1], NULL, 10));
    if (solver_failure(solver))
        errx(EXIT_FAILURE, "%s", solver_failure(solver));
    warnx("%llu candidates", (unsigned long long)runner_counters(runner)->inputs);

    solver_close(solver);
    runner_close(runner);
    for (uint32_t i = 0; i < corpus.count; i++)
        free((void *)corpus.items[i].data);
    ARRAY_FREE(corpus);
    ARRAY_FREE(buffer);
    return 0;
}
