/* Finds where an input holds a value, in any of the forms that formats use, and puts another there.
 */
#ifndef FEEDBACK_SOLVER_FIELDS_H
#define FEEDBACK_SOLVER_FIELDS_H

#include "feedback/solver/mutant.h"
#include "feedback/solver/values.h"

enum field_form {
    FORM_LITTLE_ENDIAN,
    FORM_BIG_ENDIAN,
    FORM_VARINT, /* LEB128 */
    FORM_DECIMAL,
    FORM_HEX,
    FORM_UPPER_HEX,
    FORM_OCTAL,
    FORM_REAL, /* as strtod reads it */

    /* For bytes and strings. Letters match in either case. */
    FORM_PLAIN,
    FORM_UTF16,
    FORM_UTF16_BIG_ENDIAN,
    FORM_UTF32,
    FORM_HEX_BYTES,
    FORM_BASE64,
    FORM_COUNT
};

/* How the operand follows from the field. */
enum relation {
    RELATION_SAME,
    RELATION_LINEAR, /* it changes by `factor` times as much; for bytes, each by as much */
    RELATION_BITS,   /* its bits change as the field's do from bit `factor` on */
};

struct field {
    uint32_t offset;
    uint16_t size;
    uint8_t form, relation;
    uint8_t weight; /* the more, the less likely it is that it matched by chance */
    bool is_padded; /* digits that must keep their width */
    int32_t factor;
    uint64_t number; /* what it holds, unless the relation is the same */
};

/* Of a field with a relation. */
#define SURE_WEIGHT 24

struct span {
    size_t start, end;
};

/* The fields with the most weight, the earliest first among equals. */
#define MOST_FIELDS 16

struct fields {
    struct field items[MOST_FIELDS];
    unsigned count;
    unsigned places; /* at which some matched, kept or not */
};

/* Adds those that overlap the span, hold `seen` and have room for `wanted`. */
void fields_find(const struct mutant *input, struct span span, const struct value *seen,
                 const struct value *wanted, struct fields *fields);

/* Adds those whose change in the span, from the first input to the second, explains the operand's
 * in another way than by holding it. */
void fields_derive(const struct mutant *inputs[2], struct span span, const struct value seen[2],
                   const struct value *wanted, struct fields *fields);

/* Whether a binary field of the input has this number, or this letter in the other case. */
bool field_holds(const struct mutant *input, const struct field *field, uint64_t number);

/* What to do with the rest of a string's field. */
enum ending {
    ENDING_KEEP,
    ENDING_DROP,
    ENDING_NUL,
    ENDING_COUNT
};

/* Changes the field so that the operand becomes `wanted`, not `seen`. False if it cannot. */
bool field_write(struct mutant *input, const struct field *field, const struct value *seen,
                 const struct value *wanted, enum ending ending);

#endif
