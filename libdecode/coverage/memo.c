#include "libdecode/coverage/memo.h"

#include "libdecode/packet/parse.h"

#include <stdlib.h>

/* PSBs that come closer than this in one piece of a trace are worth stripping. */
#define SHORT_PSB_PERIOD 8192

static void replay_phrases(const void *owner, uint32_t mark, uint32_t skipped,
                           struct returns *returns)
{
    const struct memo *memo = owner;
    uint32_t single, count;
    const uint32_t *ids = passages_ids(&memo->passages, mark, &single, &count);

    for (uint32_t i = skipped; i < count; i++)
        phrases_apply(&memo->phrases, phrase_of(&memo->phrases, ids[i]), returns);
}

void memo_init(struct memo *memo, struct reader *reader)
{
    memo->reader = reader;
    memo->phrases.graph = &reader->walk.graph;
    memo->loops = loops_best();
    memo->patience = MAX_PATIENCE;
    reader->walk.trail.replay = replay_phrases;
    reader->walk.trail.owner = memo;
}

uint32_t memo_save(struct memo *memo)
{
    struct rest_state state = {memo->reader->position.builder.state, memo->reader->walk.state};

    return phrases_state(&memo->phrases, &state);
}

void memo_restore(struct memo *memo, uint32_t state)
{
    memo->reader->position.builder.state = memo->phrases.states.items[state].events;
    memo->reader->walk.state = memo->phrases.states.items[state].walk;
}

size_t memo_measure_rare_phrase(struct memo *memo, const uint8_t *bytes, size_t room,
                                uint64_t offset)
{
    struct ptedge_packet packet;
    uint8_t item_bytes = 0;

    room = room < PHRASE_MAX_SIZE ? room : PHRASE_MAX_SIZE;
    for (size_t size = 0; packet_parse(bytes + size, room - size, memo->reader->config.errata,
                                       &item_bytes, &packet) == PTEDGE_OK;) {
        enum ptedge_packet_type type = packet.type;
        if (type == PTEDGE_PACKET_PAD || packet_is_timing(type)) {
            memo->wants_strip = true;
            return 0;
        }
        if (type == PTEDGE_PACKET_PSB) {
            memo->wants_strip |= offset < memo->early_psb_limit;
            memo->early_psb_limit = offset + SHORT_PSB_PERIOD;
        }
        size += packet.size;
        if (type == PTEDGE_PACKET_TIP || type == PTEDGE_PACKET_TIP_PGE ||
            type == PTEDGE_PACKET_TIP_PGD || type == PTEDGE_PACKET_TNT8 ||
            type == PTEDGE_PACKET_TNT64 || type == PTEDGE_PACKET_PSBEND)
            return size;
    }
    return 0;
}

struct boundary memo_check_span(struct memo *memo, struct traits traits, struct boundary start,
                                struct boundary end)
{
    struct phrases *phrases = &memo->phrases;
    struct returns *returns =
        traits.is_guarded ? trail_returns(&memo->reader->walk.trail, phrases->graph) : NULL;
    const uint32_t *ids = memo->passages.ids.items;

    for (uint32_t i = start.index; i < end.index; i++)
        __builtin_prefetch(phrase_of(phrases, ids[i]));
    for (; start.index < end.index; start.index++) {
        const struct phrase *phrase = phrase_of(phrases, ids[start.index]);
        if (!phrases_is_current(phrases, phrase) ||
            (returns && !phrases_apply(phrases, phrase, returns)))
            break;
        start.offset += phrase->size;
    }
    return start;
}

const struct phrase *memo_learn(struct memo *memo, uint32_t state, uint32_t hash,
                                const uint8_t *bytes, size_t size, size_t room, size_t *used)
{
    struct reader *reader = memo->reader;
    struct trail *trail = &reader->walk.trail;
    uint32_t first_mark = trail->marks.count;
    struct phrase head = {.from = state, .size = (uint8_t)size};
    const struct phrase *phrase;
    uint64_t incidents = reader_incidents(reader);

    bool was_irregular = reader->walk.was_irregular;

    reader->walk.went_off_trail = reader->walk.was_irregular = false;
    *used = reader_read(reader, bytes, room, size);
    memo->learnt_bytes += *used;
    head.traits.is_irregular = reader->walk.was_irregular;
    reader->walk.was_irregular |= was_irregular;
    memo->phrases.sums_changes = reader->walk.met_compressed_return;
    if (!hash || *used != size || !reader_at_rest(reader) ||
        reader_incidents(reader) != incidents || reader->walk.went_off_trail ||
        reader->walk.graph.out_of_memory || !ARRAY_RESERVE(trail->marks, 1) ||
        !(head.to = memo_save(memo)) ||
        !(phrase = phrases_add(&memo->phrases, hash, &head, bytes, trail->marks.items + first_mark,
                               trail->marks.count - first_mark)))
        return NULL;

    /* The phrase's mark replaces its links, so the return stack must have seen all of them or none.
     */
    if (trail->replayed > first_mark) {
        trail_returns(trail, &reader->walk.graph);
        trail->replayed = first_mark + 1;
    }
    trail->marks.items[first_mark] = mark_of_phrase(phrase->id);
    trail->marks.count = first_mark + 1;
    return phrase;
}
