#include "report/branch_values.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define VALUE_TEXT_SIZE (4 * VALUE_SIZE + 8)

/* Where Linux puts a position-independent program, its heap, its libraries and its stack. */
#define LOWEST_ADDRESS UINT64_C(0x550000000000)
#define ADDRESS_END UINT64_C(0x800000000000)

static uint64_t number_of(const struct operand_value *value)
{
    uint64_t number = 0;

    memcpy(&number, value->bytes, MIN(value->size, sizeof number));
    return number;
}

static struct operand_value value_of(const struct site_values *values,
                                     const struct comparison *comparison, unsigned side)
{
    const uint8_t *bytes = comparison->operands[side];
    size_t size = MIN(comparison->sizes[side], VALUE_SIZE);
    struct operand_value value = {0};

    /* What follows a string's end, or the length that was given, is not compared. */
    if (values->kind == COMPARES_ARGUMENTS)
        size =
            strnlen((const char *)bytes, comparison->length ? MIN(size, comparison->length) : size);
    memcpy(value.bytes, bytes, value.size = (uint8_t)size);
    bool is_address = values->kind <= COMPARES_BITS && number_of(&value) >= LOWEST_ADDRESS &&
                      number_of(&value) < ADDRESS_END && !(side && values->is_constant);
    return is_address ? (struct operand_value){.is_address = true} : value;
}

static int compare_values(const struct site_values *values, const struct operand_value *a,
                          const struct operand_value *b)
{
    if (values->kind < COMPARES_BYTES && number_of(a) != number_of(b))
        return COMPARE(number_of(a), number_of(b));
    int order = memcmp(a->bytes, b->bytes, sizeof a->bytes);
    return order ? order : memcmp(a, b, sizeof *a);
}

/* The smallest are kept, so that the order of the inputs does not matter. */
static void keep_if_small(const struct site_values *values, struct operand_side *side,
                          const struct operand_value *value)
{
    unsigned at = 0;

    while (at < side->count && compare_values(values, &side->values[at], value) < 0)
        at++;
    if (at > VALUES_SHOWN ||
        (at < side->count && !compare_values(values, &side->values[at], value)))
        return;
    side->count = (uint8_t)MIN(side->count + 1, VALUES_SHOWN + 1);
    memmove(&side->values[at + 1], &side->values[at], (side->count - 1u - at) * sizeof *value);
    side->values[at] = *value;
}

void site_values_add(struct site_values *values, const struct comparison *comparison)
{
    if (comparison->hit >= HITS_COMPARED || comparison->hit > values->hit_count)
        return;
    values->inputs += !comparison->hit;
    for (unsigned i = 0; i < 2; i++) {
        struct operand_side *side = &values->sides[i];
        struct operand_value value = value_of(values, comparison, i);
        uint32_t hash = (uint32_t)XXH3_64bits(&value, sizeof value);
        if (comparison->hit == values->hit_count)
            side->hashes[comparison->hit] = hash;
        side->varies |= side->hashes[comparison->hit] != hash;
        keep_if_small(values, side, &value);
    }
    if (comparison->hit == values->hit_count)
        values->hit_count++;
}

static void spell_bytes(const struct operand_value *value, char *text)
{
    *text++ = '"';
    for (unsigned i = 0; i < value->size; i++) {
        uint8_t byte = value->bytes[i];
        text +=
            sprintf(text, isprint(byte) && byte != '"' && byte != '\\' ? "%c" : "\\x%02x", byte);
    }
    sprintf(text, "\"%s", value->size == VALUE_SIZE ? "..." : "");
}

static char *spell(const struct site_values *values, const struct operand_value *value,
                   char text[VALUE_TEXT_SIZE])
{
    uint64_t number = number_of(value);
    double real;
    float narrow;

    memcpy(&real, value->bytes, sizeof real);
    memcpy(&narrow, value->bytes, sizeof narrow);
    if (value->is_address)
        sprintf(text, "an address");
    else if (values->kind >= COMPARES_BYTES)
        spell_bytes(value, text);
    else if (values->kind == COMPARES_FLOATS)
        sprintf(text, "%g", value->size == sizeof narrow ? narrow : real);
    else if (values->kind == COMPARES_INTEGERS && value->size == 1 && isgraph((int)number))
        sprintf(text, "0x%" PRIx64 " '%c'", number, (int)number);
    else
        sprintf(text, number < 10 ? "%" PRIu64 : "0x%" PRIx64, number);
    return text;
}

/* As a conditional branch encodes them; the lowest bit negates. */
enum condition {
    BELOW = 2,
    EQUAL = 4,
    NOT_EQUAL,
    NOT_ABOVE,
    SIGN = 8,
    LESS = 12,
    NOT_GREATER = 14,
    NO_CONDITION = 16,
};

/* Under which the branch would go the way that it never has. */
static unsigned missed_condition(const struct frontier_branch *branch)
{
    const struct basic_block *block = &branch->module->cfg.blocks.items[branch->block];
    struct x86_instruction decoded;
    const uint8_t *bytes =
        binary_decode(branch->module->binary, block_last_address(block), &decoded);

    if (!bytes || decoded.kind != PTEDGE_CLASS_CONDITIONAL)
        return NO_CONDITION;
    bool is_long = decoded.size >= 6 && bytes[decoded.size - 6] == 0x0f;
    uint8_t opcode = bytes[decoded.size - (is_long ? 5 : 2)];
    return (opcode & 0xf0) != (is_long ? 0x80 : 0x70)
               ? NO_CONDITION
               : (opcode & 0xfu) ^ (branch->missed.kind != SUCCESSOR_TAKEN);
}

/* The words before the fixed operand; NULL if the condition says nothing plain of it. */
static const char *relation(const struct site_values *values, unsigned condition, unsigned seen)
{
    static const char *const orders[2][4] = {{"below ", "at least ", "at most ", "above "},
                                             {"above ", "at most ", "at least ", "below "}};
    unsigned plain = condition & ~1u, negated = condition & 1;

    if (values->kind == COMPARES_BITS)
        return plain != EQUAL ? NULL : negated ? "a bit of " : "no bit of ";
    if (plain == EQUAL)
        return negated ? "not " : "";
    if (values->kind >= COMPARES_BYTES)
        return NULL;
    if (plain == BELOW || plain == LESS || (plain == SIGN && !number_of(values->sides[1].values)))
        return orders[seen][negated];
    return plain == NOT_ABOVE || plain == NOT_GREATER ? orders[seen][2 + negated] : NULL;
}

bool site_values_describe(const struct site_values *values, struct frontier_branch *branch)
{
    const struct operand_side *sides = values->sides;
    unsigned seen =
        !values->is_constant &&
        (sides[0].varies != sides[1].varies ? sides[1].varies : sides[1].count > sides[0].count);
    const struct operand_side *fixed = &sides[!seen];
    char text[VALUE_TEXT_SIZE];

    branch->dependence = sides[0].varies || sides[1].varies ? DEPENDENCE_VARIES
                         : values->inputs > 1               ? DEPENDENCE_CONSTANT
                                                            : DEPENDENCE_UNKNOWN;
    if (branch->missed.kind == SUCCESSOR_INDIRECT) /* its operand only numbers the cases */
        return true;
    branch->saw_more = sides[seen].count > VALUES_SHOWN;
    for (unsigned i = 0; i < sides[seen].count && i < VALUES_SHOWN; i++)
        if (!(branch->seen[i] = strdup(spell(values, &sides[seen].values[i], text))))
            return false;
    const char *words = relation(values, missed_condition(branch), seen);
    if (!words || fixed->count != 1 || fixed->values[0].is_address)
        return true;
    return (branch->wanted = text_format("%s%s", words, spell(values, fixed->values, text)));
}
