/* Choices. They come from a fuzzer's input while it lasts, and then from a seeded generator. */
#ifndef FUZZ_GENERATOR_DICE_H
#define FUZZ_GENERATOR_DICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dice {
    uint64_t state;
    const uint8_t *bytes;
    size_t size;
};

/* SplitMix64. */
static inline uint64_t dice_bits(struct dice *dice)
{
    uint64_t bits = dice->state += UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static inline uint32_t dice_below(struct dice *dice, size_t limit)
{
    if (!dice->size || limit > 256)
        return (uint32_t)((dice_bits(dice) >> 32) * limit >> 32);
    dice->size--;
    return (uint32_t)(*dice->bytes++ % limit);
}

/* Never true if `odds` is 0. */
static inline bool dice_one_in(struct dice *dice, size_t odds)
{
    return odds && dice_below(dice, odds) == odds - 1;
}

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define DICE_PICK(dice, array) ((array)[dice_below(dice, COUNT_OF(array))])

/* Dice that use no input, and so leave its later bytes their meaning. */
static inline struct dice dice_fork(struct dice *dice)
{
    return (struct dice){.state = dice_bits(dice) + dice_below(dice, 256)};
}

static inline struct dice dice_from_input(const uint8_t *bytes, size_t size)
{
    struct dice dice = {.bytes = bytes, .size = size};

    for (int i = 0; i < 4; i++)
        dice.state = dice.state << 8 | dice_below(&dice, 256);
    return dice;
}

#endif
