/* Each kind of vector loop makes the same stripped copy as plain C, of any mix of packets. */
#include "fuzz/generator/dice.h"
#include "libdecode/coverage/decoder.h"
#include "tests/libdecode/coverage/fixture.h"

#include <stdlib.h>
#include <string.h>

#define TRIALS 3000
#define LONGEST 9000

/* Payloads are made of bytes that look like the start of a packet. */
static uint8_t any_byte(struct dice *dice)
{
    static const uint8_t opcodes[] = {0x00, 0x02, 0x03, 0x2d, 0x4d, 0x6d, 0x59, 0x71, 0x99};

    return dice_one_in(dice, 3) ? (uint8_t)dice_bits(dice) : DICE_PICK(dice, opcodes);
}

static void write_packets(uint8_t *bytes, size_t size, struct dice *dice)
{
    static const struct kind {
        uint8_t opcode, payload;
    } common[] = {{0x00, 0}, {0x06, 0}, {0xa2, 0}, {0xfe, 0}, {0x0b, 0}, {0x59, 1}, {0x2d, 2},
                  {0x4d, 4}, {0x6d, 6}, {0x01, 0}, {0x0d, 0}, {0x31, 2}, {0x41, 4}, {0x71, 6}},
      rare[] = {{0x19, 7}, {0x3d, 2}, {0x7d, 6}, {0x8d, 6}, {0xcd, 8}};
    size_t rare_odds = (size_t)1 << dice_below(dice, 12), next = 0;

    for (size_t i = 0; i < size; i++) {
        struct kind kind =
            dice_one_in(dice, rare_odds) ? DICE_PICK(dice, rare) : DICE_PICK(dice, common);
        bytes[i] = i == next ? kind.opcode : any_byte(dice);
        next += i == next ? 1U + kind.payload : 0;
    }
}

static void copies_agree(void **state)
{
    ptedge_image *image = image_of(PROGRAM);
    ptedge_coverage *plain = ptedge_coverage_new(image, NULL, 0);
    ptedge_coverage *fast = ptedge_coverage_new(image, NULL, 0);
    struct dice dice = {.state = 1};

    (void)state;
    assert_true(plain && fast);
    feed_hex(plain, 0, HEAD);
    feed_hex(fast, 0, HEAD);
    for (size_t trial = 0; trial < TRIALS; trial++) {
        size_t size = 16 + dice_below(&dice, dice_one_in(&dice, 2) ? 300 : LONGEST);
        uint8_t *bytes = malloc(size); /* so that ASan sees a read past the end */
        assert_non_null(bytes);
        write_packets(bytes, size, &dice);
        size_t taken =
            strip_copy(&plain->strip, &plain->reader, &loops_scalar, bytes, size, size, false);
        assert_in_range(taken, size - 8, size);
        for (size_t rank = 0; loops_at_rank(rank); rank++) {
            assert_int_equal(taken, strip_copy(&fast->strip, &fast->reader, loops_at_rank(rank),
                                               bytes, size, size, false));
            assert_int_equal(plain->strip.copy.count, fast->strip.copy.count);
            assert_memory_equal(plain->strip.copy.items, fast->strip.copy.items,
                                plain->strip.copy.count);
            assert_int_equal(plain->strip.last_ip >> 16, fast->strip.last_ip >> 16);
            assert_int_equal(plain->strip.after_byte, fast->strip.after_byte);
        }
        free(bytes);
    }
    ptedge_coverage_free(fast);
    ptedge_coverage_free(plain);
    ptedge_image_free(image);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(copies_agree)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
