#include "feedback/solver/fields.h"

#include "feedback/solver/spelling.h"

#include <ctype.h>
#include <sys/param.h>

/* A search for one form ends after this many matches. */
#define MOST_MATCHES 256

/* A string matches if this many of its first characters do. */
#define ENOUGH_CHARACTERS 4

/* A relation with few bits to show for it is looked for only in a short span. */
#define LONGEST_SPAN_FOR_RELATIONS 256
#define LONGEST_SPAN_FOR_MASKS 16
#define LARGEST_FACTOR 64

#define LONGEST_NUMBER 40

static void add_field(struct fields *fields, struct field field)
{
    unsigned at = fields->count;
    bool is_new_place = true;

    for (unsigned i = 0; i < fields->count; i++)
        is_new_place &= fields->items[i].offset != field.offset;
    fields->places += is_new_place;
    fields->count += fields->count < MOST_FIELDS;
    for (; at && field.weight > fields->items[at - 1].weight; at--)
        if (at < MOST_FIELDS)
            fields->items[at] = fields->items[at - 1];
    if (at < MOST_FIELDS)
        fields->items[at] = field;
}

static uint8_t byte_at(const struct mutant *input, size_t offset)
{
    return offset < input->size ? input->bytes[offset] : 0;
}

/* The first offset at which `size` bytes overlap the span. */
static size_t first_overlap(struct span span, size_t size)
{
    return span.start - MIN(span.start, size - 1);
}

/* Finds the next match from `*offset` on that starts before the span's end. */
static bool find_spelling(const struct mutant *input, struct span span,
                          const struct spelling *spelling, size_t *offset)
{
    size_t end = MIN(span.end + spelling->size - 1, input->size);
    const uint8_t *match = *offset < end ? memmem(input->bytes + *offset, end - *offset,
                                                  spelling->bytes, spelling->size)
                                         : NULL;

    *offset = match ? (size_t)(match - input->bytes) : end;
    return match != NULL;
}

#define FOR_MATCHES(offset, input, span, spelling)                                                 \
    for (size_t offset = first_overlap(span, (spelling)->size), matches = 0;                       \
         matches++ < MOST_MATCHES && find_spelling(input, span, spelling, &(offset)); (offset)++)

/* Numbers */

static bool is_negative(const struct value *value)
{
    return sign_extended(value->number, value->size) < 0;
}

static bool fits(const struct value *value, size_t width)
{
    return low_bytes(value->number, width) == value->number ||
           low_bytes((uint64_t)sign_extended(value->number, width), value->size) == value->number;
}

static void find_binary(const struct mutant *input, struct span span, const struct value *seen,
                        size_t width, enum field_form form, struct fields *fields)
{
    bool is_big_endian = form == FORM_BIG_ENDIAN;
    struct spelling spelling;

    spell(seen, form, width, &spelling);
    FOR_MATCHES(offset, input, span, &spelling)
    {
        /* The field may well be wider than the value needs. */
        size_t whole = width;
        while (whole < seen->size &&
               byte_at(input, is_big_endian ? offset + width - whole - 1 : offset + whole) ==
                   (uint8_t)(seen->number >> 8 * whole))
            whole++;
        if (!is_big_endian || whole > 1)
            add_field(fields, (struct field){.offset = (uint32_t)offset,
                                             .size = (uint16_t)width,
                                             .form = (uint8_t)form,
                                             .weight = (uint8_t)(2 * whole + !(offset % width))});
    }
}

/* The narrowest width will do, unless the sign changes. */
static void find_binaries(const struct mutant *input, struct span span, const struct value *seen,
                          const struct value *wanted, struct fields *fields)
{
    for (size_t width = seen->type == VALUE_FLOAT ? seen->size : 1; width <= seen->size; width++) {
        if (!fits(seen, width) || !fits(wanted, width))
            continue;
        find_binary(input, span, seen, width, FORM_LITTLE_ENDIAN, fields);
        find_binary(input, span, seen, width, FORM_BIG_ENDIAN, fields);
        if (is_negative(seen) == is_negative(wanted))
            break;
        width = width < 2 ? 1 : width < 4 ? 3 : MAX(width, 7);
    }
}

static bool is_digit(uint8_t byte, unsigned base)
{
    return base == 16 ? isxdigit(byte) : byte >= '0' && byte < '0' + base;
}

static void find_digits(const struct mutant *input, struct span span, const struct value *seen,
                        const struct value *wanted, enum field_form form, struct fields *fields)
{
    unsigned base = form_base(form);
    struct spelling spelling, replacement;

    spell(seen, form, 0, &spelling);
    spell(wanted, form, 0, &replacement);
    FOR_MATCHES(offset, input, span, &spelling)
    {
        size_t start = offset, end = offset + spelling.size;
        while (start && input->bytes[start - 1] == '0' && end - start < replacement.size)
            start--;
        bool has_zero = byte_at(input, offset - 1) == '0';
        bool is_open = is_digit(byte_at(input, end), base);
        bool is_alone = !is_open && (has_zero || !is_digit(byte_at(input, offset - 1), base));
        /* Among other digits it can only be a field of fixed width. */
        if ((form == FORM_OCTAL && !has_zero) || (!is_alone && spelling.size + has_zero < 2) ||
            (is_open && end - start < replacement.size))
            continue;
        add_field(fields, (struct field){.offset = (uint32_t)start,
                                         .size = (uint16_t)(end - start),
                                         .form = (uint8_t)form,
                                         .is_padded = has_zero || !is_alone,
                                         .weight = (uint8_t)(spelling.size + (is_alone ? 3 : 0))});
    }
}

static void find_varints(const struct mutant *input, struct span span, const struct value *seen,
                         const struct value *wanted, struct fields *fields)
{
    struct spelling spelling;

    /* A small one is any byte, which is worth a try only in a short span. */
    if (seen->number < 0x80 &&
        (wanted->number < 0x80 || span.end - span.start > LONGEST_SPAN_FOR_RELATIONS))
        return;
    spell(seen, FORM_VARINT, 0, &spelling);
    FOR_MATCHES(offset, input, span, &spelling)
    add_field(fields, (struct field){.offset = (uint32_t)offset,
                                     .size = (uint16_t)spelling.size,
                                     .form = FORM_VARINT,
                                     .weight = (uint8_t)(2 * spelling.size - 1)});
}

/* What may be a number in text, with a NUL after it. */
struct numeral {
    char text[LONGEST_NUMBER + 1];
};

static struct numeral numeral_at(const struct mutant *input, size_t offset)
{
    struct numeral numeral = {{0}};

    if (offset < input->size)
        memcpy(numeral.text, input->bytes + offset, MIN(input->size - offset, LONGEST_NUMBER));
    return numeral;
}

static void find_reals(const struct mutant *input, struct span span, const struct value *seen,
                       struct fields *fields)
{
    for (size_t offset = first_overlap(span, LONGEST_NUMBER); offset < span.end; offset++) {
        uint8_t first = byte_at(input, offset);
        if (!isdigit(first) && first != '-')
            continue;
        struct numeral numeral = numeral_at(input, offset);
        char *end;
        uint64_t bits = float_to_bits(strtod(numeral.text, &end), seen->size);
        size_t size = (size_t)(end - numeral.text);
        if (size && bits == seen->number && offset + size > span.start)
            add_field(fields, (struct field){.offset = (uint32_t)offset,
                                             .size = (uint16_t)size,
                                             .form = FORM_REAL,
                                             .weight = (uint8_t)(size + 3)});
    }
}

/* Bytes and strings */

static size_t matching_size(const struct mutant *input, size_t offset,
                            const struct spelling *spelling)
{
    size_t size = 0, most = MIN(spelling->size, input->size - offset);

    while (size < most && tolower(input->bytes[offset + size]) == tolower(spelling->bytes[size]))
        size++;
    return size;
}

/* An operand may go on beyond the field, so the longest matches of its start count. */
static void find_string(const struct mutant *input, struct span span, const struct value *seen,
                        enum field_form form, struct fields *fields)
{
    struct spelling spelling;

    if (!spell(seen, form, 0, &spelling) || !spelling.size)
        return;
    size_t enough = MIN(spelling.size, ENOUGH_CHARACTERS * spelling.size / seen->size);
    int first = tolower(spelling.bytes[0]);
    if (form != FORM_PLAIN && (seen->size < 2 || !(seen->bytes[0] | seen->bytes[1])))
        return;
    for (size_t offset = first_overlap(span, spelling.size), matches = 0;
         offset < MIN(span.end, input->size) && matches < MOST_MATCHES; offset++) {
        if (tolower(input->bytes[offset]) != first)
            continue;
        size_t size = matching_size(input, offset, &spelling);
        uint8_t weight = (uint8_t)(size * seen->size / spelling.size);
        if (size < enough || offset + size <= span.start ||
            (fields->count && weight < fields->items[0].weight))
            continue;
        if (fields->count && weight > fields->items[0].weight)
            fields->count = fields->places = 0;
        matches++;
        add_field(fields, (struct field){.offset = (uint32_t)offset,
                                         .size = (uint16_t)size,
                                         .form = (uint8_t)form,
                                         .weight = weight});
    }
}

void fields_find(const struct mutant *input, struct span span, const struct value *seen,
                 const struct value *wanted, struct fields *fields)
{
    if (seen->type >= VALUE_BYTES) {
        for (enum field_form form = FORM_PLAIN; form < FORM_COUNT; form++)
            find_string(input, span, seen, form, fields);
        return;
    }
    find_binaries(input, span, seen, wanted, fields);
    if (seen->type == VALUE_FLOAT) {
        find_reals(input, span, seen, fields);
        return;
    }
    if (seen->number < 0x80 && isalpha((int)seen->number) && wanted->number < 0x100) {
        struct value other_case = *seen;
        other_case.number ^= 'a' ^ 'A';
        find_binary(input, span, &other_case, 1, FORM_LITTLE_ENDIAN, fields);
    }
    find_varints(input, span, seen, wanted, fields);
    for (enum field_form form = FORM_DECIMAL; form <= FORM_OCTAL; form++)
        find_digits(input, span, seen, wanted, form, fields);
}

bool field_holds(const struct mutant *input, const struct field *field, uint64_t number)
{
    uint64_t held = mutant_number(input, field->offset, field->size, field->form);

    return held == low_bytes(number, field->size) ||
           (field->size == 1 && tolower((uint8_t)held) == tolower((uint8_t)number));
}

/* Relations */

static unsigned changed_bytes(uint64_t change)
{
    unsigned count = 0;

    for (; change; change >>= 8)
        count += (change & 0xff) != 0;
    return count;
}

/* `numbers` are what the field holds in the two inputs. */
static void relate(struct field field, const uint64_t numbers[2], const struct value seen[2],
                   struct fields *fields, bool try_factors)
{
    uint64_t flipped = seen[0].number ^ seen[1].number;
    int64_t step = sign_extended(numbers[1] - numbers[0], seen->size);
    int64_t effect = sign_extended(seen[1].number - seen[0].number, seen->size);

    field.weight = (uint8_t)(8 * changed_bytes(flipped) + MIN(field.size, 7));
    if ((numbers[0] ^ numbers[1]) == flipped) {
        field.relation = RELATION_BITS;
        add_field(fields, field);
    }
    int64_t factor = step == -1 ? (int64_t) - (uint64_t)effect : step ? effect / step : 0;
    if ((uint64_t)factor * (uint64_t)step == (uint64_t)effect &&
        (factor == 1 || (try_factors && factor >= -LARGEST_FACTOR && factor <= LARGEST_FACTOR))) {
        field.relation = RELATION_LINEAR;
        field.factor = (int32_t)factor;
        add_field(fields, field);
    }
}

static void relate_by_mask(struct field field, const uint64_t numbers[2],
                           const struct value seen[2], struct fields *fields)
{
    uint64_t mask = seen[0].number | seen[1].number;

    field.relation = RELATION_BITS;
    field.weight = (uint8_t)MIN(__builtin_popcountll(mask), SURE_WEIGHT - 1);
    for (; field.factor < 8; field.factor++)
        if ((numbers[0] >> field.factor & mask) == seen[0].number &&
            (numbers[1] >> field.factor & mask) == seen[1].number)
            add_field(fields, field);
}

static void derive_digits(const struct mutant *inputs[2], size_t offset, enum field_form form,
                          const struct value seen[2], struct fields *fields)
{
    unsigned base = form_base(form);
    struct field field = {.offset = (uint32_t)offset, .form = (uint8_t)form};
    uint64_t numbers[2];

    if (!is_digit(byte_at(inputs[0], offset), base) ||
        is_digit(byte_at(inputs[0], offset - 1), base))
        return;
    for (size_t i = 2; i--;) {
        struct numeral numeral = numeral_at(inputs[i], offset);
        char *end;
        numbers[i] = strtoull(numeral.text, &end, (int)base);
        field.size = (uint16_t)(end - numeral.text);
    }
    field.number = numbers[0];
    relate(field, numbers, seen, fields, true);
}

static void derive_numbers(const struct mutant *inputs[2], struct span span,
                           const struct value seen[2], const struct value *wanted,
                           struct fields *fields)
{
    bool try_masks = span.end - span.start <= LONGEST_SPAN_FOR_MASKS;
    size_t needed = 1;

    while (!fits(&seen[0], needed) || !fits(&seen[1], needed) || !fits(wanted, needed))
        needed++;
    size_t widest = needed > 4 ? 8 : needed;

    for (size_t offset = first_overlap(span, LONGEST_NUMBER); offset < span.end; offset++) {
        derive_digits(inputs, offset, FORM_DECIMAL, seen, fields);
        derive_digits(inputs, offset, FORM_HEX, seen, fields);
        for (uint16_t size = 1; size <= 8; size = size < 4 ? size + 1 : size + 4) {
            for (uint8_t form = 0; form <= (size > 1) && offset + size > span.start; form++) {
                const uint64_t numbers[] = {mutant_number(inputs[0], offset, size, form),
                                            mutant_number(inputs[1], offset, size, form)};
                struct field field = {
                    .offset = (uint32_t)offset, .size = size, .form = form, .number = numbers[0]};
                if (size <= widest)
                    relate(field, numbers, seen, fields, try_masks);
                if (try_masks && size <= widest + 1)
                    relate_by_mask(field, numbers, seen, fields);
            }
        }
    }
}

/* As when each byte is XORed with a key, or has one added. */
static void derive_bytes(const struct mutant *inputs[2], struct span span,
                         const struct value seen[2], struct fields *fields)
{
    size_t size = MIN(seen[0].size, seen[1].size);

    for (size_t offset = first_overlap(span, size + !size); offset < span.end; offset++) {
        for (enum relation relation = RELATION_LINEAR; relation <= RELATION_BITS; relation++) {
            size_t same = 0, changed = 0;
            for (; same < size; same++) {
                uint8_t was = byte_at(inputs[0], offset + same),
                        is = byte_at(inputs[1], offset + same);
                uint8_t expected =
                    (uint8_t)(relation == RELATION_BITS ? seen[0].bytes[same] ^ was ^ is
                                                        : seen[0].bytes[same] - was + is);
                if (seen[1].bytes[same] != expected)
                    break;
                changed += was != is;
            }
            if (same == size && changed)
                add_field(fields, (struct field){.offset = (uint32_t)offset,
                                                 .size = (uint16_t)size,
                                                 .form = FORM_PLAIN,
                                                 .relation = (uint8_t)relation,
                                                 .weight = (uint8_t)changed});
        }
    }
}

void fields_derive(const struct mutant *inputs[2], struct span span, const struct value seen[2],
                   const struct value *wanted, struct fields *fields)
{
    if (span.end - span.start > LONGEST_SPAN_FOR_RELATIONS)
        return;
    if (seen->type == VALUE_INTEGER)
        derive_numbers(inputs, span, seen, wanted, fields);
    else if (seen->type != VALUE_FLOAT)
        derive_bytes(inputs, span, seen, fields);
}

/* Writing */

/* Turns the operand that is wanted into what the field has to hold. */
static bool invert_number(const struct field *field, const struct value *seen, struct value *value)
{
    int64_t distance = sign_extended(value->number - seen->number, seen->size);

    if (field->relation == RELATION_BITS) {
        value->number = field->number ^ (seen->number ^ value->number) << field->factor;
    } else if (field->factor == 1 || field->factor == -1) {
        value->number = field->number + (uint64_t)distance * (uint64_t)field->factor;
    } else {
        value->number = field->number + (uint64_t)(distance / field->factor);
    }
    value->number = low_bytes(value->number, seen->size);
    return value->number != field->number;
}

static void invert_bytes(const struct mutant *input, const struct field *field,
                         const struct value *seen, struct value *value)
{
    for (size_t i = 0; seen->size && i < value->size; i++) {
        size_t known = MIN(i, seen->size - 1U); /* beyond it, the key is taken to stay the same */
        uint8_t held = byte_at(input, field->offset + known);
        value->bytes[i] = (uint8_t)(field->relation == RELATION_BITS
                                        ? value->bytes[i] ^ held ^ seen->bytes[known]
                                        : value->bytes[i] + held - seen->bytes[known]);
    }
}

static bool write_number(struct mutant *input, const struct field *field, const struct value *seen,
                         struct value *value)
{
    bool is_binary = form_is_binary(field->form);
    struct spelling spelling;

    return (field->relation == RELATION_SAME || invert_number(field, seen, value)) &&
           (!is_binary || fits(value, field->size)) &&
           spell(value, field->form, is_binary || field->is_padded ? field->size : 0, &spelling) &&
           mutant_splice(input, field->offset, field->size, spelling.bytes, spelling.size);
}

bool field_write(struct mutant *input, const struct field *field, const struct value *seen,
                 const struct value *wanted, enum ending ending)
{
    struct value value = *wanted;
    struct spelling spelling;

    if (ending != ENDING_KEEP && (value.type != VALUE_STRING || value.size == LARGEST_OPERAND))
        return false;
    if (value.type < VALUE_BYTES)
        return write_number(input, field, seen, &value);
    if (ending == ENDING_NUL)
        value.bytes[value.size++] = 0;
    if (field->relation != RELATION_SAME)
        invert_bytes(input, field, seen, &value);
    return spell(&value, field->form, 0, &spelling) &&
           mutant_splice(input, field->offset, ending == ENDING_DROP ? field->size : spelling.size,
                         spelling.bytes, spelling.size);
}
