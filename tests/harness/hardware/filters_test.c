#include "harness/hardware/filters.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define PROGRAM                                                                                    \
    {                                                                                              \
        0x400000, 0x401000, .traced = true                                                         \
    }
#define LIBC                                                                                       \
    {                                                                                              \
        0x700000, 0x880000, .traced = false                                                        \
    }
#define LIBRARY                                                                                    \
    {                                                                                              \
        0x900000, 0x910000, .traced = true                                                         \
    }
#define LOADER                                                                                     \
    {                                                                                              \
        0xa00000, 0xa20000, .traced = false                                                        \
    }

static bool holds(const struct filters *filters, uint64_t address)
{
    return filters_hold(filters, address, address + 1);
}

static void the_largest_untraced_code_is_left_out(void **state)
{
    (void)state;
    struct code_range code[] = {LOADER, LIBC, PROGRAM, LIBRARY};
    struct filters two = filters_plan(code, 4, 2, FILTER_OPEN),
                   four = filters_plan(code, 4, 4, FILTER_OPEN);
    assert_false(holds(&two, 0x700000) || holds(&two, 0x87ffff));
    assert_true(holds(&two, 0x6fffff) && holds(&two, 0x880000) && holds(&two, 0xa00000));
    assert_false(holds(&four, 0x700000) || holds(&four, 0xa00000));

    struct filters complete = filters_plan(code, 4, 2, FILTER_CLOSED);
    assert_false(holds(&complete, 0x401000) || holds(&complete, 0x700000) ||
                 holds(&complete, 0xa00000));
    assert_int_equal(filters_plan(code, 4, 0, FILTER_CLOSED).count, 0);
}

static unsigned next(unsigned *seed, unsigned below)
{
    *seed = *seed * 1103515245 + 12345;
    return (*seed >> 16) % below;
}

/* The ranges may overlap, as code replaces other code. */
static void traced_and_free_addresses_are_always_held(void **state)
{
    (void)state;
    for (unsigned seed = 1, round = 0; round < 20000; round++) {
        struct code_range code[8];
        size_t count = 1 + next(&seed, 8);
        bool used[80] = {false};
        enum filter_reach reach = next(&seed, FILTER_TIGHT + 1);
        for (size_t i = 0; i < count; i++) {
            uint64_t start = 1 + next(&seed, 64);
            code[i] =
                (struct code_range){start, start + 1 + next(&seed, 12), .traced = next(&seed, 2)};
            for (uint64_t address = start; address < code[i].end; address++)
                used[address] = true;
        }
        unsigned slots = next(&seed, PTEDGE_FILTERS + 1);
        struct filters filters = filters_plan(code, count, slots, reach);
        assert_true(filters.count <= slots);
        for (size_t i = 0; i < count; i++)
            assert_true(!code[i].traced || filters_hold(&filters, code[i].start, code[i].end));
        for (uint64_t address = 0; reach == FILTER_OPEN && address < 80; address++)
            assert_true(used[address] || holds(&filters, address));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_largest_untraced_code_is_left_out),
        cmocka_unit_test(traced_and_free_addresses_are_always_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
