/* What the probes read of comparing.S. */
#include "feedback/operands.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct operand_reader *reader;
static comparison_list list;

static void read_operands(struct site_budgets budgets)
{
    struct target_result result;
    struct error error;

    if (!operands_read(reader, &(struct target_input){0}, budgets, 60000, &list, &result, &error))
        fail_msg("%s", error.text);
    assert_int_equal(result.status, 0);
}

static const struct comparison *expect(const struct comparison *comparison,
                                       enum comparison_kind kind, size_t size, const void *first,
                                       const void *second)
{
    assert_true(comparison < list.items + list.count);
    assert_int_equal(operand_site(reader, comparison->site)->kind, kind);
    assert_true(kind == COMPARES_ARGUMENTS || comparison->sizes[0] == size);
    assert_memory_equal(comparison->operands[0], first, size);
    assert_memory_equal(comparison->operands[1], second, size);
    return comparison + 1;
}

static void check_mode(enum target_mode mode)
{
    static const struct {
        enum comparison_kind kind;
        size_t size;
        uint64_t first, second;
    } numbers[] = {
        {COMPARES_INTEGERS, 1, 0x11, 0x22},
        {COMPARES_INTEGERS, 1, 0x11, 0x80},
        {COMPARES_INTEGERS, 2, 0x1122, 0x3344},
        {COMPARES_INTEGERS, 8, 0x8877665544332211, (uint64_t)-2},
        {COMPARES_INTEGERS, 4, 0x44332211, 0xb},
        {COMPARES_INTEGERS, 8, 0xb0000000a, 0x12345678},
        {COMPARES_BITS, 4, 0x1122, 0x100},
        {COMPARES_INTEGERS, 2, 0x2211, 0},
        {COMPARES_INTEGERS, 4, 0x1127, 0x1000},
        {COMPARES_INTEGERS, 4, 0x127, 7},
        {COMPARES_INTEGERS, 4, 0x120, 0x44332211},
    };
    char program[] = COMPARING, *argv[] = {program, NULL};
    struct runner_options options = {.target = {.argv = argv, .mode = mode}};
    struct error error;

    if (!(reader = operand_reader_open(&options, &error)))
        fail_msg("%s", error.text);
    read_operands((struct site_budgets){.others = MOST_HITS});
    const struct comparison *next = list.items;
    while (next < list.items + list.count && (next->sizes[1] != 1 || next->operands[1][0] != 0x22))
        next++; /* past the C library's start-up code */
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        next =
            expect(next, numbers[i].kind, numbers[i].size, &numbers[i].first, &numbers[i].second);

    const struct site *subtraction = operand_site(reader, next[-3].site);
    assert_int_equal(subtraction->flags, PROBE_CONSTANT | PROBE_ORDERED | PROBE_DECIDES);
    assert_non_null(subtraction->place.module);
    assert_int_equal(subtraction->branches[0].at.offset, subtraction->place.offset + 5);
    assert_int_equal(subtraction->branches[0].taken.offset, subtraction->place.offset + 7);

    next = expect(next, COMPARES_FLOATS, 8, &(double){1.5}, &(double){-1024.25});
    next = expect(next, COMPARES_FLOATS, 8, &(double){-1024.25}, &(double){1.5});
    next = expect(next, COMPARES_BYTES, 16, "the first string", "the other string");
    assert_int_equal(next->length, 6);
    next = expect(next, COMPARES_ARGUMENTS, 17, "the first string", "the other string");
    uint32_t loop = next->site;
    for (uint32_t hit = 0; hit < MOST_HITS; hit++)
        next = expect(next, COMPARES_INTEGERS, 4, &(uint32_t){300 - hit}, &(uint32_t){1});

    /* A site keeps its number in a later run, and only those with a budget are read. */
    uint8_t *budgets = test_calloc(loop + 1, 1);
    budgets[loop] = 3;
    read_operands((struct site_budgets){budgets, loop + 1, 0});
    assert_int_equal(list.count, 3);
    assert_int_equal(list.items[2].hit, 2);
    assert_int_equal(comparison_number(&list.items[2], 0), 298);
    test_free(budgets);
    ARRAY_FREE(list);
    operand_reader_close(reader);
}

static void test_each_form_in_each_mode(void **state)
{
    (void)state;
    check_mode(TARGET_MODE_SNAPSHOT);
    check_mode(TARGET_MODE_FORK);
    check_mode(TARGET_MODE_EXEC);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_form_in_each_mode)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
