#include "feedback/novelty.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define MAP_SIZE 192

static unsigned class_of(unsigned count)
{
    return count < 4     ? count
           : count < 8   ? 4
           : count < 16  ? 5
           : count < 32  ? 6
           : count < 128 ? 7
                         : 8;
}

static void every_pair_of_counts_has_its_kind(void **state)
{
    (void)state;
    for (unsigned first = 1; first < 256; first++) {
        struct novelty *novelty = novelty_new(MAP_SIZE);
        uint8_t map[MAP_SIZE] = {0}, *count = &map[first % MAP_SIZE];

        *count = (uint8_t)first;
        assert_int_equal(novelty_of(novelty, map, 10), NOVELTY_EDGE);
        novelty_add(novelty, map, 10);
        for (unsigned second = 1; second < 256; second++) {
            *count = (uint8_t)second;
            assert_int_equal(novelty_of(novelty, map, 10), class_of(second) != class_of(first)
                                                               ? NOVELTY_CLASS
                                                           : second > first ? NOVELTY_FURTHER
                                                                            : NOVELTY_NONE);
        }
        novelty_free(novelty);
    }
}

static void length_counts_only_for_edges_that_are_taken(void **state)
{
    struct novelty *novelty = novelty_new(MAP_SIZE);
    uint8_t short_way[MAP_SIZE] = {[5] = 2}, long_way[MAP_SIZE] = {[100] = 1};

    (void)state;
    novelty_add(novelty, short_way, 10);
    novelty_add(novelty, long_way, 50);
    assert_int_equal(novelty_of(novelty, long_way, 50), NOVELTY_NONE);
    assert_int_equal(novelty_of(novelty, long_way, 51), NOVELTY_FURTHER);
    assert_int_equal(novelty_of(novelty, short_way, 11), NOVELTY_FURTHER);
    short_way[MAP_SIZE - 1] = 1;
    assert_int_equal(novelty_of(novelty, short_way, 11), NOVELTY_EDGE);
    novelty_free(novelty);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pair_of_counts_has_its_kind),
        cmocka_unit_test(length_counts_only_for_edges_that_are_taken),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
