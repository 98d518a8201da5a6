#include "feedback/solver/values.h"

#include <float.h>
#include <sys/param.h>

#define LARGEST_EXACT_INTEGER 0x1p53

enum float_view {
    AS_FLOAT,
    AS_OTHER_FLOAT,
    AS_INTEGER
};

enum string_view {
    AS_BYTES,
    AS_STRING,
    AS_WIDE_BYTES,
    AS_NARROWED,
    AS_UTF16, /* of characters that the program has widened to four bytes */
};

double float_from_bits(uint64_t bits, size_t size)
{
    float narrow;
    double wide;

    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return size == sizeof narrow ? narrow : wide;
}

uint64_t float_to_bits(double real, size_t size)
{
    float narrow = (float)MAX(-FLT_MAX, MIN(real, FLT_MAX));
    uint64_t bits = 0;

    memcpy(&bits, size == sizeof narrow ? (void *)&narrow : &real, size);
    return bits;
}

/* Returns whether nothing was lost by it. */
static bool convert_float(struct value *value, enum float_view view)
{
    double real = float_from_bits(value->number, value->size);

    if (view == AS_OTHER_FLOAT) {
        value->size = value->size == sizeof(float) ? sizeof(double) : sizeof(float);
        value->number = float_to_bits(real, value->size);
        return float_from_bits(value->number, value->size) == real;
    }
    int64_t whole =
        real > -LARGEST_EXACT_INTEGER && real < LARGEST_EXACT_INTEGER ? (int64_t)real : 0;
    *value = (struct value){.type = VALUE_INTEGER, .size = sizeof whole, .number = (uint64_t)whole};
    return (double)whole == real;
}

static bool view_numbers(const struct site *site, unsigned view, struct value *seen,
                         struct value *other)
{
    seen->type = other->type = site->kind == COMPARES_FLOATS ? VALUE_FLOAT : VALUE_INTEGER;
    if (view == AS_FLOAT)
        return true;
    if (site->kind != COMPARES_FLOATS || view > AS_INTEGER)
        return false;
    convert_float(other, view);
    return convert_float(seen, view);
}

/* The size of a character, if the value starts with two wide ones; else 0. */
static size_t wide_unit(const struct value *value)
{
    const uint8_t *at = value->bytes;

    if (value->size < 8 || !at[0] || at[1])
        return 0;
    return at[2] && !at[3] ? 2 : !at[2] && !at[3] && at[4] && !at[5] && !at[6] && !at[7] ? 4 : 0;
}

/* Keeps the low byte of each character, up to the first that is 0. */
static void to_string(struct value *value, size_t unit)
{
    size_t length = 0;

    for (; (length + 1) * unit <= value->size && value->bytes[length * unit]; length++)
        value->bytes[length] = value->bytes[length * unit];
    value->type = VALUE_STRING;
    value->size = (uint8_t)length;
}

static bool view_strings(const struct site *site, size_t length, unsigned view, struct value *seen,
                         struct value *other)
{
    size_t unit = view >= AS_WIDE_BYTES ? wide_unit(other) : 1;

    seen->type = other->type = VALUE_BYTES;
    if (site->kind == COMPARES_BYTES || !unit)
        return view == AS_BYTES;
    if (view == AS_STRING || view == AS_NARROWED) {
        to_string(seen, unit);
        to_string(other, unit);
        return other->size > 1;
    }
    if (view >= AS_WIDE_BYTES) {
        struct value narrowed = *other;
        to_string(&narrowed, unit);
        length = (narrowed.size + 1U) * unit;
    }
    length = MIN(length, MIN(seen->size, other->size));
    if (view == AS_UTF16) {
        length = unit == 4 ? length / 4 * 2 : 0;
        for (size_t i = 0; i < length; i++) {
            seen->bytes[i] = seen->bytes[2 * i - i % 2];
            other->bytes[i] = other->bytes[2 * i - i % 2];
        }
    }
    seen->size = other->size = (uint8_t)length;
    return seen->size > 1;
}

bool values_of(const struct site *site, const struct comparison *comparison, struct aspect aspect,
               struct value *seen, struct value *other)
{
    bool has_numbers = site_compares_numbers(site);

    if ((aspect.side && site->flags & PROBE_CONSTANT) ||
        (aspect.view && site->kind <= COMPARES_BITS))
        return false;
    for (unsigned side = 0; side < 2; side++) {
        struct value *value = side == aspect.side ? seen : other;
        value->size = comparison->sizes[side];
        value->number = has_numbers ? comparison_number(comparison, side) : 0;
        memcpy(value->bytes, comparison->operands[side], value->size);
    }
    return has_numbers ? view_numbers(site, aspect.view, seen, other)
                       : view_strings(site, comparison->length, aspect.view, seen, other);
}

bool values_equal(const struct value *one, const struct value *other)
{
    return one->type < VALUE_BYTES
               ? one->number == other->number
               : one->size == other->size && memcmp(one->bytes, other->bytes, one->size) == 0;
}

bool comparison_is_equal(const struct site *site, const struct comparison *comparison)
{
    struct value seen, other;

    for (uint8_t view = 0; view < VIEW_COUNT; view++)
        if (values_of(site, comparison, (struct aspect){.view = view}, &seen, &other))
            return values_equal(&seen, &other);
    return false;
}

/* The neighbours of a float's bits are the neighbours of the float. */
unsigned wanted_numbers(const struct site *site, const struct value *seen,
                        const struct value *other, uint64_t wanted[MOST_WANTED])
{
    uint64_t first = other->number, count = 1;
    unsigned found = 0;

    if (site->kind == COMPARES_BITS) {
        first = seen->number & first ? seen->number & ~first : seen->number | first;
    } else if (site->flags & PROBE_SWITCH && first < MOST_WANTED) {
        count = MIN(first + 2, MOST_WANTED);
        first = 0;
    } else if (site->flags & PROBE_ORDERED || values_equal(seen, other)) {
        count = 3;
        first--;
    }
    for (uint64_t i = 0; i < count; i++)
        if (low_bytes(first + i, seen->size) != seen->number)
            wanted[found++] = low_bytes(first + i, seen->size);
    return found;
}
