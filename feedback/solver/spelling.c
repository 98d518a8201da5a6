#include "feedback/solver/spelling.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define MOST_DIGITS 64

unsigned form_base(enum field_form form)
{
    return form == FORM_DECIMAL                         ? 10
           : form == FORM_HEX || form == FORM_UPPER_HEX ? 16
           : form == FORM_OCTAL                         ? 8
                                                        : 0;
}

/* With as few digits as give the same bits back. */
static int spell_real(const struct value *value, char *text, size_t room)
{
    double real = float_from_bits(value->number, value->size);
    int size = 0;

    for (int digits = 6; digits <= 17; digits++) {
        size = snprintf(text, room, "%.*g", digits, real);
        if (float_to_bits(strtod(text, NULL), value->size) == value->number)
            break;
    }
    return size;
}

static int spell_number(const struct value *value, enum field_form form, int width, uint8_t *bytes,
                        size_t room)
{
    uint64_t number = value->number;
    char *text = (char *)bytes;
    int size = 0;

    if (!form_is_binary(form) && (form == FORM_REAL) != (value->type == VALUE_FLOAT))
        return 0;
    switch (form) {
    case FORM_VARINT:
        for (; number > 0x7f; number >>= 7)
            bytes[size++] = (uint8_t)(number | 0x80);
        bytes[size] = (uint8_t)number;
        return size + 1;
    case FORM_DECIMAL: /* a narrow number is seldom signed */
        return snprintf(text, room, "%0*" PRId64, width,
                        value->size < 4 ? (int64_t)number : sign_extended(number, value->size));
    case FORM_HEX:
        return snprintf(text, room, "%0*" PRIx64, width, number);
    case FORM_UPPER_HEX:
        return snprintf(text, room, "%0*" PRIX64, width, number);
    case FORM_OCTAL:
        return snprintf(text, room, "%0*" PRIo64, width, number);
    case FORM_REAL:
        return spell_real(value, text, room);
    default:
        for (; size < MIN(width, 8); size++, number >>= 8)
            bytes[form == FORM_BIG_ENDIAN ? width - 1 - size : size] = (uint8_t)number;
        return size;
    }
}

/* With no padding, as more may follow. */
static size_t spell_base64(const struct value *value, uint8_t *bytes)
{
    static const uint8_t digits[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = 0;

    for (size_t bit = 0; bit < (size_t)8 * value->size; bit += 6) {
        unsigned pair = (unsigned)value->bytes[bit / 8] << 8 |
                        (bit / 8 + 1 < value->size ? value->bytes[bit / 8 + 1] : 0);
        bytes[size++] = digits[pair >> (10 - bit % 8) & 63];
    }
    return size;
}

static size_t spell_bytes(const struct value *value, enum field_form form, uint8_t *bytes)
{
    size_t unit = form == FORM_PLAIN ? 1 : form == FORM_UTF32 ? 4 : 2;

    if (form == FORM_BASE64)
        return spell_base64(value, bytes);
    memset(bytes, 0, unit * value->size);
    for (size_t i = 0; i < value->size; i++) {
        if (form == FORM_HEX_BYTES) {
            bytes[2 * i] = (uint8_t) "0123456789abcdef"[value->bytes[i] >> 4];
            bytes[2 * i + 1] = (uint8_t) "0123456789abcdef"[value->bytes[i] & 15];
        } else {
            bytes[unit * i + (form == FORM_UTF16_BIG_ENDIAN)] = value->bytes[i];
        }
    }
    return unit * value->size;
}

bool spell(const struct value *value, enum field_form form, size_t width, struct spelling *spelling)
{
    if ((form >= FORM_PLAIN) != (value->type >= VALUE_BYTES))
        return false;
    spelling->size = form >= FORM_PLAIN
                         ? spell_bytes(value, form, spelling->bytes)
                         : (size_t)spell_number(value, form, (int)MIN(width, MOST_DIGITS),
                                                spelling->bytes, sizeof spelling->bytes);
    return spelling->size != 0;
}
