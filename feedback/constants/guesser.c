#include "feedback/constants/guesser.h"

#include "base/index.h"
#include "feedback/constants/frontier.h"
#include "feedback/constants/search.h"
#include "feedback/input.h"

#include <string.h>

/* A large program has more hints than are worth their runs. After a head start, the searches take
 * one run in this many. */
#define SHARE_OF_RUNS 5
#define HEAD_START (4 * SEARCH_MAX_RUNS)

enum stage {
    STAGE_IDLE,
    STAGE_ASK,
    STAGE_ASKED,
    STAGE_SEARCH
};

struct guesser {
    struct runner *runner;
    struct frontier *frontier;
    struct hints hints;
    struct input_search search;
    enum stage stage;
    uint64_t runs;
    unsigned solved;
    struct index exhausted; /* inputs that have no hints left */
    input_buffer input, candidate;
    input_buffer lead; /* the last candidate that solved a hint; empty if none has */
};

struct guesser *guesser_new(struct runner *runner)
{
    struct guesser *guesser = calloc(1, sizeof *guesser);

    if (!guesser || !(guesser->frontier = frontier_new(runner_edges(runner), &guesser->hints))) {
        free(guesser);
        return NULL;
    }
    guesser->runner = runner;
    return guesser;
}

void guesser_free(struct guesser *guesser)
{
    if (!guesser)
        return;
    frontier_free(guesser->frontier);
    index_free(&guesser->exhausted);
    ARRAY_FREE(guesser->input);
    ARRAY_FREE(guesser->candidate);
    ARRAY_FREE(guesser->lead);
    free(guesser);
}

/* Leaves room for a search to grow the copy. */
static bool copy_to(input_buffer *buffer, const void *bytes, size_t size)
{
    buffer->count = 0;
    if (!ARRAY_RESERVE(*buffer, size + SEARCH_GROWTH))
        return false;
    memcpy(buffer->items, bytes, size);
    buffer->count = (uint32_t)size;
    return true;
}

bool guesser_visit(struct guesser *guesser, const struct target_input *input)
{
    guesser->stage = STAGE_IDLE;
    guesser->lead.count = guesser->solved = 0;
    if (!input->size || guesser->runs > HEAD_START + guesser->hints.runs / SHARE_OF_RUNS)
        return false;
    guesser->hints.input_hash = XXH3_64bits(input->data, input->size);
    if (index_has_hash(&guesser->exhausted, guesser->hints.input_hash) ||
        !copy_to(&guesser->input, input->data, input->size) ||
        !copy_to(&guesser->candidate, input->data, input->size))
        return false;
    guesser->stage = STAGE_ASK;
    return true;
}

static void note_lead(struct guesser *guesser)
{
    unsigned solved = 0;

    for (unsigned i = 0; i < guesser->hints.count; i++)
        solved += guesser->hints.items[i].solved;
    if (solved > guesser->solved && !guesser->hints.failed)
        copy_to(&guesser->lead, guesser->candidate.items, guesser->candidate.count);
    guesser->solved = solved;
}

static bool next_of_search(struct guesser *guesser)
{
    struct hints *hints = &guesser->hints;

    if (guesser->stage == STAGE_ASKED) {
        guesser->stage = STAGE_SEARCH;
        if (hints->count < MAX_HINTS)
            index_add_hash(&guesser->exhausted, hints->input_hash);
        search_start(&guesser->search, hints, guesser->input.count);
    }
    note_lead(guesser);
    guesser->candidate.count =
        (uint32_t)search_next(&guesser->search, guesser->input.items, guesser->candidate.items);
    return guesser->candidate.count != 0;
}

bool guesser_next(struct guesser *guesser, struct candidate *candidate)
{
    const struct input_search *search = &guesser->search;

    /* One magic value often guards the next, and the fuzzer may take long to come round to a find.
     */
    if (guesser->stage > STAGE_ASK && !next_of_search(guesser))
        guesser_visit(guesser, &(struct target_input){guesser->lead.items, guesser->lead.count});
    if (guesser->stage == STAGE_IDLE)
        return false;
    *candidate = (struct candidate){.input = {guesser->candidate.items, guesser->candidate.count}};
    if (guesser->stage == STAGE_ASK) {
        guesser->stage = STAGE_ASKED;
        guesser->hints.count = 0;
        guesser->hints.request = HINTS_FIND;
    } else {
        guesser->hints.request = HINTS_WATCH;
        if (search->step != SEARCH_PROBE)
            candidate->branch = guesser->hints.items[search->hint].branch;
    }
    guesser->runs++;
    return true;
}

const char *guesser_note_run(struct guesser *guesser, const uint8_t *map, bool failed)
{
    return frontier_answer(guesser->frontier, runner_decoder(guesser->runner), map, failed);
}
