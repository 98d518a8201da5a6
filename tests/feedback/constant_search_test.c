/* The mutator's search, against programs modelled as functions. */
#include "feedback/constants/search.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum result {
    NOT_REACHED,
    REACHED,
    SOLVED
};

typedef enum result program(const uint8_t *data, size_t size);

static const struct token number = {4, TOKEN_NUMBER, {1, 2, 3, 4}};

static bool holds(const uint8_t *data, size_t size, size_t offset, const char *bytes, size_t count)
{
    return size >= offset + count && memcmp(data + offset, bytes, count) == 0;
}

/* The runs until the branch goes the other way, or 0 if the search ends first. The input is
 * `start`, then dots. */
static unsigned solve(program *run, struct token token, const char *start, size_t size)
{
    uint8_t *input = malloc(size), *candidate = malloc(size + SEARCH_GROWTH);
    struct hints hints = {.count = 1, .items = {{.token = token, .hits = 1}}};
    struct input_search search;

    memset(input, '.', size);
    for (size_t i = 0; start[i]; i++)
        input[i] = (uint8_t)start[i];
    assert_int_equal(run(input, size), REACHED);
    search_start(&search, &hints, size);
    for (size_t length; (length = search_next(&search, input, candidate));) {
        assert_false(hints.items[0].solved);
        enum result result = run(candidate, length);
        hints.items[0].hits = result == REACHED;
        hints.items[0].solved = result == SOLVED;
    }
    assert_true(search.runs <= SEARCH_MAX_RUNS);
    free(input);
    free(candidate);
    return hints.items[0].solved ? search.runs : 0;
}

static enum result far_behind_a_header(const uint8_t *data, size_t size)
{
    return !holds(data, size, 0, "HEAD", 4) ? NOT_REACHED
                                            : REACHED + holds(data, size, 77777, "\4\3\2\1", 4);
}

static enum result past_the_end(const uint8_t *data, size_t size)
{
    return !holds(data, size, 0, "HEAD", 4) ? NOT_REACHED
                                            : REACHED + holds(data, size, 9, "\1\2\3\4", 4);
}

static enum result fixed_size(const uint8_t *data, size_t size)
{
    return size != 64 ? NOT_REACHED : REACHED + holds(data, size, 33, "key", 4);
}

static enum result narrower_field(const uint8_t *data, size_t size)
{
    return REACHED + holds(data, size, 5001, "\x02\x01", 2);
}

/* As in a switch: other values of the field lead elsewhere before the branch. */
static enum result field_tested_before(const uint8_t *data, size_t size)
{
    return data[21] > 0x7f ? NOT_REACHED : REACHED + holds(data, size, 20, "\1\2\3\4", 4);
}

/* Either half may be changed, but not both: the fills lose the branch. */
static enum result needs_one_of_two(const uint8_t *data, size_t size)
{
    return data[0] != '.' && data[63] != '.' ? NOT_REACHED
                                             : REACHED + holds(data, size, 40, "\1\2\3\4", 4);
}

static enum result never(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (data[i] != '.')
            return NOT_REACHED;
    return REACHED;
}

static void a_long_input_takes_few_runs(void **state)
{
    (void)state;
    assert_in_range(solve(far_behind_a_header, number, "HEAD", 100000), 1, 64);
    assert_in_range(solve(narrower_field, (struct token){4, TOKEN_NUMBER, {1, 2}}, "", 9000), 1,
                    16);
}

static void the_input_grows_only_if_it_may(void **state)
{
    (void)state;
    assert_true(solve(past_the_end, number, "HEAD", 4));
    assert_true(solve(fixed_size, (struct token){3, TOKEN_STRING, "key"}, "", 64));
}

static void bytes_that_fills_cannot_try_are_tried_singly(void **state)
{
    (void)state;
    assert_true(solve(field_tested_before, number, "", 4096));
    assert_true(solve(needs_one_of_two, number, "", 64));
}

static void a_hopeless_search_ends(void **state)
{
    (void)state;
    for (size_t size = 1; size < 100000; size *= 7)
        assert_false(solve(never, (struct token){TOKEN_MAX_SIZE, TOKEN_STRING, "x"}, "", size));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_input_takes_few_runs),
        cmocka_unit_test(the_input_grows_only_if_it_may),
        cmocka_unit_test(bytes_that_fills_cannot_try_are_tried_singly),
        cmocka_unit_test(a_hopeless_search_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
