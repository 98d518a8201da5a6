#include "libdecode/coverage/phrases.h"

#include <string.h>

uint32_t phrases_state(struct phrases *phrases, const struct rest_state *state)
{
    uint32_t hash = (uint32_t)XXH3_64bits(state, sizeof *state);
    struct index_search search = index_search(&phrases->state_index, hash);
    uint32_t id;

    while ((id = index_next(&search)))
        if (memcmp(&phrases->states.items[id], state, sizeof *state) == 0)
            return id;
    id = phrases->states.count ? phrases->states.count : 1;
    if (!ARRAY_RESERVE(phrases->states, 2) || !index_add(&phrases->state_index, hash, id))
        return 0;
    phrases->states.items[id] = *state;
    phrases->states.count = id + 1;
    return id;
}

static struct return_change link_change(const struct phrases *phrases, uint32_t link)
{
    return returns_change(phrases->graph, &phrases->graph->links.items[link]);
}

/* Lists the net changes that links make to the return stack: first the pops, then the pushes. */
static void sum_up_changes(const struct phrases *phrases, struct phrase *phrase,
                           struct return_change *changes)
{
    unsigned count = 0, open_calls = 0, peak = 0;

    for (uint32_t i = 0; i < phrase->link_count; i++) {
        struct return_change change = link_change(phrases, phrase_links(phrase)[i]);
        if (change.action == RETURNS_KEEP)
            continue;
        if (change.action == RETURNS_PUSH) {
            changes[count++] = change;
            if (++open_calls > peak)
                peak = open_calls;
        } else if (change.action == RETURNS_CLEAR || !open_calls) {
            count -= open_calls;
            open_calls = 0;
            changes[count++] = change;
            phrase->traits.is_guarded |= change.action == RETURNS_EXPECT;
        } else if (change.action != RETURNS_POP_IF ||
                   changes[count - 1].address == change.address) {
            count--;
            open_calls--;
        }
    }
    phrase->peak = peak % RETURNS_DEPTH;
    phrase->change_count = peak < RETURNS_DEPTH ? (uint8_t)count : PHRASE_NOT_SUMMED;
}

/* Returns the end of the record. */
static uint32_t *write_changes(const struct phrases *phrases, struct phrase *phrase, uint32_t *end)
{
    struct return_change changes[PHRASE_MAX_LINKS];
    struct phrase_change *out = (struct phrase_change *)end;

    sum_up_changes(phrases, phrase, changes);
    for (size_t i = 0; phrase->change_count != PHRASE_NOT_SUMMED && i < phrase->change_count; i++)
        *out++ = (struct phrase_change){
            {(uint32_t)changes[i].address, (uint32_t)(changes[i].address >> 32)},
            changes[i].action};
    return (uint32_t *)out;
}

const struct phrase *phrases_add(struct phrases *phrases, uint32_t hash, const struct phrase *head,
                                 const uint8_t *bytes, const uint32_t *marks, size_t mark_count)
{
    uint32_t place = phrases->records.count ? phrases->records.count : 1;
    size_t most_bytes = sizeof *head + head->size + mark_count * (4 + sizeof(struct phrase_change));

    uint32_t id = phrases->places.count ? phrases->places.count : 1;
    /* The hot loop reads a whole vector of the last phrase's bytes. */
    if (mark_count > PHRASE_MAX_LINKS || !ARRAY_RESERVE(phrases->records, most_bytes / 4 + 10) ||
        !ARRAY_RESERVE(phrases->places, 2))
        return NULL;

    struct phrase *phrase = (struct phrase *)&phrases->records.items[place];
    uint32_t *end = (uint32_t *)(phrase + 1) + (head->size + 3) / 4;
    *phrase = *head;
    phrase->id = id;
    phrase->link_count = (uint8_t)mark_count;
    phrase->change_count = PHRASE_NOT_SUMMED;
    memset(phrase->bytes, 0, 32);
    memcpy(phrase->bytes, bytes, head->size);
    for (size_t i = 0; i < mark_count; i++) {
        *end++ = mark_id(marks[i]);
        phrase->traits.regions |= graph_link_regions(phrases->graph, mark_id(marks[i]));
    }
    phrase->forgets = mark_count && phrases->graph->links.items[end[-1]].kind == LINK_FORGET;
    if (phrases->sums_changes) {
        end = write_changes(phrases, phrase, end);
        /* Its calls push others off the stack, so a return may depend on more than its guards. */
        if (phrase->change_count == PHRASE_NOT_SUMMED)
            return NULL;
    }
    if (!index_add(&phrases->index, hash, place))
        return NULL;
    phrases->records.count = (uint32_t)(end - phrases->records.items);
    phrases->places.items[id] = (struct phrase_place){place, head->to};
    phrases->places.count = id + 1;
    return phrase;
}

bool phrases_apply_by_links(const struct phrases *phrases, const struct phrase *phrase,
                            struct returns *returns)
{
    struct returns before;

    if (phrase->traits.is_guarded)
        before = *returns;
    for (uint32_t i = 0; i < phrase->link_count; i++) {
        struct return_change change = link_change(phrases, phrase_links(phrase)[i]);
        if (phrase->traits.is_guarded && !returns_allow(returns, change)) {
            *returns = before;
            return false;
        }
        returns_apply(returns, change);
    }
    return true;
}

bool phrases_check(struct phrases *phrases, const struct phrase *phrase)
{
    uint64_t epoch = phrases->graph->regions.epoch;

    if (!ARRAY_COVER(phrases->checked, phrases->places.count))
        return false;
    for (uint32_t i = 0; phrases->checked.items[phrase->id] != epoch && i < phrase->link_count; i++)
        if (!graph_link_is_current(phrases->graph, phrase_links(phrase)[i]))
            return false;
    phrases->checked.items[phrase->id] = epoch;
    return true;
}

size_t phrases_bytes(const struct phrases *phrases)
{
    return ARRAY_BYTES(phrases->states) + ARRAY_BYTES(phrases->records) +
           ARRAY_BYTES(phrases->places) + ARRAY_BYTES(phrases->checked) +
           ARRAY_BYTES(phrases->recent) + index_bytes(&phrases->state_index) +
           index_bytes(&phrases->index);
}

void phrases_clear(struct phrases *phrases)
{
    ARRAY_FREE(phrases->states);
    ARRAY_FREE(phrases->records);
    ARRAY_FREE(phrases->places);
    ARRAY_FREE(phrases->checked);
    ARRAY_FREE(phrases->recent);
    index_free(&phrases->state_index);
    index_free(&phrases->index);
}
