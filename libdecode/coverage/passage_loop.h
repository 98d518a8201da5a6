/* Part of scan_loop.h: finds and takes passages, and records new ones. */
#include "libdecode/coverage/scan.h"

#define TRACE_PREFETCH_DISTANCE 3072

/* An entry's key is a hash of the next bytes. At each further level it takes in a sample from
 * further ahead, and so tells apart places that begin alike. */
#define LEVELS 3
#define WINDOW 32
#define SAMPLE 16
static const size_t reaches[LEVELS] = {WINDOW, 128, 1024};

/* Recording costs several times what a lookup does, so a place must have come this often. */
#define SIGHTINGS_TO_RECORD 3 /* and once more for each level */
#define SIGHTINGS_TO_ENTER 2  /* a passage that is being recorded anyway */
#define RECORDED_PAST_REACH 1024

/* The end of the phrases, from an entry on, that lie wholly within the bytes that match. */
LOOP_INLINE struct boundary match_passage(const struct passages *passages,
                                          const struct entry *entry, const struct scan *scan)
{
    const uint8_t *known = passages->bytes.items + entry->start.offset;
    const struct end_marks *ends = passages->ends.items + entry->start.offset / 64;
    const uint32_t *ids = passages->ids.items + entry->start.index;
    size_t room = (size_t)(scan->end - scan->at), same = 0;
    size_t most = passages->all.items[entry->passage].end - entry->start.offset;
    uint64_t different = 0;

    /* Waiting for memory is most of the cost, so ask early for all that may be needed. */
#pragma GCC unroll 8
    for (size_t ahead = 0; ahead < 512; ahead += 64) {
        __builtin_prefetch(known + ahead);
        if (ahead % 256 == 0)
            __builtin_prefetch(ends + ahead / 64);
        if (ahead % 128 == 0)
            __builtin_prefetch(ids + ahead / 8);
    }
    for (most = most < room ? most : room; same < most; same += 64) {
        different = mask_different_64(scan->at + same, known + same);
        __builtin_prefetch(scan->at + same + TRACE_PREFETCH_DISTANCE);
        __builtin_prefetch(known + same + 512);
        __builtin_prefetch(ends + same / 64 + 8);
        __builtin_prefetch(ids + same / 8 + 64);
        if (different) {
            same += (size_t)__builtin_ctzll(different);
            break;
        }
    }
    return passages_boundary(passages, entry->start.offset + (uint32_t)(same < most ? same : most));
}

/* Takes as much of a passage as matches, and leaves the cursor there. False if that is not even a
 * phrase. */
LOOP_INLINE bool take_passage(struct memo *memo, struct scan *scan, const struct entry *entry)
{
    struct passages *passages = &memo->passages;
    struct walk *walk = &memo->reader->walk;
    struct traits traits = passages->all.items[entry->passage].traits;
    struct boundary start = entry->start, end = match_passage(passages, entry, scan);

    if (!ARRAY_RESERVE(walk->trail.marks, (end.index - start.index) / SPAN_MAX_PHRASES + 1))
        return false;
    if (traits.regions & walk->graph.regions.suspects || traits.is_guarded)
        end = memo_check_span(memo, traits, start, end);
    if (end.index == start.index)
        return false;
    place_checkpoints(memo, scan, end.offset - start.offset, &start);
    for (uint32_t i = start.index; i < end.index; i += SPAN_MAX_PHRASES)
        add_mark(memo, mark_of_span(i, end.index - i < SPAN_MAX_PHRASES ? end.index - i
                                                                        : SPAN_MAX_PHRASES));
    if (traits.is_guarded)
        walk->trail.replayed = walk->trail.marks.count;
    walk->was_irregular |= traits.is_irregular;
    scan->state = memo->phrases.places.items[passages->ids.items[end.index - 1]].to;
    scan->at += end.offset - start.offset;
    passages->cursor = (struct entry){scan->state, entry->passage, end};
    return true;
}

struct lookup {
    uint32_t keys[LEVELS];
    unsigned levels; /* one more than that of the entry; 0 if there is none */
    struct entry entry;
};

/* The state is left out of the keys, so that a lookup need not wait for it. */
LOOP_INLINE void look_up(const struct passages *passages, const struct scan *scan,
                         struct lookup *lookup)
{
    size_t room = (size_t)(scan->end - scan->at);
    uint32_t id = 0;

    lookup->keys[0] = (uint32_t)XXH3_64bits(scan->at, WINDOW);
#pragma GCC unroll 4
    for (unsigned level = 1; level < LEVELS; level++) {
        const uint8_t *sample =
            scan->at + (room < reaches[level] ? room - room % SAMPLE : reaches[level]);
        lookup->keys[level] = index_hash(packet_read_word(sample),
                                         packet_read_word(sample + 8) + lookup->keys[level - 1]);
        if (passages->index.slots)
            __builtin_prefetch(passages->index.slots +
                               (lookup->keys[level] & passages->index.mask));
    }
    lookup->levels = 0;
    /* A place gets its entry of the first level before any other. */
    for (unsigned level = 0; level < LEVELS && (!level || id); level++) {
        uint32_t found = passages_find(passages, lookup->keys[level], scan->state);
        lookup->levels = found ? level + 1 : lookup->levels;
        id = found ? found : id;
    }
    lookup->entry = id ? passages->entries.items[id - 1] : (struct entry){0};
}

/* Whether a key has now been seen so many times. */
LOOP_INLINE bool note_sighting(struct memo *memo, uint32_t key, unsigned wanted)
{
    uint16_t *sighting = &memo->sightings[key % MEMO_SIGHTINGS],
             tag = (uint16_t)(key >> 16 & 0xff00);
    unsigned count = (*sighting & 0xff00) == tag ? (*sighting & 0xffU) + 1 : 1;

    *sighting = (uint16_t)(count < wanted ? tag + count : 0);
    return count >= wanted;
}

/* A place whose match fell short of a level's reach gets an entry at that level, once it has come
 * often enough, and the bytes from there on are recorded. With `sure_size`, so many are known to
 * recur. */
LOOP_INLINE void consider_entry(struct memo *memo, const struct lookup *lookup, uint32_t state,
                                size_t taken, size_t sure_size)
{
    unsigned level = lookup->levels;

    while (level && level < LEVELS && taken >= reaches[level])
        level++;
    if (level == LEVELS ||
        (!sure_size &&
         !note_sighting(memo, lookup->keys[level] + state,
                        memo->to_record ? SIGHTINGS_TO_ENTER : SIGHTINGS_TO_RECORD + level)) ||
        !passages_open(&memo->passages, state))
        return;
    passages_add_entry(&memo->passages, lookup->keys[level]);
    size_t wanted = (sure_size ? sure_size : reaches[level]) + RECORDED_PAST_REACH;
    memo->to_record = memo->to_record > wanted ? memo->to_record : wanted;
}

/* Appends what was just taken from `state` to the open passage: a phrase, or a span from an entry.
 */
LOOP_INLINE void record(struct memo *memo, uint32_t state, const struct phrase *phrase,
                        const struct entry *entry, size_t taken)
{
    struct passages *passages = &memo->passages;

    if (state != passages->open_state || (phrase && phrase->forgets) ||
        !passages_open(passages, state)) {
        memo->to_record = 0;
    } else if (phrase) {
        passages_append(passages, phrase);
    } else if (taken < PASSAGES_MAX_APPENDED) {
        passages_repeat(passages, entry, passages->cursor.start, passages->cursor.state);
    } else {
        passages->all.items[passages->all.count - 1].next = *entry;
        memo->to_record = 0;
    }
    memo->to_record -= taken < memo->to_record ? taken : memo->to_record;
    if (!memo->to_record)
        passages->open_state = 0;
}
