/* The hot loop, which docs/architecture.md explains. Part of loop_bodies.h. */
#include "libdecode/coverage/passage_loop.h"
#include "libdecode/coverage/phrase_loop.h"

#define BYTES_WORTH_A_LOOKUP 48
#define PATIENCE_AFTER_BURST 8
#define MIN_BURST 512
#define MAX_BURST 32768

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
        size_t taken = (size_t)(scan.at - from), burst = choose_burst(memo, taken);
        /* Bytes may be varied, and yet the same in each run. */
        bool recurs =
            burst && note_sighting(memo, ~lookup.keys[LEVELS - 1] + state, SIGHTINGS_TO_RECORD);
        if (!phrase || !phrase->forgets)
            consider_entry(memo, &lookup, state, taken, recurs ? burst : 0);
        if (memo->to_record)
            record(memo, state, phrase, &lookup.entry, taken);
        if (burst && !(recurs && memo->to_record) &&
            !take_burst(memo, &scan, stop - scan.at < (ptrdiff_t)burst ? stop : scan.at + burst))
            break;
    }
    if (scan.state)
        update_reader(memo, &scan);
    return scan.at;
}
