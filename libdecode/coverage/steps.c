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
    uint16_t count = 0, open_calls = 0;
    uint8_t flags = 0;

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
    return flags | (count && changes[count - 1].action == RETURNS_CLEAR ? STEP_FORGETS : 0);
}

uint32_t steps_add(struct steps *steps, uint32_t hash, uint32_t from, uint32_t to,
                   const uint8_t *bytes, size_t size, const uint32_t *marks, size_t mark_count)
{
    uint32_t id = steps->all.count ? steps->all.count : 1;
    size_t long_size = size > STEP_KEY_SIZE ? size : 0;

    if (mark_count > STEP_MAX_LINKS || !ARRAY_RESERVE(steps->all, 2) ||
        !ARRAY_RESERVE(steps->effects, 2) || !ARRAY_RESERVE(steps->links, mark_count) ||
        !ARRAY_RESERVE(steps->changes, mark_count + 1) ||
        !ARRAY_RESERVE(steps->long_keys, long_size))
        return 0;

    struct step_effect effect = {.first_link = steps->links.count,
                                 .first_change = steps->changes.count,
                                 .link_count = (uint16_t)mark_count};
    for (size_t i = 0; i < mark_count; i++)
        steps->links.items[effect.first_link + i] = mark_id(marks[i]);
    struct step step = {.from = from,
                        .to = to,
                        .long_key = steps->long_keys.count,
                        .size = (uint8_t)size,
                        .flags = sum_up_changes(steps, &effect)};
    if (effect.peak > RETURNS_DEPTH || !index_add(&steps->index, hash, id))
        return 0;

    memcpy(step.key, bytes, long_size ? STEP_KEY_SIZE : size);
    if (long_size)
        memcpy(steps->long_keys.items + step.long_key, bytes, size);
    steps->long_keys.count += (uint32_t)long_size;
    steps->links.count += effect.link_count;
    steps->changes.count += effect.change_count;
    steps->all.items[id] = step;
    steps->effects.items[id] = effect;
    steps->all.count = steps->effects.count = id + 1;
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
    return ARRAY_BYTES(steps->states) + ARRAY_BYTES(steps->all) + ARRAY_BYTES(steps->effects) +
           ARRAY_BYTES(steps->links) + ARRAY_BYTES(steps->changes) + ARRAY_BYTES(steps->long_keys) +
           index_bytes(&steps->state_index) + index_bytes(&steps->index);
}

void steps_clear(struct steps *steps)
{
    ARRAY_FREE(steps->states);
    ARRAY_FREE(steps->all);
    ARRAY_FREE(steps->effects);
    ARRAY_FREE(steps->links);
    ARRAY_FREE(steps->changes);
    ARRAY_FREE(steps->long_keys);
    index_free(&steps->state_index);
    index_free(&steps->index);
}
