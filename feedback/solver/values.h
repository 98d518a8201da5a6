/* What the operands of a comparison may stand for, and which other values would change its result.
 */
#ifndef FEEDBACK_SOLVER_VALUES_H
#define FEEDBACK_SOLVER_VALUES_H

#include "feedback/operands.h"

enum value_type {
    VALUE_INTEGER,
    VALUE_FLOAT,
    VALUE_BYTES,
    VALUE_STRING, /* without its NUL */
};

struct value {
    uint8_t type, size;
    uint64_t number; /* of the first two types; a float's bits */
    uint8_t bytes[LARGEST_OPERAND];
};

/* A comparison has several views. A double may have been a float or an integer in the input, and
 * the arguments of a call may be so many bytes, strings, or wide strings. */
#define VIEW_COUNT 5

/* Which operand is taken to come from the input, and in which view. */
struct aspect {
    uint8_t side, view;
};

/* That operand and the other. False if the comparison has no such view. */
bool values_of(const struct site *site, const struct comparison *comparison, struct aspect aspect,
               struct value *seen, struct value *other);

bool values_equal(const struct value *one, const struct value *other);

/* In the first view that it has. */
bool comparison_is_equal(const struct site *site, const struct comparison *comparison);

#define MOST_WANTED 256

/* The numbers to try in place of `seen`. Returns how many. */
unsigned wanted_numbers(const struct site *site, const struct value *seen,
                        const struct value *other, uint64_t wanted[MOST_WANTED]);

static inline uint64_t low_bytes(uint64_t number, size_t size)
{
    return size < sizeof number ? number & ((UINT64_C(1) << 8 * size) - 1) : number;
}

static inline int64_t sign_extended(uint64_t number, size_t size)
{
    return (int64_t)(number << (64 - 8 * size)) >> (64 - 8 * size);
}

/* Between a float's bits, of 4 or 8 bytes, and its value. */
double float_from_bits(uint64_t bits, size_t size);
uint64_t float_to_bits(double real, size_t size);

#endif
