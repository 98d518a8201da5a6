/* AFL++'s custom mutator interface. It never reads afl-fuzz's own state, whose layout changes from
 * release to release. */
#include "base/index.h"
#include "feedback/mutator/search.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>

#define EXPORTED __attribute__((visibility("default")))

/* A large program has more hints than are worth their runs. After a head start, the mutator takes
 * one run in this many. */
#define SHARE_OF_RUNS 5
#define HEAD_START (4 * SEARCH_MAX_RUNS)

/* The calls that afl-fuzz is asked for with each queue entry: one search, or a chain of short ones.
 */
#define CALLS_PER_SEARCH (1 + SEARCH_MAX_RUNS)
#define CALLS_PER_ENTRY (2 * CALLS_PER_SEARCH)

enum stage {
    STAGE_IDLE,
    STAGE_ASK,
    STAGE_ASKED,
    STAGE_SEARCH
};

struct buffer {
    uint8_t *bytes;
    size_t size, capacity;
};

struct mutator {
    struct hints *hints;
    struct input_search search;
    enum stage stage;
    uint64_t runs;
    unsigned calls_left, solved;
    struct index exhausted; /* inputs that have no hints left */
    struct buffer input, candidate;
    struct buffer lead; /* the last candidate that solved a hint; its size is 0 if none has */
    char label[48];
};

EXPORTED struct mutator *afl_custom_init(void *afl, unsigned seed);
EXPORTED void afl_custom_deinit(struct mutator *mutator);
EXPORTED uint32_t afl_custom_fuzz_count(struct mutator *mutator, const uint8_t *input, size_t size);
EXPORTED size_t afl_custom_fuzz(struct mutator *mutator, uint8_t *input, size_t size,
                                uint8_t **candidate, const uint8_t *other, size_t other_size,
                                size_t max_size);
EXPORTED const char *afl_custom_describe(struct mutator *mutator, size_t max_length);

struct mutator *afl_custom_init(void *afl, unsigned seed)
{
    struct mutator *mutator = calloc(1, sizeof *mutator);
    int id = shmget(IPC_PRIVATE, sizeof(struct hints), IPC_CREAT | 0600);
    char id_text[16];

    (void)afl;
    (void)seed;
    snprintf(id_text, sizeof id_text, "%d", id);
    /* afl-fuzz does not check for NULL. */
    if (!mutator || id < 0 || (mutator->hints = shmat(id, NULL, 0)) == (void *)-1 ||
        setenv(HINTS_VARIABLE, id_text, 1) != 0)
        err(EXIT_FAILURE, "ptedge's mutator cannot share memory with the proxy");
    /* Linux lets the proxy attach it still, and frees it however afl-fuzz ends. */
    shmctl(id, IPC_RMID, NULL);
    return mutator;
}

void afl_custom_deinit(struct mutator *mutator)
{
    shmdt(mutator->hints);
    index_free(&mutator->exhausted);
    free(mutator->input.bytes);
    free(mutator->candidate.bytes);
    free(mutator->lead.bytes);
    free(mutator);
}

/* Leaves room for a search to grow the copy. */
static bool copy_to(struct buffer *buffer, const uint8_t *bytes, size_t size)
{
    if (size + SEARCH_GROWTH > buffer->capacity) {
        uint8_t *larger = realloc(buffer->bytes, size + SEARCH_GROWTH);
        if (!larger)
            return false;
        buffer->bytes = larger;
        buffer->capacity = size + SEARCH_GROWTH;
    }
    memcpy(buffer->bytes, bytes, size);
    buffer->size = size;
    return true;
}

static bool take_input(struct mutator *mutator, const uint8_t *input, size_t size)
{
    mutator->stage = STAGE_IDLE;
    mutator->lead.size = mutator->solved = 0;
    if (mutator->runs > HEAD_START + mutator->hints->runs / SHARE_OF_RUNS)
        return false;
    mutator->hints->input_hash = XXH3_64bits(input, size);
    if (index_has_hash(&mutator->exhausted, mutator->hints->input_hash) ||
        !copy_to(&mutator->input, input, size) || !copy_to(&mutator->candidate, input, size))
        return false;
    mutator->stage = STAGE_ASK;
    return true;
}

/* The hints come only from running the input, so this is an upper bound; afl-fuzz skips the calls
 * of afl_custom_fuzz that return 0. */
uint32_t afl_custom_fuzz_count(struct mutator *mutator, const uint8_t *input, size_t size)
{
    mutator->calls_left = take_input(mutator, input, size) ? CALLS_PER_ENTRY : 0;
    return mutator->calls_left;
}

static void note_lead(struct mutator *mutator)
{
    unsigned solved = 0;

    for (unsigned i = 0; i < mutator->hints->count; i++)
        solved += mutator->hints->items[i].solved;
    if (solved > mutator->solved && !mutator->hints->failed)
        copy_to(&mutator->lead, mutator->candidate.bytes, mutator->candidate.size);
    mutator->solved = solved;
}

static size_t next_of_search(struct mutator *mutator)
{
    struct hints *hints = mutator->hints;

    if (mutator->stage == STAGE_ASKED) {
        mutator->stage = STAGE_SEARCH;
        if (hints->count < MAX_HINTS)
            index_add_hash(&mutator->exhausted, hints->input_hash);
        search_start(&mutator->search, hints, mutator->input.size);
    }
    note_lead(mutator);
    return search_next(&mutator->search, mutator->input.bytes, mutator->candidate.bytes);
}

/* One magic value often guards the next, and afl-fuzz may take long to come round to the find. */
static void follow_lead(struct mutator *mutator)
{
    mutator->stage = STAGE_IDLE;
    if (mutator->lead.size && mutator->calls_left >= CALLS_PER_SEARCH)
        take_input(mutator, mutator->lead.bytes, mutator->lead.size);
}

size_t afl_custom_fuzz(struct mutator *mutator, uint8_t *input, size_t size, uint8_t **candidate,
                       const uint8_t *other, size_t other_size, size_t max_size)
{
    (void)input;
    (void)other;
    (void)other_size;
    *candidate = mutator->candidate.bytes;
    mutator->calls_left--;
    if (mutator->stage == STAGE_IDLE)
        return 0;

    if (mutator->stage == STAGE_ASK) {
        mutator->stage = STAGE_ASKED;
        mutator->hints->count = 0;
        mutator->hints->request = HINTS_FIND;
    } else if ((size = next_of_search(mutator))) {
        mutator->candidate.size = size < max_size ? size : max_size;
        mutator->hints->request = HINTS_WATCH;
    } else {
        follow_lead(mutator);
        *candidate = mutator->candidate.bytes;
        return 0;
    }
    mutator->runs++;
    return mutator->candidate.size;
}

const char *afl_custom_describe(struct mutator *mutator, size_t max_length)
{
    const struct input_search *search = &mutator->search;
    size_t room = max_length < sizeof mutator->label ? max_length : sizeof mutator->label;

    if (mutator->stage == STAGE_SEARCH && search->step != SEARCH_PROBE)
        snprintf(mutator->label, room, "op:ptedge,branch:%" PRIx64,
                 mutator->hints->items[search->hint].branch);
    else
        snprintf(mutator->label, room, "op:ptedge,probe");
    return mutator->label;
}
