#include "feedback/hash_set.h"

#include <stdlib.h>

#define FIRST_CAPACITY 256

/* Zero marks a free cell. */
static uint64_t stored_form(uint64_t hash)
{
    return hash ? hash : 1;
}

static uint64_t *find_cell(const struct hash_set *set, uint64_t stored)
{
    size_t index = stored & (set->capacity - 1);

    while (set->cells[index] && set->cells[index] != stored)
        index = (index + 1) & (set->capacity - 1);
    return &set->cells[index];
}

static bool grow(struct hash_set *set)
{
    struct hash_set larger = {.capacity = set->capacity ? set->capacity * 2 : FIRST_CAPACITY,
                              .count = set->count};

    larger.cells = calloc(larger.capacity, sizeof *larger.cells);
    if (!larger.cells)
        return false;
    for (size_t i = 0; i < set->capacity; i++)
        if (set->cells[i])
            *find_cell(&larger, set->cells[i]) = set->cells[i];
    free(set->cells);
    *set = larger;
    return true;
}

bool hash_set_add(struct hash_set *set, uint64_t hash)
{
    if (hash_set_has(set, hash) || set->count == HASH_SET_MAX_COUNT)
        return false;
    if (set->count >= set->capacity / 2 && !grow(set))
        return false;
    *find_cell(set, stored_form(hash)) = stored_form(hash);
    set->count++;
    return true;
}

bool hash_set_has(const struct hash_set *set, uint64_t hash)
{
    return set->count && *find_cell(set, stored_form(hash));
}

void hash_set_clear(struct hash_set *set)
{
    free(set->cells);
    *set = (struct hash_set){0};
}
