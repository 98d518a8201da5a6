#include "libdecode/coverage/memo.h"

#include "libdecode/packet/parse.h"

#include <stdlib.h>

static void replay_steps(const void *owner, uint32_t mark, struct returns *returns)
{
    const struct memo *memo = owner;
    uint32_t single, count;
    const uint32_t *ids = runs_ids(&memo->runs, mark, &single, &count);

    for (uint32_t i = 0; i < count; i++)
        steps_apply(&memo->steps, step_of(&memo->steps, ids[i]), returns);
}

void memo_init(struct memo *memo, struct reader *reader)
{
    memo->reader = reader;
    memo->steps.graph = &reader->walk.graph;
    memo->loops = loops_best();
    reader->walk.trail.replay = replay_steps;
    reader->walk.trail.owner = memo;
}

uint32_t memo_save(struct memo *memo)
{
    struct rest_state state = {memo->reader->position.builder.state, memo->reader->walk.state};

    return steps_state(&memo->steps, &state);
}

void memo_restore(struct memo *memo, uint32_t state)
{
    memo->reader->position.builder.state = memo->steps.states.items[state].events;
    memo->reader->walk.state = memo->steps.states.items[state].walk;
}

size_t memo_measure_rare_step(struct memo *memo, const uint8_t *bytes)
{
    struct ptedge_packet packet;
    uint8_t item_bytes = 0;

    for (size_t size = 0;
         packet_parse(bytes + size, STEP_MAX_SIZE - size, memo->reader->config.errata, &item_bytes,
                      &packet) == PTEDGE_OK;) {
        if (packet_is_timing(packet.type)) {
            memo->met_timing = true;
            return 0;
        }
        size += packet.size;
        if (packet.type == PTEDGE_PACKET_TIP || packet.type == PTEDGE_PACKET_TIP_PGE ||
            packet.type == PTEDGE_PACKET_TIP_PGD || packet.type == PTEDGE_PACKET_TNT8 ||
            packet.type == PTEDGE_PACKET_TNT64)
            return size;
    }
    return 0;
}

static uint64_t count_incidents(const struct reader *reader)
{
    return reader->summary.errors + reader->summary.overflows + reader->summary.lost_bytes;
}

const struct step *memo_learn(struct memo *memo, uint32_t state, uint32_t hash,
                              const uint8_t *bytes, size_t size, size_t room, size_t *used)
{
    struct reader *reader = memo->reader;
    struct trail *trail = &reader->walk.trail;
    uint32_t first_mark = trail->marks.count;
    struct step head = {.from = state, .size = (uint8_t)size};
    const struct step *step;
    uint64_t incidents = count_incidents(reader);

    reader->walk.went_off_trail = false;
    *used = reader_read(reader, bytes, room, size);
    memo->learnt_bytes += *used;
    memo->steps.sums_changes = reader->walk.met_compressed_return;
    if (!hash || *used != size || !reader_at_rest(reader) || count_incidents(reader) != incidents ||
        reader->walk.went_off_trail || reader->walk.graph.out_of_memory ||
        !ARRAY_RESERVE(trail->marks, 1) || !(head.to = memo_save(memo)) ||
        !(step = steps_add(&memo->steps, hash, &head, bytes, trail->marks.items + first_mark,
                           trail->marks.count - first_mark)))
        return NULL;

    memo->steps.places.items[step->id].checked = reader->walk.graph.regions.epoch;
    /* The step's mark replaces its links, so the return stack must have seen all of them or none.
     */
    if (trail->replayed > first_mark) {
        trail_returns(trail, &reader->walk.graph);
        trail->replayed = first_mark + 1;
    }
    trail->marks.items[first_mark] = mark_of_step(step->id);
    trail->marks.count = first_mark + 1;
    return step;
}

void memo_end_recording(struct memo *memo)
{
    if (memo->recording.bytes)
        runs_add(&memo->runs, &memo->steps, &memo->recording, &memo->reader->walk.trail);
    memo->recording.bytes = NULL;
}
