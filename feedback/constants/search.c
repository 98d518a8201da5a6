#include "feedback/constants/search.h"

#include <string.h>

#define DISTURBANCE 0xa5

/* Formats keep their most telling fields near the start, so ranges there are split finer: one at
 * this offset must be twice as long to be split first. */
#define HEADER_SIZE 32

#define TAIL 0 /* the index of the range past the input's end */

static uint32_t hint_bit(unsigned hint)
{
    return UINT32_C(1) << hint;
}

/* The hints whose branch the last run reached less often than the input does. */
static uint32_t lost_hints(const struct input_search *search)
{
    uint32_t lost = 0;

    for (unsigned i = 0; i < search->hints->count; i++)
        if (search->hints->items[i].hits < search->first_hits[i] && !search->hints->items[i].solved)
            lost |= hint_bit(i);
    return lost;
}

void search_start(struct input_search *search, const struct hints *hints, size_t size)
{
    *search = (struct input_search){
        .hints = hints,
        .size = size,
        .step = hints->count ? SEARCH_PROBE : SEARCH_DONE,
        .ranges = {{.start = size, .end = size + SEARCH_GROWTH}, {.end = size}},
        .range_count = 2,
    };
    for (unsigned i = 0; i < hints->count; i++)
        search->first_hits[i] = hints->items[i].hits;
}

/* Halves the range that is most worth it. False if none is. */
static bool split_range(struct input_search *search)
{
    struct search_range *best = NULL, *end = search->ranges + search->range_count;
    double best_worth = 0;

    for (struct search_range *range = search->ranges + 1; range < end; range++) {
        size_t size = range->end - range->start;
        double worth = (double)size / (double)(range->start + HEADER_SIZE);
        if (range->needed_by && size > 1 && worth > best_worth) {
            best = range;
            best_worth = worth;
        }
    }
    if (!best)
        return false;
    best->probed = false;
    memmove(best + 1, best, (size_t)(end - best) * sizeof *best);
    best[0].end = best[1].start = best->start + (best->end - best->start) / 2;
    search->range_count++;
    return true;
}

static bool choose_probe(struct input_search *search)
{
    do {
        for (unsigned i = 0; i < search->range_count; i++) {
            if (!search->ranges[i].probed) {
                search->last_probed = i;
                return true;
            }
        }
    } while (search->runs + 2 <= SEARCH_MAX_PROBES && split_range(search));
    return false;
}

static size_t next_probe(struct input_search *search, uint8_t *candidate)
{
    if (search->runs)
        search->ranges[search->last_probed].needed_by = lost_hints(search);
    if (!choose_probe(search))
        return 0;

    struct search_range *range = &search->ranges[search->last_probed];
    range->probed = true;
    for (size_t i = range->start; i < range->end; i++)
        candidate[i] ^= DISTURBANCE;
    return range->end > search->size ? range->end : search->size;
}

/* The forms that an input may hold a token in: a number in either byte order, and a string with
 * or without its NUL. */
static unsigned form_count(const struct token *token)
{
    return token->kind == TOKEN_STRING || (token->kind == TOKEN_NUMBER && token->size > 1) ? 2 : 1;
}

static struct token token_form(struct token token, unsigned form)
{
    if (form && token.kind == TOKEN_STRING && token.size < TOKEN_MAX_SIZE)
        token.bytes[token.size++] = 0;
    for (unsigned i = 0; form && token.kind == TOKEN_NUMBER && i < token.size / 2U; i++) {
        uint8_t low = token.bytes[i];
        token.bytes[i] = token.bytes[token.size - 1 - i];
        token.bytes[token.size - 1 - i] = low;
    }
    return token;
}

static size_t next_fill(struct input_search *search, uint8_t *candidate)
{
    const struct token *token = &search->hints->items[search->hint].token;
    uint32_t bit = hint_bit(search->hint);
    /* For a number below 256, the fills in one byte order are those in the other. */
    bool one_form = token->kind == TOKEN_NUMBER && token_significant_size(token) == 1;
    struct token pattern = token_form(*token, search->attempt >= token->size);
    unsigned attempts = token->size;

    if (!one_form && form_count(token) > 1)
        attempts += token_form(*token, 1).size;
    if (search->attempt)
        search->spoiled |= lost_hints(search) & bit;
    if (search->attempt == attempts)
        return 0;

    for (unsigned i = 0; i < search->range_count; i++) {
        const struct search_range *range = &search->ranges[i];
        for (size_t at = range->start; !(range->needed_by & bit) && at < range->end; at++)
            candidate[at] = pattern.bytes[(at + search->attempt) % pattern.size];
    }
    search->attempt++;
    return search->ranges[TAIL].needed_by & bit ? search->size : search->ranges[TAIL].end;
}

/* The first offset from `offset` on that no fill has tried for a token of `size` bytes. */
static size_t untried_offset(const struct input_search *search, size_t offset, size_t size)
{
    uint32_t bit = hint_bit(search->hint);

    if (search->spoiled & bit)
        return offset;
    for (unsigned i = 1; i < search->range_count; i++) {
        const struct search_range *range = &search->ranges[i];
        if (range->needed_by & bit && range->end > offset)
            return range->start >= offset + size ? range->start - size + 1 : offset;
    }
    return SIZE_MAX;
}

static size_t next_place(struct input_search *search, const uint8_t *input, uint8_t *candidate)
{
    struct token token = search->hints->items[search->hint].token;

    token.size = (uint8_t)token_significant_size(&token);
    if (!search->attempt)
        search->places_left =
            (SEARCH_MAX_RUNS - search->runs) / (search->hints->count - search->hint);

    for (unsigned forms = form_count(&token); search->places_left;) {
        size_t offset = untried_offset(search, search->attempt / forms, token.size);
        if (offset > search->size)
            break;
        if (offset > search->attempt / forms)
            search->attempt = (unsigned)offset * forms;

        struct token form = token_form(token, search->attempt++ % forms);
        size_t end = offset + form.size;
        if (end <= search->size && memcmp(input + offset, form.bytes, form.size) == 0)
            continue;
        memcpy(candidate + offset, form.bytes, form.size);
        search->places_left--;
        return end > search->size ? end : search->size;
    }
    return 0;
}

/* The current step's next candidate, made from a copy of the input; 0 when the step is over. */
static size_t next_in_step(struct input_search *search, const uint8_t *input, uint8_t *candidate)
{
    if (search->step == SEARCH_PROBE)
        return next_probe(search, candidate);

    for (; search->hint < search->hints->count; search->hint++, search->attempt = 0) {
        if (search->hints->items[search->hint].solved)
            continue;
        size_t size = search->step == SEARCH_FILL ? next_fill(search, candidate)
                                                  : next_place(search, input, candidate);
        if (size)
            return size;
    }
    search->hint = 0;
    return 0;
}

size_t search_next(struct input_search *search, const uint8_t *input, uint8_t *candidate)
{
    if (search->step == SEARCH_DONE || search->runs == SEARCH_MAX_RUNS)
        return 0;
    memcpy(candidate, input, search->size);
    memset(candidate + search->size, 0, SEARCH_GROWTH);

    for (; search->step != SEARCH_DONE; search->step++) {
        size_t size = next_in_step(search, input, candidate);
        if (size) {
            search->runs++;
            return size;
        }
    }
    return 0;
}
