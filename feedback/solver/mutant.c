#include "feedback/solver/mutant.h"

#include "base/index.h"

#include <string.h>
#include <sys/param.h>

#define LARGEST_STEP 35
#define LONGEST_PIECE 32

void mutant_set(struct mutant *mutant, const void *bytes, size_t size)
{
    mutant->size = 0;
    mutant_splice(mutant, 0, 0, bytes, MIN(size, LARGEST_MUTANT));
}

bool mutant_splice(struct mutant *mutant, size_t offset, size_t removed, const void *bytes,
                   size_t size)
{
    size_t rest = offset + removed < mutant->size ? mutant->size - offset - removed : 0;

    if (offset + size + rest > LARGEST_MUTANT)
        return false;
    if (offset > mutant->size)
        memset(mutant->bytes + mutant->size, 0, offset - mutant->size);
    if (rest && size != removed)
        memmove(mutant->bytes + offset + size, mutant->bytes + offset + removed, rest);
    if (bytes)
        memcpy(mutant->bytes + offset, bytes, size);
    mutant->size = offset + size + rest;
    return true;
}

uint64_t mutant_number(const struct mutant *mutant, size_t offset, size_t size, bool is_big_endian)
{
    uint64_t number = 0;

    for (size_t i = 0; i < size && offset + i < mutant->size; i++)
        number |= (uint64_t)mutant->bytes[offset + i] << 8 * (is_big_endian ? size - 1 - i : i);
    return number;
}

bool mutant_put_number(struct mutant *mutant, size_t offset, size_t size, bool is_big_endian,
                       uint64_t number)
{
    uint8_t bytes[sizeof number];

    for (size_t i = 0; i < size; i++)
        bytes[is_big_endian ? size - 1 - i : i] = (uint8_t)(number >> 8 * i);
    return mutant_splice(mutant, offset, size, bytes, size);
}

uint32_t random_below(uint64_t *state, size_t bound)
{
    ++*state;
    return (uint32_t)((XXH3_64bits(state, sizeof *state) >> 32) * bound >> 32);
}

uint8_t byte_like(uint8_t byte, uint64_t *random)
{
    static const uint8_t ranges[][2] = {{'1', '7'}, {'8', '9'}, {'a', 'f'},   {'g', 'z'},
                                        {'A', 'F'}, {'G', 'Z'}, {0x80, 0xff}, {1, 0xff}};
    const uint8_t(*range)[2] = ranges;

    if (byte == '0' || !byte)
        return (uint8_t)(byte + 1 + random_below(random, byte ? 7 : 0xff));
    while (byte < (*range)[0] || byte > (*range)[1])
        range++;
    unsigned count = (*range)[1] - (*range)[0] + 1U;
    return (uint8_t)((*range)[0] +
                     (byte - (*range)[0] + 1U + random_below(random, count - 1)) % count);
}

static void change_number(struct mutant *mutant, size_t offset, uint64_t *random)
{
    size_t size = (size_t)1 << random_below(random, 3);
    bool is_big_endian = random_below(random, 2);
    uint64_t number = mutant_number(mutant, offset, size, is_big_endian);
    uint64_t bit = UINT64_C(1) << random_below(random, 8 * size);
    const uint64_t choices[] = {
        number ^ bit,
        number + random_below(random, 2 * LARGEST_STEP + 1) - LARGEST_STEP,
        random_below(random, UINT32_MAX),
        random_below(random, LARGEST_STEP) - UINT64_C(1),
        bit - random_below(random, 2),
    };

    mutant_put_number(mutant, offset, size, is_big_endian,
                      choices[random_below(random, sizeof choices / sizeof *choices)]);
}

/* Copies a piece over another or before it, or deletes one. */
static void move_piece(struct mutant *mutant, size_t offset, uint64_t *random)
{
    uint8_t piece[LONGEST_PIECE];
    size_t from = random_below(random, mutant->size);
    size_t size = 1 + random_below(random, MIN(sizeof piece, mutant->size - from));
    unsigned choice = random_below(random, 4);

    memcpy(piece, mutant->bytes + from, size);
    mutant_splice(mutant, offset, choice ? size : 0, piece, choice == 1 && offset ? 0 : size);
}

void mutant_havoc(struct mutant *mutant, uint64_t *random)
{
    for (unsigned left = 1U << random_below(random, 3); left; left--) {
        size_t offset = random_below(random, mutant->size);
        if (mutant->size && !random_below(random, 5))
            move_piece(mutant, offset, random);
        else
            change_number(mutant, offset, random);
    }
}
