/* The bytes that stand for a value in each form of a field. */
#ifndef FEEDBACK_SOLVER_SPELLING_H
#define FEEDBACK_SOLVER_SPELLING_H

#include "feedback/solver/fields.h"

struct spelling {
    size_t size;
    uint8_t bytes[4 * (LARGEST_OPERAND + 1)];
};

/* `width` is the size of a binary number, or the fewest digits. False if the form is not for this
 * type of value. */
bool spell(const struct value *value, enum field_form form, size_t width,
           struct spelling *spelling);

/* Of a form of digits; else 0. */
unsigned form_base(enum field_form form);

static inline bool form_is_binary(enum field_form form)
{
    return form <= FORM_BIG_ENDIAN;
}

#endif
