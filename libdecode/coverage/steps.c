#include "libdecode/coverage/steps.h"

#include <string.h>

uint32_t steps_state(struct steps *steps, const struct rest_state *state)
{
    uint32_t hash = (uint32_t)XXH3_64bits(state, sizeof *state);
    struct index_search search = index_search(&steps->state_index, hash);
    uint32_t id;

    while ((id = index_next(&search)))
        if (memcmp(&steps->states.items[id], state, sizeof *state) == 0)
            return id;
    id = steps->states.count ? steps->states.count : 1;
    if (!ARRAY_RESERVE(steps->states, 2) || !index_add(&steps->state_index, hash, id))
        return 0;
    steps->states.items[id] = *state;
    steps->states.count = id + 1;
    return id;
}

static struct return_change link_change(const struct steps *steps, uint32_t link)
{
    return returns_change(steps->graph, &steps->graph->links.items[link]);
}

/* Writes the net changes that a step's links make to the return stack, and returns its flags. */
static uint8_t sum_up_changes(struct steps *steps, struct step_effect *effect)
{
    struct return_change *changes = steps->changes.items + effect->first_change;
    uint8_t count = 0, open_calls = 0, flags = 0;

    for (uint32_t i = 0; i < effect->link_count; i++) {
        struct return_change change =
            link_change(steps, steps->links.items[effect->first_link + i]);
        if (change.action == RETURNS_KEEP)
            continue;
        if (change.action == RETURNS_PUSH) {
            changes[count++] = change;
            if (++open_calls > effect->peak)
                effect->peak = open_calls;
        } else if (change.action == RETURNS_CLEAR || !open_calls) {
            count -= open_calls;
            open_calls = 0;
            changes[count++] = change;
            flags |= change.action == RETURNS_EXPECT ? STEP_GUARDED : 0;
        } else if (change.action != RETURNS_POP_IF ||
                   changes[count - 1].address == change.address) {
            count--;
            open_calls--;
        }
    }
    effect->change_count = count;
    return flags;
}

uint32_t steps_add(struct steps *steps, uint32_t hash, uint32_t from, uint32_t to,
                   const uint8_t *bytes, size_t size, const uint32_t *marks, size_t mark_count)
{
    uint32_t id = steps->ends.count ? steps->ends.count : 1,
             place = steps->keys.count ? steps->keys.count : 1;
    uint32_t key_words = (uint32_t)(sizeof(struct step_key) + size + 3) / 4;
    const struct link *links = steps->graph->links.items;

    /* The hot loop reads a whole vector of the last key. */
    if (mark_count > STEP_MAX_LINKS || !ARRAY_RESERVE(steps->keys, key_words + 9) ||
        !ARRAY_RESERVE(steps->ends, 2) || !ARRAY_RESERVE(steps->effects, 2) ||
        !ARRAY_RESERVE(steps->links, mark_count + 1) ||
        !ARRAY_RESERVE(steps->changes, mark_count + 1))
        return 0;

    struct step_effect effect = {steps->links.count, steps->changes.count, (uint16_t)mark_count, 0,
                                 0};
    struct step_end end = {to, (uint8_t)size, 0};
    for (size_t i = 0; i < mark_count; i++) {
        steps->links.items[effect.first_link + i] = mark_id(marks[i]);
        steps->met_compressed_return |= links[mark_id(marks[i])].kind == LINK_COMPRESSED_RETURN;
    }
    if (steps->met_compressed_return)
        end.flags = sum_up_changes(steps, &effect);
    if (mark_count && links[mark_id(marks[mark_count - 1])].kind == LINK_FORGET)
        end.flags |= STEP_FORGETS;
    if (effect.peak > RETURNS_DEPTH || !index_add(&steps->index, hash, place))
        return 0;
    if (!steps->met_compressed_return)
        effect.peak = UINT8_MAX;

    struct step_key *key = (struct step_key *)&steps->keys.items[place];
    *key = (struct step_key){id, from, (uint32_t)size};
    memcpy(key->bytes, bytes, size);
    memset(key->bytes + size, 0, 32);
    steps->keys.count = place + key_words;
    steps->links.count += effect.link_count;
    steps->changes.count += effect.change_count;
    steps->ends.items[id] = end;
    steps->effects.items[id] = effect;
    steps->ends.count = steps->effects.count = id + 1;
    return id;
}

bool steps_apply_slowly(const struct steps *steps, uint32_t step, struct returns *returns)
{
    const struct step_effect *effect = &steps->effects.items[step];
    struct returns changed = *returns;

    for (uint32_t i = 0; i < effect->link_count; i++) {
        struct return_change change =
            link_change(steps, steps->links.items[effect->first_link + i]);
        if (!returns_allow(&changed, change))
            return false;
        returns_apply(&changed, change);
    }
    *returns = changed;
    return true;
}

size_t steps_bytes(const struct steps *steps)
{
    return ARRAY_BYTES(steps->states) + ARRAY_BYTES(steps->ends) + ARRAY_BYTES(steps->effects) +
           ARRAY_BYTES(steps->links) + ARRAY_BYTES(steps->changes) + ARRAY_BYTES(steps->keys) +
           index_bytes(&steps->state_index) + index_bytes(&steps->index);
}

void steps_clear(struct steps *steps)
{
    ARRAY_FREE(steps->states);
    ARRAY_FREE(steps->ends);
    ARRAY_FREE(steps->effects);
    ARRAY_FREE(steps->links);
    ARRAY_FREE(steps->changes);
    ARRAY_FREE(steps->keys);
    index_free(&steps->state_index);
    index_free(&steps->index);
}
