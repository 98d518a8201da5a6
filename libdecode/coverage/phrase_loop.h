/* Part of scan_loop.h: takes single phrases, and learns new ones. */
#include "libdecode/coverage/scan.h"

#include <string.h>

/* More TNT bytes in a phrase would make most phrases unique. */
#define PHRASE_TNT_BYTES 4
#define PHRASE_MAX_TWINS 16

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
