/* The solver's random mutants of the example's seed keep its checksum right. */
#include "feedback/input.h"
#include "feedback/solver/solver.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define CHECKSUM_AT 8
#define CANDIDATES 400

static void test_random_mutants_are_repaired(void **state)
{
    static uint8_t map[MAP_DEFAULT_SIZE];
    char program[] = UNARCHIVE, *argv[] = {program, NULL};
    struct runner_options options = {.target = {.argv = argv, .pass_input = true},
                                     .map_size = sizeof map};
    struct runner_outcome outcome;
    struct candidate candidate;
    struct target_input seed;
    input_buffer buffer = {0};
    struct error error;
    unsigned changed = 0, right = 0;

    (void)state;
    assert_true(input_read_file(SEED, &buffer, &seed, &error));
    struct runner *runner = runner_open(&options, &error);
    assert_non_null(runner);
    struct solver *solver =
        solver_open(runner, (struct solver_options){&options, .unlimited = true}, &error);
    assert_non_null(solver);
    assert_true(solver_visit(solver, &seed));
    for (unsigned i = 0; i < CANDIDATES && solver_next(solver, &candidate); i++) {
        const uint8_t *header = candidate.input.data;
        uint32_t computed = 0;
        assert_true(runner_run(runner, &candidate.input, NULL, map, &outcome, &error));
        if (candidate.branch || candidate.input.size < seed.size || header[0] != 'A' ||
            memcmp(header, seed.data, CHECKSUM_AT) == 0)
            continue;
        for (size_t at = 0; at < CHECKSUM_AT; at++)
            computed = computed * 65599 + header[at];
        changed++;
        right += memcmp(header + CHECKSUM_AT, &computed, sizeof computed) == 0;
    }
    /* A field may be missed where the mutant has its bytes many times. */
    assert_in_range(changed, CANDIDATES / 8, CANDIDATES);
    assert_in_range(right, changed - changed / 20, changed);
    solver_close(solver);
    runner_close(runner);
    ARRAY_FREE(buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_random_mutants_are_repaired)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
