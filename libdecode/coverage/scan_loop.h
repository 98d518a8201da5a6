/* The hot loop. A file that includes this defines SCAN_FUNCTION, SCAN_TARGET and the three mask
 * functions first; each of those gives a bit for each of 32 bytes. */
#include "libdecode/coverage/memo.h"

#include <string.h>

#define SCAN_INLINE static inline __attribute__((always_inline)) SCAN_TARGET

/* More TNT bytes in a step would make most steps unique. */
#define STEP_TNT_BYTES 4
#define STEP_MAX_TWINS 16
#define MARKS_AT_ONCE 16

enum {
    EXTENDED_OPCODE = 0x02,
    PSB_OPCODE = 0x82,
    PSBEND_OPCODE = 0x23
};

enum {
    PGE_OPCODE = 0x11,
    TIP_OPCODES = 1 << 0x01 | 1 << 0x0d | 1 << PGE_OPCODE
};

struct scan {
    const uint8_t *at, *stop;
    uint32_t state;
    const uint8_t *counted; /* the reader's offset stands here */
};

SCAN_INLINE uint32_t low_bits(size_t count)
{
    return (uint32_t)((UINT64_C(1) << count) - 1);
}

SCAN_INLINE size_t first_bit(uint32_t mask)
{
    return (size_t)__builtin_ctzll(mask | UINT64_C(1) << 32);
}

struct match {
    uint32_t steps, bytes;
};

/* The steps of a run, from an entry on, that lie wholly within the bytes that match. */
SCAN_INLINE struct match match_run(const struct runs *runs, const struct run_entry *entry,
                                   const uint8_t *bytes, size_t size)
{
    const uint8_t *known = runs->bytes.items + entry->offset;
    const uint8_t *step_ends = runs->step_ends.items + entry->offset / 8;
    struct match match = {0, 0};

    __builtin_prefetch(known + 64);
    __builtin_prefetch(known + 128);
    for (uint32_t done = 0;; done += 32) {
        uint64_t ends;
        memcpy(&ends, step_ends + done / 8, sizeof ends);
        size_t same = first_bit(mask_different(bytes + done, known + done));
        same = same < size - done ? same : size - done;
        ends = ends >> entry->offset % 8 & low_bits(same);
        match.steps += (uint32_t)__builtin_popcountll(ends);
        match.bytes = ends ? done + 64 - (uint32_t)__builtin_clzll(ends) : match.bytes;
        if (same < 32)
            return match;
    }
}

/* Applies steps to the return stack until one's guard fails, and returns how many passed. */
SCAN_INLINE uint32_t count_guards_passed(struct memo *memo, const uint32_t *marks, uint32_t count)
{
    struct walk *walk = &memo->reader->walk;
    struct returns *returns = trail_returns(&walk->trail, &walk->graph);
    uint32_t passed = 0;

    while (passed < count && steps_apply(&memo->steps, mark_id(marks[passed]), returns))
        passed++;
    walk->trail.replayed += passed;
    return passed;
}

/* Takes as much of a run as matches. False if that is not even a step. */
SCAN_INLINE bool take_run(struct memo *memo, struct scan *scan, const struct run_entry *entry)
{
    const struct step_end *ends = memo->steps.ends.items;
    const uint32_t *marks = memo->runs.marks.items + entry->mark;
    struct trail *trail = &memo->reader->walk.trail;
    size_t room = (size_t)(scan->stop - scan->at) + STEP_MAX_SIZE;

    __builtin_prefetch(marks);
    __builtin_prefetch(scan->at + 1024);
    __builtin_prefetch(scan->at + 1088);
    struct match match =
        match_run(&memo->runs, entry, scan->at, entry->size < room ? entry->size : room);
    if (entry->guarded)
        for (uint32_t passed = count_guards_passed(memo, marks, match.steps); match.steps > passed;)
            match.bytes -= ends[mark_id(marks[--match.steps])].size;
    if (!match.steps)
        return false;

    uint32_t *out = trail->marks.items + trail->marks.count, i = 0;
    do
        memcpy(out + i, marks + i, MARKS_AT_ONCE * sizeof *marks);
    while ((i += MARKS_AT_ONCE) < match.steps);
    trail->marks.count += match.steps;
    scan->state = ends[mark_id(marks[match.steps - 1])].to;
    scan->at += match.bytes;
    memo->run_bytes += match.bytes;
    return true;
}

SCAN_INLINE const struct run_entry *find_run(const struct runs *runs, uint32_t hash, uint32_t state)
{
    for (uint32_t probe = 0; runs->entries && probe < RUN_MAX_PROBES; probe++) {
        const struct run_entry *entry = &runs->entries[(hash + probe) & runs->entry_mask];
        if (entry->tag == run_tag(hash) && entry->state == state)
            return entry;
        if (!entry->size)
            break;
    }
    return NULL;
}

/* A window that found no run gets one once it has been seen often enough. */
SCAN_INLINE void note_sighting(struct memo *memo, const struct scan *scan, uint32_t hash)
{
    struct recording *recording = &memo->recording;
    uint32_t mark = memo->reader->walk.trail.marks.count;

    hash += scan->state;
    uint8_t *sighting = &memo->sightings[hash % RUN_SIGHTINGS], tag = (uint8_t)(hash >> 24 & 0xf8);
    *sighting = (uint8_t)((*sighting & 0xf8) == tag ? *sighting + 1 : tag + 1);
    if ((*sighting & 7) < (recording->bytes ? 2 : 4))
        return;
    *sighting = 0;
    if (!recording->bytes) {
        recording->bytes = scan->at;
        recording->first_mark = mark;
        recording->entry_count = 0;
    }
    if (recording->entry_count < RUN_MAX_ENTRIES) {
        recording->entries[recording->entry_count].state = scan->state;
        recording->entries[recording->entry_count].window = scan->at;
        recording->entries[recording->entry_count++].mark = mark;
    }
}

SCAN_INLINE size_t measure_header(const uint8_t *bytes)
{
    for (size_t done = 16; done + 32 < STEP_MAX_SIZE; done += 32) {
        uint32_t ends =
            mask_equal(bytes + done, EXTENDED_OPCODE) & mask_equal(bytes + done + 1, PSBEND_OPCODE);
        if (ends)
            return done + first_bit(ends) + 2;
    }
    return 0;
}

SCAN_INLINE size_t tip_size(uint8_t opcode)
{
    static const uint8_t sizes[8] = {1, 3, 5, 7, 7, 1, 9, 1};

    return sizes[opcode >> 5];
}

/* Where the next step should end: after an IP packet, so that traces that went different ways fall
 * back into step. This is only a guess, as a step is kept only if the engine ends it there too. */
SCAN_INLINE size_t measure_step(const struct memo *memo, const uint8_t *bytes, bool *is_timing)
{
    uint32_t others = mask_odd(bytes) | mask_equal(bytes, EXTENDED_OPCODE) | 1U << 23;
    uint32_t not_pad = ~mask_equal(bytes, 0);
    size_t other = first_bit(others);
    uint32_t tnt = not_pad & low_bits(other);

    for (int i = 0; i < 4; i++)
        tnt &= tnt - 1;
    if (tnt)
        return first_bit(tnt);
    if (TIP_OPCODES >> (bytes[other] & 0x1f) & 1) {
        size_t size = other + tip_size(bytes[other]), next = first_bit(not_pad & ~low_bits(size));
        /* Where tracing comes back on nearly always follows from where it went off. */
        if ((bytes[next] & 0x1f) == PGE_OPCODE && next + tip_size(bytes[next]) <= 32)
            return next + tip_size(bytes[next]);
        return size;
    }
    if (other)
        return other;
    if (bytes[0] == EXTENDED_OPCODE && bytes[1] == PSB_OPCODE)
        return measure_header(bytes);
    return memo_measure_rare_step(memo, bytes, is_timing);
}

SCAN_INLINE uint32_t hash_step(const uint8_t *bytes, size_t size, uint32_t state)
{
    static const uint64_t ones_then_zeros[8] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    uint64_t key[4], mask[4];

    if (size > 32)
        return (uint32_t)XXH3_64bits_withSeed(bytes, size, state);
    memcpy(key, bytes, sizeof key);
    memcpy(mask, (const uint8_t *)ones_then_zeros + 32 - size, sizeof mask);
    for (int i = 0; i < 4; i++)
        key[i] &= mask[i];
    return (uint32_t)XXH3_64bits_withSeed(key, sizeof key, state);
}

SCAN_INLINE bool step_matches(const struct step_key *key, const struct scan *scan, size_t size)
{
    if (key->from != scan->state || key->size != size)
        return false;
    if (size > 32)
        return memcmp(key->bytes, scan->at, size) == 0;
    return !(mask_different(key->bytes, scan->at) & low_bits(size));
}

SCAN_INLINE uint32_t hash_callers(const struct returns *returns, uint32_t hash)
{
    return index_hash(returns->depth ? returns_top(returns) : 0, hash);
}

/* Finds the step for the next bytes. One that returns to a caller from before it has a twin for
 * each caller: the first is under `*hash`, the others under a hash that takes in the caller too.
 * If there is none, `*hash` is where it belongs, or 0 if it has too many twins to be worth keeping.
 */
SCAN_INLINE uint32_t find_step(struct memo *memo, const struct scan *scan, size_t size,
                               uint32_t *hash)
{
    const struct steps *steps = &memo->steps;
    struct index_search search = index_search(&steps->index, *hash);
    unsigned twins = 0;

    for (uint32_t place; (place = index_next(&search));) {
        const struct step_key *key = steps_key(steps, place);
        uint32_t mark = mark_of_step(key->id);
        if (!step_matches(key, scan, size))
            continue;
        if (!(steps->ends.items[key->id].flags & STEP_GUARDED) ||
            count_guards_passed(memo, &mark, 1))
            return key->id;
        if (!twins++) {
            *hash = hash_callers(&memo->reader->walk.trail.returns, *hash);
            search = index_search(&steps->index, *hash);
        } else if (twins > STEP_MAX_TWINS) {
            *hash = 0;
            break;
        }
    }
    return 0;
}

/* Brings the reader up to where the scan is. */
SCAN_INLINE void update_reader(struct memo *memo, struct scan *scan)
{
    memo_restore(memo, scan->state);
    memo->reader->position.offset += (uint64_t)(scan->at - scan->counted);
    scan->counted = scan->at;
}

/* Has the engine decode a new step. False if the scan must end, with the reader up to date. */
SCAN_INLINE bool learn_step(struct memo *memo, struct scan *scan, size_t size, uint32_t hash,
                            uint32_t *id)
{
    struct trail *trail = &memo->reader->walk.trail;
    uint32_t first_mark = trail->marks.count;
    size_t used;

    update_reader(memo, scan);
    *id = memo_learn(memo, scan->state, hash, scan->at, size, &used);
    scan->counted += used;
    if (*id)
        return true;
    /* A run holds steps only. */
    uint32_t mark_count = trail->marks.count;
    trail->marks.count = first_mark;
    memo_end_recording(memo);
    trail->marks.count = mark_count;
    scan->at += used;
    scan->state = 0;
    return false;
}

/* Takes one step, known or new. False if the scan must end. */
SCAN_INLINE bool take_step(struct memo *memo, struct scan *scan)
{
    struct trail *trail = &memo->reader->walk.trail;
    bool is_timing = false;
    size_t size = measure_step(memo, scan->at, &is_timing);

    if (!size)
        return false;
    /* Timing packets and PSBs fall anywhere, so a run that held one would not come again. */
    if (is_timing || scan->at[0] == EXTENDED_OPCODE)
        memo_end_recording(memo);
    if (is_timing) {
        scan->at += size;
        return true;
    }

    uint32_t hash = hash_step(scan->at, size, scan->state), id = find_step(memo, scan, size, &hash);
    if (id) {
        trail->marks.items[trail->marks.count++] = mark_of_step(id);
        memo->step_bytes += size;
    } else if (!learn_step(memo, scan, size, hash, &id)) {
        return false;
    }

    const struct step_end *step = &memo->steps.ends.items[id];
    if (step->flags & STEP_FORGETS)
        trail_forget_returns(trail);
    scan->state = step->to;
    scan->at += size;
    return true;
}

SCAN_TARGET const uint8_t *SCAN_FUNCTION(struct memo *memo, const uint8_t *bytes,
                                         const uint8_t *stop)
{
    struct scan scan = {.at = bytes, .stop = stop, .state = memo_save(memo), .counted = bytes};

    /* A step has at least one byte, so this is room for all that the scan can add. */
    if (!scan.state ||
        !ARRAY_RESERVE(memo->reader->walk.trail.marks, (size_t)(stop - bytes) + MEMO_LOOKAHEAD))
        return bytes;
    while (scan.at < stop) {
        uint32_t hash = run_hash(scan.at);
        const struct run_entry *entry = find_run(&memo->runs, hash, scan.state);
        if (!entry)
            note_sighting(memo, &scan, hash);
        if (!(entry && take_run(memo, &scan, entry)) && !take_step(memo, &scan))
            break;
        if (memo->recording.bytes && scan.at - memo->recording.bytes >= 512)
            memo_end_recording(memo);
    }
    memo_end_recording(memo);
    if (scan.state)
        update_reader(memo, &scan);
    return scan.at;
}
