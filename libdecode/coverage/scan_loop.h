/* The hot loop, which docs/architecture.md explains. Part of loop_bodies.h. */
#include "libdecode/coverage/memo.h"
#include "libdecode/packet/parse.h"

#include <string.h>

/* More TNT bytes in a phrase would make most phrases unique. */
#define PHRASE_TNT_BYTES 4
#define PHRASE_MAX_TWINS 16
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
#define RECORDED_PAST_REACH 256

#define BYTES_WORTH_A_LOOKUP 48
#define PATIENCE_AFTER_BURST 8
#define MIN_BURST 512
#define MAX_BURST 32768

struct scan {
    const uint8_t *at, *end;
    uint32_t state;
    const uint8_t *counted; /* the reader's offset stands here */
};

LOOP_INLINE void add_mark(struct memo *memo, uint32_t mark)
{
    struct trail *trail = &memo->reader->walk.trail;

    trail->marks.items[trail->marks.count++] = mark;
}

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
        different = join_masks(mask_different(scan->at + same, known + same),
                               mask_different(scan->at + same + 32, known + same + 32));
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

/* Tells the checkpoints in the next `size` bytes their phrases: those of a passage from `start` on,
 * or else the one whose mark is last on the trail. */
LOOP_INLINE void place_checkpoints(struct memo *memo, const struct scan *scan, size_t size,
                                   const struct boundary *start)
{
    const struct trail *trail = &memo->reader->walk.trail;

    for (; memo->next_point != memo->last_point; memo->next_point++) {
        struct checkpoint *point = memo->next_point;
        ptrdiff_t distance = memo->copy + point->offset - scan->at;
        if (distance >= (ptrdiff_t)size)
            break;
        if (distance >= 0 && start) {
            struct boundary at =
                passages_boundary(&memo->passages, start->offset + (uint32_t)distance);
            point->phrase = memo->passages.ids.items[at.index];
            point->inside = start->offset + (uint32_t)distance - at.offset;
            point->mark = trail->marks.count + (at.index - start->index) / SPAN_MAX_PHRASES;
            point->index = (at.index - start->index) % SPAN_MAX_PHRASES;
        } else if (distance >= 0) {
            point->mark = trail->marks.count - 1;
            point->phrase = mark_phrase(trail->marks.items[point->mark]);
            point->inside = (uint32_t)distance;
        }
    }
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

/* Takes in a TIP.PGE that comes next, as it nearly always follows from what went before. */
LOOP_INLINE size_t join_enable(const uint8_t *bytes, size_t size)
{
    size_t next = size + (bytes[size] == OPCODE_MODE ? 2 : 0);
    size_t end = next + (size_t)(1 + ip_payload_size(bytes[next] >> 5));

    return (bytes[next] & IP_OPCODE_BITS) == OPCODE_TIP_PGE && end <= PHRASE_MAX_SIZE ? end : size;
}

/* Where the next phrase should end: after an IP packet, so that traces that went different ways
 * fall back into line. This is only a guess, as a phrase is kept only if the engine ends it there
 * too. */
LOOP_INLINE size_t measure_phrase(struct memo *memo, const struct scan *scan, size_t most_tnt)
{
    const uint8_t *bytes = scan->at;
    size_t tnt = first_bit(mask_odd(bytes) | mask_equal(bytes, OPCODE_ESCAPE) |
                           mask_equal(bytes, OPCODE_PAD));

    if (tnt > most_tnt)
        return most_tnt;
    if (is_ip_opcode(bytes[tnt]) && (bytes[tnt] & IP_OPCODE_BITS) != OPCODE_FUP)
        return join_enable(bytes, tnt + (size_t)(1 + ip_payload_size(bytes[tnt] >> 5)));
    if (tnt)
        return tnt;
    size_t size =
        memo_measure_rare_phrase(memo, bytes, (size_t)(scan->end - bytes),
                                 memo->reader->position.offset + (uint64_t)(bytes - scan->counted));
    return size ? join_enable(bytes, size) : 0;
}

LOOP_INLINE uint32_t hash_phrase(const uint8_t *bytes, size_t size, uint32_t state)
{
    static const uint64_t ones_then_zeros[8] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    uint64_t key[4];

    if (size > 32)
        return (uint32_t)XXH3_64bits_withSeed(bytes, size, state);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        key[i] = packet_read_word(bytes + 8 * i) &
                 packet_read_word((const uint8_t *)ones_then_zeros + 32 - size + 8 * i);
    return (uint32_t)XXH3_64bits_withSeed(key, sizeof key, state);
}

LOOP_INLINE bool phrase_matches(const struct phrase *phrase, const struct scan *scan, size_t size)
{
    if (phrase->from != scan->state || phrase->size != size)
        return false;
    if (size > 32)
        return memcmp(phrase->bytes, scan->at, size) == 0;
    return !(mask_different(phrase->bytes, scan->at) & low_bits(size));
}

LOOP_INLINE uint32_t hash_callers(const struct returns *returns, uint32_t hash)
{
    return index_hash(returns->depth ? returns_top(returns) : 0, hash);
}

/* Finds the phrase for the next bytes. One that returns to a caller from before it has a twin for
 * each caller: the first is under `*hash`, the others under a hash that takes in the caller too.
 * Other code at the same addresses makes twins as well. If none holds, `*hash` is where one
 * belongs, or 0 if it has too many twins to be worth keeping. */
LOOP_INLINE const struct phrase *find_phrase(struct memo *memo, const struct scan *scan,
                                             size_t size, uint32_t *hash)
{
    struct phrases *phrases = &memo->phrases;
    struct trail *trail = &memo->reader->walk.trail;
    struct index_search search = index_search(&phrases->index, *hash);
    bool is_by_caller = false;
    unsigned twins = 0;

    for (uint32_t place; (place = index_next(&search));) {
        const struct phrase *phrase = phrase_at(phrases, place);
        if (!phrase_matches(phrase, scan, size))
            continue;
        bool is_current = phrases_is_current(phrases, phrase);
        if (is_current && !phrase->traits.is_guarded)
            return phrase;
        if (is_current && phrases_apply(phrases, phrase, trail_returns(trail, phrases->graph))) {
            trail->replayed++;
            return phrase;
        }
        if (++twins > PHRASE_MAX_TWINS) {
            *hash = 0;
            break;
        }
        if (is_current && !is_by_caller) {
            is_by_caller = true;
            *hash = hash_callers(&trail->returns, *hash);
            search = index_search(&phrases->index, *hash);
        }
    }
    return NULL;
}

/* Brings the reader up to where the scan is. */
LOOP_INLINE void update_reader(struct memo *memo, struct scan *scan)
{
    memo_restore(memo, scan->state);
    memo->reader->position.offset += (uint64_t)(scan->at - scan->counted);
    scan->counted = scan->at;
}

/* Has the engine decode a new phrase. NULL if the scan must end, with the reader up to date. */
LOOP_INLINE const struct phrase *learn_phrase(struct memo *memo, struct scan *scan, size_t size,
                                              uint32_t hash)
{
    size_t used;

    update_reader(memo, scan);
    const struct phrase *phrase =
        memo_learn(memo, scan->state, hash, scan->at, size, (size_t)(scan->end - scan->at), &used);
    scan->counted += used;
    if (!phrase) {
        scan->at += used;
        scan->state = 0;
    }
    return phrase;
}

/* Takes one phrase, known or new. NULL if the scan must end. */
LOOP_INLINE const struct phrase *take_phrase(struct memo *memo, struct scan *scan, size_t most_tnt)
{
    struct walk *walk = &memo->reader->walk;
    size_t size = measure_phrase(memo, scan, most_tnt);

    if (!size || size > (size_t)(scan->end - scan->at) || !ARRAY_RESERVE(walk->trail.marks, 1))
        return NULL;
    uint32_t hash = hash_phrase(scan->at, size, scan->state);
    const struct phrase *phrase = find_phrase(memo, scan, size, &hash);
    if (phrase)
        add_mark(memo, mark_of_phrase(phrase->id));
    else if (!(phrase = learn_phrase(memo, scan, size, hash)))
        return NULL;
    if (phrase->forgets)
        trail_forget_returns(&walk->trail);
    walk->was_irregular |= phrase->traits.is_irregular;
    place_checkpoints(memo, scan, size, NULL);
    scan->state = phrase->to;
    scan->at += size;
    return phrase;
}

/* The likely size of an IP packet with what joins it: a TIP.PGD's TIP.PGE mostly has the same form.
 */
#define SIZES_OF_FORM(form)                                                                        \
    [(form) << 5 | OPCODE_TIP] = 1 + 2 * (form), [(form) << 5 | OPCODE_TIP_PGD] = 2 + 4 * (form)
static const uint8_t likely_sizes[256] = {SIZES_OF_FORM(1), SIZES_OF_FORM(2), SIZES_OF_FORM(3)};

/* Full TNT packets hold twice the bits that the native source's do. */
LOOP_INLINE size_t most_tnt_in_burst(const uint8_t *bytes)
{
    return PHRASE_TNT_BYTES >> (*bytes >> 7);
}

/* Takes phrases that end by `end`, while `recent` has them, and returns the slot that failed.
 * Nothing here branches on what the bytes are, and the next state comes from the first load. */
LOOP_INLINE struct phrase_place *take_recent_phrases(struct memo *memo, struct scan *scan,
                                                     const uint8_t *end)
{
    struct walk *walk = &memo->reader->walk;
    struct phrase_place *slots = memo->phrases.recent.items, *slot;
    const uint32_t *records = memo->phrases.records.items, suspects = walk->graph.regions.suspects;
    uint32_t *marks = walk->trail.marks.items + walk->trail.marks.count, state = scan->state;
    const uint8_t *at = scan->at;

    for (;;) {
        uint64_t word = packet_read_word(at);
        size_t tnt =
            (size_t)__builtin_ctzll((word & UINT64_MAX / UINT8_MAX) | UINT64_C(1) << 56) / 8;
        size_t size = tnt + likely_sizes[(uint8_t)(word >> 8 * tnt)],
               most_tnt = most_tnt_in_burst(at);
        size = tnt > most_tnt ? most_tnt : size;
        word &= size < 8 ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX;
        /* XXH3 would double the time that each phrase waits for the last. */
        slot = &slots[((uint32_t)(word * XXH_PRIME64_1 >> 32) + state * XXH_PRIME32_2) >>
                      (32 - RECENT_BITS)];
        const struct phrase *phrase = (const struct phrase *)&records[slot->place];
        if (__builtin_expect(!slot->place || phrase->from != state || phrase->size != size ||
                                 mask_different(phrase->bytes, at) & low_bits(size) ||
                                 phrase->traits.regions & suspects || at + size > end,
                             0))
            break;
        *marks++ = mark_of_phrase(phrase->id);
        state = slot->to;
        at += size;
    }
    walk->trail.marks.count = (uint32_t)(marks - walk->trail.marks.items);
    scan->at = at;
    scan->state = state;
    return slot;
}

/* Takes a burst of phrases without looking for passages. False if the scan must end. */
LOOP_INLINE bool take_burst(struct memo *memo, struct scan *scan, const uint8_t *stop)
{
    struct phrases *phrases = &memo->phrases;

    while (scan->at < stop && ARRAY_COVER(phrases->recent, 1U << RECENT_BITS) &&
           ARRAY_RESERVE(memo->reader->walk.trail.marks, (size_t)(stop - scan->at))) {
        const uint8_t *end =
            memo->next_point == memo->last_point ? stop : memo->copy + memo->next_point->offset;
        struct phrase_place *slot = take_recent_phrases(memo, scan, end < stop ? end : stop);
        if (scan->at == stop)
            break;
        const struct phrase *phrase = take_phrase(memo, scan, most_tnt_in_burst(scan->at));
        if (!phrase)
            return false;
        if (!phrase->traits.is_irregular && !phrase->forgets)
            *slot = phrases->places.items[phrase->id];
    }
    return true;
}

/* The bytes to take in a burst, now that a lookup has led to `taken`. Short matches cost more than
 * the phrases that they save, and each burst is longer than the last until matches are long again.
 */
LOOP_INLINE size_t choose_burst(struct memo *memo, size_t taken)
{
    memo->patience += (int)(taken / BYTES_WORTH_A_LOOKUP) - !memo->to_record;
    if (memo->patience >= MAX_PATIENCE || memo->reader->walk.was_irregular) {
        memo->patience = MAX_PATIENCE;
        memo->burst = 0;
    }
    if (memo->patience >= 0)
        return 0;
    memo->patience = PATIENCE_AFTER_BURST;
    memo->burst += memo->burst < MAX_BURST ? memo->burst + MIN_BURST : 0;
    return memo->burst;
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
    }
#pragma GCC unroll 4
    for (unsigned level = 0; level < LEVELS; level++)
        __builtin_prefetch(passages->index.slots + (lookup->keys[level] & passages->index.mask));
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
 * often enough, and the bytes from there on are recorded. */
LOOP_INLINE void consider_entry(struct memo *memo, const struct lookup *lookup, uint32_t state,
                                size_t taken)
{
    unsigned level = lookup->levels;

    while (level && level < LEVELS && taken >= reaches[level])
        level++;
    if (level == LEVELS ||
        !note_sighting(memo, lookup->keys[level] + state,
                       memo->to_record ? SIGHTINGS_TO_ENTER : SIGHTINGS_TO_RECORD + level) ||
        !passages_open(&memo->passages, state))
        return;
    passages_add_entry(&memo->passages, lookup->keys[level]);
    if (memo->to_record < reaches[level] + RECORDED_PAST_REACH)
        memo->to_record = reaches[level] + RECORDED_PAST_REACH;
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

LOOP_TARGET static const uint8_t *scan_bytes(struct memo *memo, const uint8_t *bytes,
                                             const uint8_t *stop, const uint8_t *end)
{
    struct scan scan = {.at = bytes, .end = end, .state = memo_save(memo), .counted = bytes};
    struct passages *passages = &memo->passages;
    struct entry next = passages->cursor;

    while (scan.state && scan.at < stop) {
        const uint8_t *from = scan.at;
        const struct phrase *phrase = NULL;
        uint32_t state = scan.state;
        struct lookup lookup = {.levels = LEVELS, .entry = next};
        bool goes_on = next.state == state;

        if (!goes_on)
            look_up(passages, &scan, &lookup);
        next.state = 0;
        if (lookup.entry.state && take_passage(memo, &scan, &lookup.entry)) {
            const struct passage *passage = &passages->all.items[lookup.entry.passage];
            if (passages->cursor.start.offset == passage->end)
                next = passage->next;
        } else if (goes_on) {
            continue;
        } else if (!(phrase = take_phrase(memo, &scan, PHRASE_TNT_BYTES))) {
            break;
        }
        if (!phrase || !phrase->forgets)
            consider_entry(memo, &lookup, state, (size_t)(scan.at - from));
        if (memo->to_record)
            record(memo, state, phrase, &lookup.entry, (size_t)(scan.at - from));
        size_t burst = choose_burst(memo, (size_t)(scan.at - from));
        if (burst &&
            !take_burst(memo, &scan, stop - scan.at < (ptrdiff_t)burst ? stop : scan.at + burst))
            break;
    }
    if (scan.state)
        update_reader(memo, &scan);
    return scan.at;
}
