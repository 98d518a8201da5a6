#include "base/index.h"

#include "base/array.h"

/* Below this an index grows fast, as moving its slots costs more than the room saves. */
#define SMALL_INDEX_SLOTS 8192
#define MOST_HASHES (UINT32_C(4) << 20)

static void place(struct index *index, struct index_slot slot)
{
    uint32_t position = slot.hash;

    while (index->slots[position & index->mask].id)
        position++;
    index->slots[position & index->mask] = slot;
}

static bool grow(struct index *index)
{
    struct index old = *index;
    size_t size = old.slots     ? ((size_t)old.mask + 1) * (old.mask < SMALL_INDEX_SLOTS ? 4 : 2)
                  : index->pool ? 2048
                                : 64;
    struct index_slot *slots = table_new(index->pool, size * sizeof *slots);

    if (!slots)
        return false;
    index->slots = slots;
    index->mask = (uint32_t)(size - 1);
    for (size_t i = 0; old.slots && i <= old.mask; i++)
        if (old.slots[i].id)
            place(index, old.slots[i]);
    index_free(&old);
    return true;
}

bool index_add(struct index *index, uint32_t hash, uint32_t id)
{
    if (index->count >= index->mask / 8 * 5 && !grow(index))
        return false;
    place(index, (struct index_slot){hash, id});
    index->count++;
    return true;
}

void index_free(struct index *index)
{
    pool_release(index->pool, index->slots, index_bytes(index));
    *index = (struct index){.pool = index->pool};
}

static uint32_t id_of(uint64_t hash)
{
    return (uint32_t)(hash >> 32) | 1;
}

bool index_add_hash(struct index *set, uint64_t hash)
{
    return set->count < MOST_HASHES && !index_has_hash(set, hash) &&
           index_add(set, (uint32_t)hash, id_of(hash));
}

bool index_has_hash(const struct index *set, uint64_t hash)
{
    struct index_search search = index_search(set, (uint32_t)hash);
    uint32_t id;

    while ((id = index_next(&search)) && id != id_of(hash))
        continue;
    return id != 0;
}
