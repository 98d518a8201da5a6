#include "harness/hardware/elision.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define PSB "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1

/* However the bytes are split. */
static void expect_stand_in(const uint8_t *bytes, size_t size, const uint8_t *expected,
                            size_t expected_size)
{
    for (size_t piece = 1; piece <= size; piece++) {
        struct elision elision = {0};
        uint8_t stand_in[ELISION_STAND_IN_SIZE];
        for (size_t at = 0; at < size; at += piece)
            assert_true(elision_add(&elision, bytes + at, piece < size - at ? piece : size - at));
        assert_int_equal(elision_finish(&elision, stand_in), expected_size);
        assert_memory_equal(stand_in, expected, expected_size);
        assert_int_equal(elision_finish(&elision, stand_in), 0);
    }
}

static void only_the_bits_that_were_set_are_set_again(void **state)
{
    (void)state;
    /* TIP.PGE of 32 bits, TNT, TIP of 16 bits, TIP.PGD */
    expect_stand_in(BYTES("\x51\x11\x22\x33\x44\x06\x2d\x55\x66\x01"),
                    BYTES("\x51\x55\x66\x33\x44\x3d\x55\x66\x01"));
    expect_stand_in(BYTES("\0\0\x06"), BYTES(""));
}

static void a_psb_clears_the_address_and_the_mode_is_kept(void **state)
{
    (void)state;
    /* TIP.PGE of 48 bits, TIP.PGD, PSB, PSBEND, MODE.Exec for 32 bits, TIP.PGE of 16 bits, TIP.PGD
     */
    expect_stand_in(BYTES("\x71\1\2\3\4\5\6\x01" PSB "\x02\x23\x99\x02\x31\x55\x66\x01"),
                    BYTES("\x99\x02\xd1\x55\x66\0\0\0\0\0\0\x3d\x55\x66\x01"));
}

static void bytes_that_are_no_packets_are_refused(void **state)
{
    (void)state;
    assert_false(elision_add(&(struct elision){0}, BYTES("\x06\x02\xff\x06")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_bits_that_were_set_are_set_again),
        cmocka_unit_test(a_psb_clears_the_address_and_the_mode_is_kept),
        cmocka_unit_test(bytes_that_are_no_packets_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
