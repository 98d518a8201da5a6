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

/* Lists the net changes that links make to the return stack: first the pops, then the pushes. */
static void sum_up_changes(const struct steps *steps, struct step *step,
                           struct return_change *changes)
{
    unsigned count = 0, open_calls = 0, peak = 0;

    for (uint32_t i = 0; i < step->link_count; i++) {
        struct return_change change = link_change(steps, step_links(step)[i]);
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
            step->guarded |= change.action == RETURNS_EXPECT;
        } else if (change.action != RETURNS_POP_IF ||
                   changes[count - 1].address == change.address) {
            count--;
            open_calls--;
        }
    }
    step->peak = peak % RETURNS_DEPTH;
    step->change_count = peak < RETURNS_DEPTH ? (uint8_t)count : STEP_NOT_SUMMED;
}

/* Returns the end of the record. */
static uint32_t *write_changes(const struct steps *steps, struct step *step, uint32_t *end)
{
    struct return_change changes[STEP_MAX_LINKS];
    struct step_change *out = (struct step_change *)end;

    sum_up_changes(steps, step, changes);
    for (size_t i = 0; step->change_count != STEP_NOT_SUMMED && i < step->change_count; i++)
        *out++ = (struct step_change){
            {(uint32_t)changes[i].address, (uint32_t)(changes[i].address >> 32)},
            changes[i].action};
    return (uint32_t *)out;
}

const struct step *steps_add(struct steps *steps, uint32_t hash, const struct step *head,
                             const uint8_t *bytes, const uint32_t *marks, size_t mark_count)
{
    uint32_t place = steps->records.count ? steps->records.count : 1;
    size_t most_bytes = sizeof *head + head->size + mark_count * (4 + sizeof(struct step_change));

    uint32_t id = steps->places.count ? steps->places.count : 1;
    /* The hot loop reads a whole vector of the last step's bytes. */
    if (mark_count > STEP_MAX_LINKS || !ARRAY_RESERVE(steps->records, most_bytes / 4 + 10) ||
        !ARRAY_RESERVE(steps->places, 2))
        return NULL;

    struct step *step = (struct step *)&steps->records.items[place];
    uint32_t *end = (uint32_t *)(step + 1) + (head->size + 3) / 4;
    *step = *head;
    step->id = id;
    step->link_count = (uint8_t)mark_count;
    step->change_count = STEP_NOT_SUMMED;
    memset(step->bytes, 0, 32);
    memcpy(step->bytes, bytes, head->size);
    uint32_t regions = 0;
    for (size_t i = 0; i < mark_count; i++) {
        *end++ = mark_id(marks[i]);
        regions |= graph_link_regions(steps->graph, mark_id(marks[i]));
    }
    step->forgets = mark_count && steps->graph->links.items[end[-1]].kind == LINK_FORGET;
    if (steps->sums_changes) {
        end = write_changes(steps, step, end);
        /* Its calls push others off the stack, so a return may depend on more than its guards. */
        if (step->change_count == STEP_NOT_SUMMED)
            return NULL;
    }
    if (!index_add(&steps->index, hash, place))
        return NULL;
    steps->records.count = (uint32_t)(end - steps->records.items);
    steps->places.items[id] = (struct step_place){place, head->to, regions, 0};
    steps->places.count = id + 1;
    return step;
}

bool steps_apply_by_links(const struct steps *steps, const struct step *step,
                          struct returns *returns)
{
    struct returns before;

    if (step->guarded)
        before = *returns;
    for (uint32_t i = 0; i < step->link_count; i++) {
        struct return_change change = link_change(steps, step_links(step)[i]);
        if (step->guarded && !returns_allow(returns, change)) {
            *returns = before;
            return false;
        }
        returns_apply(returns, change);
    }
    return true;
}

bool steps_check(struct steps *steps, uint32_t id)
{
    const struct step *step = step_of(steps, id);

    for (uint32_t i = 0; i < step->link_count; i++)
        if (!graph_link_is_current(steps->graph, step_links(step)[i]))
            return false;
    steps->places.items[id].checked = steps->graph->regions.epoch;
    return true;
}

size_t steps_bytes(const struct steps *steps)
{
    return ARRAY_BYTES(steps->states) + ARRAY_BYTES(steps->records) + ARRAY_BYTES(steps->places) +
           index_bytes(&steps->state_index) + index_bytes(&steps->index);
}

void steps_clear(struct steps *steps)
{
    ARRAY_FREE(steps->states);
    ARRAY_FREE(steps->records);
    ARRAY_FREE(steps->places);
    index_free(&steps->state_index);
    index_free(&steps->index);
}
