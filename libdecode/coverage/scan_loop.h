/* The hot loop, which docs/architecture.md explains. Part of loop_bodies.h. */
#include "libdecode/coverage/memo.h"
#include "libdecode/packet/opcodes.h"

#include <string.h>

/* More TNT bytes in a step would make most steps unique. */
#define STEP_TNT_BYTES 4
#define STEP_MAX_TWINS 16
#define SIGHTINGS_TO_RECORD 6
#define SIGHTINGS_TO_ENTER 1 /* a run that is being recorded anyway */
#define TRACE_PREFETCH_DISTANCE 1024

#define TIP_OPCODES (1 << OPCODE_TIP_PGD | 1 << OPCODE_TIP | 1 << OPCODE_TIP_PGE)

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

LOOP_INLINE size_t count_same_bytes(const uint8_t *bytes, const uint8_t *known, size_t most)
{
    for (size_t done = 0; done < most; done += 64) {
        uint64_t different = join_masks(mask_different(bytes + done, known + done),
                                        mask_different(bytes + done + 32, known + done + 32));
        __builtin_prefetch(bytes + done + TRACE_PREFETCH_DISTANCE);
        __builtin_prefetch(known + done + 256);
        if (different) {
            done += (size_t)__builtin_ctzll(different);
            return done < most ? done : most;
        }
    }
    return most;
}

struct match {
    uint32_t steps, bytes;
};

/* The steps of a run, from an entry on, that lie wholly within the bytes that match. */
LOOP_INLINE struct match match_run(const struct runs *runs, const struct run_entry *entry,
                                   const struct scan *scan)
{
    const uint8_t *known = runs->bytes.items + entry->offset;
    size_t room = (size_t)(scan->end - scan->at);

    /* Waiting for memory is most of the cost, so ask for all of it at once. */
    for (size_t ahead = 64; ahead < 256; ahead += 64)
        __builtin_prefetch(known + ahead);
    __builtin_prefetch(runs->blocks.items + entry->offset / 64);
    __builtin_prefetch(runs->blocks.items + entry->offset / 64 + 4);
    __builtin_prefetch(runs->ids.items + entry->first);
    __builtin_prefetch(runs->ids.items + entry->first + 16);

    uint32_t end = entry->offset + (uint32_t)count_same_bytes(
                                       scan->at, known, entry->size < room ? entry->size : room);
    const struct run_block *block = &runs->blocks.items[end / 64];
    uint64_t ends = block->ends << (63 - end % 64);
    end = ends ? end - (uint32_t)__builtin_clzll(ends) : block->last_end;
    return (struct match){block->steps + (uint32_t)__builtin_popcountll(ends) - entry->first,
                          end - entry->offset};
}

/* Applies steps to the return stack until one's guard fails. If any passed, their mark must be the
 * next on the trail. */
LOOP_INLINE struct match pass_guards(struct memo *memo, const uint32_t *ids, uint32_t count)
{
    struct walk *walk = &memo->reader->walk;
    struct match passed = {0, 0};

    for (uint32_t i = 0; i < count; i++)
        __builtin_prefetch(step_of(&memo->steps, ids[i]));
    struct returns *returns = trail_returns(&walk->trail, &walk->graph);
    for (; passed.steps < count; passed.steps++) {
        const struct step *step = step_of(&memo->steps, ids[passed.steps]);
        if (!steps_apply(&memo->steps, step, returns))
            break;
        passed.bytes += step->size;
    }
    walk->trail.replayed += passed.steps > 0;
    return passed;
}

/* Takes as much of a run as matches. False if that is not even a step. */
LOOP_INLINE bool take_run(struct memo *memo, struct scan *scan, const struct run_entry *entry)
{
    const uint32_t *ids = memo->runs.ids.items + entry->first;
    struct match match = match_run(&memo->runs, entry, scan);

    for (uint32_t i = 0, bytes = 0; memo->steps.graph->regions.suspects && i < match.steps; i++) {
        if (!steps_is_current(&memo->steps, ids[i]))
            match = (struct match){i, bytes};
        bytes += step_of(&memo->steps, ids[i])->size;
    }
    if (entry->guarded)
        match = pass_guards(memo, ids, match.steps);
    if (!match.steps)
        return false;
    add_mark(memo, mark_of_span(entry->first, match.steps));
    scan->state = memo->steps.places.items[ids[match.steps - 1]].to;
    scan->at += match.bytes;
    memo->run_bytes += match.bytes;
    return true;
}

LOOP_INLINE const struct run_entry *find_run(const struct runs *runs, uint32_t hash, uint32_t state)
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
LOOP_INLINE void note_sighting(struct memo *memo, const struct scan *scan, uint32_t hash)
{
    struct recording *recording = &memo->recording;
    uint32_t mark = memo->reader->walk.trail.marks.count;

    hash += scan->state;
    uint8_t *sighting = &memo->sightings[hash % MEMO_SIGHTINGS], tag = (uint8_t)(hash >> 24 & 0xf8);
    *sighting = (uint8_t)((*sighting & 0xf8) == tag ? *sighting + 1 : tag + 1);
    if ((*sighting & 7) < (recording->bytes ? SIGHTINGS_TO_ENTER : SIGHTINGS_TO_RECORD))
        return;
    *sighting = 0;
    if (!recording->bytes) {
        recording->bytes = scan->at;
        recording->first_mark = mark;
        recording->entry_count = 0;
    }
    if (recording->entry_count < RUN_MAX_ENTRIES) {
        recording->entries[recording->entry_count].state = scan->state;
        recording->entries[recording->entry_count++].mark = mark;
    }
}

LOOP_INLINE size_t tip_size(uint8_t opcode)
{
    static const uint8_t sizes[8] = {1, 3, 5, 7, 7, 1, 9, 1};

    return sizes[opcode >> 5];
}

/* Takes in a TIP.PGE that comes next, as it nearly always follows from what went before. */
LOOP_INLINE size_t join_enable(const uint8_t *bytes, size_t size)
{
    size_t next = size + first_bit(~mask_equal(bytes + size, 0));

    next += bytes[next] == OPCODE_MODE ? 2 : 0;
    size_t end = next + tip_size(bytes[next]);
    return (bytes[next] & 0x1f) == OPCODE_TIP_PGE && end <= STEP_MAX_SIZE ? end : size;
}

LOOP_INLINE size_t measure_header(struct memo *memo, const uint8_t *bytes)
{
    /* A PSB+ with timing starts with a TSC. */
    memo->met_timing |= bytes[16 + first_bit(~mask_equal(bytes + 16, 0))] == OPCODE_TSC;
    for (size_t done = 16; done + 32 < STEP_MAX_SIZE; done += 32) {
        uint32_t ends =
            mask_equal(bytes + done, OPCODE_ESCAPE) & mask_equal(bytes + done + 1, ESCAPED_PSBEND);
        if (ends)
            return join_enable(bytes, done + first_bit(ends) + 2);
    }
    return 0;
}

/* Where the next step should end: after an IP packet, so that traces that went different ways fall
 * back into step. This is only a guess, as a step is kept only if the engine ends it there too. */
LOOP_INLINE size_t measure_step(struct memo *memo, const uint8_t *bytes)
{
    uint32_t others = mask_odd(bytes) | mask_equal(bytes, OPCODE_ESCAPE) | 1U << 23;
    size_t other = first_bit(others);
    uint32_t tnt = ~mask_equal(bytes, 0) & low_bits(other);

    for (int i = 0; i < STEP_TNT_BYTES; i++)
        tnt &= tnt - 1;
    if (tnt)
        return first_bit(tnt);
    if (TIP_OPCODES >> (bytes[other] & 0x1f) & 1)
        return join_enable(bytes, other + tip_size(bytes[other]));
    if (other)
        return other;
    if (bytes[0] == OPCODE_ESCAPE && bytes[1] == ESCAPED_PSB)
        return measure_header(memo, bytes);
    return memo_measure_rare_step(memo, bytes);
}

LOOP_INLINE uint64_t load_word(const uint8_t *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return word;
}

LOOP_INLINE uint32_t hash_step(const uint8_t *bytes, size_t size, uint32_t state)
{
    static const uint64_t ones_then_zeros[8] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    uint64_t key[4];

    if (size > 32)
        return (uint32_t)XXH3_64bits_withSeed(bytes, size, state);
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        key[i] = load_word(bytes + 8 * i) &
                 load_word((const uint8_t *)ones_then_zeros + 32 - size + 8 * i);
    return (uint32_t)XXH3_64bits_withSeed(key, sizeof key, state);
}

LOOP_INLINE bool step_matches(const struct step *step, const struct scan *scan, size_t size)
{
    if (step->from != scan->state || step->size != size)
        return false;
    if (size > 32)
        return memcmp(step->bytes, scan->at, size) == 0;
    return !(mask_different(step->bytes, scan->at) & low_bits(size));
}

LOOP_INLINE uint32_t hash_callers(const struct returns *returns, uint32_t hash)
{
    return index_hash(returns->depth ? returns_top(returns) : 0, hash);
}

/* Finds the step for the next bytes. One that returns to a caller from before it has a twin for
 * each caller: the first is under `*hash`, the others under a hash that takes in the caller too.
 * If there is none, `*hash` is where it belongs, or 0 if it has too many twins to be worth keeping.
 */
LOOP_INLINE const struct step *find_step(struct memo *memo, const struct scan *scan, size_t size,
                                         uint32_t *hash)
{
    struct steps *steps = &memo->steps;
    struct trail *trail = &memo->reader->walk.trail;
    struct index_search search = index_search(&steps->index, *hash);
    unsigned twins = 0, stale = 0;

    for (uint32_t place; (place = index_next(&search));) {
        const struct step *step = step_at(steps, place);
        if (!step_matches(step, scan, size))
            continue;
        if (!steps_is_current(steps, step->id)) {
            if (++stale < STEP_MAX_TWINS)
                continue;
            *hash = 0;
            break;
        }
        if (!step->guarded)
            return step;
        if (steps_apply(steps, step, trail_returns(trail, steps->graph))) {
            trail->replayed++;
            return step;
        }
        if (!twins++) {
            *hash = hash_callers(&trail->returns, *hash);
            search = index_search(&steps->index, *hash);
        } else if (twins > STEP_MAX_TWINS) {
            *hash = 0;
            break;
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

/* Has the engine decode a new step. NULL if the scan must end, with the reader up to date. */
LOOP_INLINE const struct step *learn_step(struct memo *memo, struct scan *scan, size_t size,
                                          uint32_t hash)
{
    struct trail *trail = &memo->reader->walk.trail;
    uint32_t first_mark = trail->marks.count;
    size_t used;

    update_reader(memo, scan);
    const struct step *step =
        memo_learn(memo, scan->state, hash, scan->at, size, (size_t)(scan->end - scan->at), &used);
    scan->counted += used;
    if (step)
        return step;
    /* A run holds steps only. */
    uint32_t mark_count = trail->marks.count;
    trail->marks.count = first_mark;
    memo_end_recording(memo);
    trail->marks.count = mark_count;
    scan->at += used;
    scan->state = 0;
    return NULL;
}

/* Takes one step, known or new. False if the scan must end. */
LOOP_INLINE bool take_step(struct memo *memo, struct scan *scan)
{
    size_t size = measure_step(memo, scan->at);

    if (!size || size > (size_t)(scan->end - scan->at))
        return false;
    /* PSBs fall anywhere, so a run that held one would not come again. */
    if (scan->at[0] == OPCODE_ESCAPE && scan->at[1] == ESCAPED_PSB)
        memo_end_recording(memo);

    uint32_t hash = hash_step(scan->at, size, scan->state);
    const struct step *step = find_step(memo, scan, size, &hash);
    if (step) {
        add_mark(memo, mark_of_step(step->id));
        memo->step_bytes += size;
    } else if (!(step = learn_step(memo, scan, size, hash))) {
        return false;
    }
    if (step->forgets)
        trail_forget_returns(&memo->reader->walk.trail);
    scan->state = step->to;
    scan->at += size;
    return true;
}

LOOP_TARGET static const uint8_t *scan_bytes(struct memo *memo, const uint8_t *bytes,
                                             const uint8_t *stop, const uint8_t *end)
{
    struct scan scan = {.at = bytes, .end = end, .state = memo_save(memo), .counted = bytes};

    /* A mark stands for at least one byte, so this is room for all that the scan can add. */
    if (!scan.state || !ARRAY_RESERVE(memo->reader->walk.trail.marks, (size_t)(stop - bytes)))
        return bytes;
    while (scan.at < stop) {
        uint32_t hash = run_hash(scan.at);
        const struct run_entry *entry = find_run(&memo->runs, hash, scan.state);
        if (!entry)
            note_sighting(memo, &scan, hash);
        if (!(entry && take_run(memo, &scan, entry)) && !take_step(memo, &scan))
            break;
        if (memo->recording.bytes && scan.at - memo->recording.bytes >= RUN_TARGET_SIZE)
            memo_end_recording(memo);
    }
    memo_end_recording(memo);
    if (scan.state)
        update_reader(memo, &scan);
    return scan.at;
}
