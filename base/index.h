/* A hash index from a key's hash to the ids, never 0, of the items that may have that key.
 * The items live elsewhere, and the caller compares them. */
#ifndef BASE_INDEX_H
#define BASE_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct index_slot {
    uint32_t hash, id;
};

/* All zero is an empty index. */
struct index {
    struct index_slot *slots;
    uint32_t mask, count;
    struct huge_pool *pool; /* optional */
};

struct index_search {
    const struct index *index;
    uint32_t hash, position;
};

static inline uint32_t index_hash(uint64_t first, uint64_t second)
{
    uint64_t key[2] = {first, second};

    return (uint32_t)XXH3_64bits(key, sizeof key);
}

static inline struct index_search index_search(const struct index *index, uint32_t hash)
{
    return (struct index_search){index, hash, hash};
}

/* The next candidate, or 0 when there are no more. */
static inline uint32_t index_next(struct index_search *search)
{
    const struct index *index = search->index;

    while (index->slots) {
        struct index_slot slot = index->slots[search->position++ & index->mask];
        if (slot.hash == search->hash || !slot.id)
            return slot.id;
    }
    return 0;
}

static inline size_t index_bytes(const struct index *index)
{
    return index->slots ? ((size_t)index->mask + 1) * sizeof *index->slots : 0;
}

/* False if out of memory. */
bool index_add(struct index *index, uint32_t hash, uint32_t id);
void index_free(struct index *index);

/* An index also serves as a set of 64-bit hashes, with one half of each as its id. Adding returns
 * false if the hash is there already, or there is no room: a set stays within 64 MiB. */
bool index_add_hash(struct index *set, uint64_t hash);
bool index_has_hash(const struct index *set, uint64_t hash);

#endif
