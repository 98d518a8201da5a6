/* AFL++'s custom mutator interface. It never reads afl-fuzz's own state, whose layout changes from
 * release to release. */
#include "feedback/hash_set.h"
#include "feedback/mutator/search.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <xxhash.h>

#define EXPORTED __attribute__((visibility("default")))

/* A large program has more hints than are worth their runs. After a head start, the mutator takes
 * one run in this many. */
#define SHARE_OF_RUNS 5
#define HEAD_START (4 * SEARCH_MAX_RUNS)

enum stage {
    STAGE_ASK,
    STAGE_ASKED,
    STAGE_SEARCH
};

struct mutator {
    struct hints *hints;
    struct search search;
    enum stage stage;
    uint64_t runs;
    struct hash_set exhausted; /* inputs that have no hints left */
    uint8_t *candidate;
    size_t capacity;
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
    hash_set_clear(&mutator->exhausted);
    free(mutator->candidate);
    free(mutator);
}

static bool reserve_candidate(struct mutator *mutator, size_t size)
{
    if (size > mutator->capacity) {
        free(mutator->candidate);
        mutator->candidate = malloc(size);
        mutator->capacity = mutator->candidate ? size : 0;
    }
    return mutator->candidate != NULL;
}

/* The hints come only from running the input, so this is an upper bound; afl-fuzz skips the calls
 * of afl_custom_fuzz that return 0. */
uint32_t afl_custom_fuzz_count(struct mutator *mutator, const uint8_t *input, size_t size)
{
    if (mutator->runs > HEAD_START + mutator->hints->runs / SHARE_OF_RUNS)
        return 0;
    mutator->hints->input_hash = XXH3_64bits(input, size);
    if (hash_set_has(&mutator->exhausted, mutator->hints->input_hash) ||
        !reserve_candidate(mutator, size + SEARCH_GROWTH))
        return 0;
    mutator->stage = STAGE_ASK;
    return 1 + SEARCH_MAX_RUNS;
}

size_t afl_custom_fuzz(struct mutator *mutator, uint8_t *input, size_t size, uint8_t **candidate,
                       const uint8_t *other, size_t other_size, size_t max_size)
{
    struct hints *hints = mutator->hints;

    (void)other;
    (void)other_size;
    *candidate = mutator->candidate;
    if (mutator->stage == STAGE_ASK) {
        mutator->stage = STAGE_ASKED;
        hints->count = 0;
        hints->request = HINTS_FIND;
        memcpy(*candidate, input, size);
        return size;
    }
    if (mutator->stage == STAGE_ASKED) {
        mutator->stage = STAGE_SEARCH;
        if (hints->count < MAX_HINTS)
            hash_set_add(&mutator->exhausted, hints->input_hash);
        search_start(&mutator->search, hints, size);
    }
    size = search_next(&mutator->search, input, *candidate);
    if (size) {
        hints->request = HINTS_WATCH;
        mutator->runs++;
    }
    return size < max_size ? size : max_size;
}

const char *afl_custom_describe(struct mutator *mutator, size_t max_length)
{
    const struct search *search = &mutator->search;
    size_t room = max_length < sizeof mutator->label ? max_length : sizeof mutator->label;

    if (mutator->stage == STAGE_SEARCH && search->step != SEARCH_PROBE)
        snprintf(mutator->label, room, "op:ptedge,branch:%" PRIx64,
                 mutator->hints->items[search->hint].branch);
    else
        snprintf(mutator->label, room, "op:ptedge,probe");
    return mutator->label;
}
