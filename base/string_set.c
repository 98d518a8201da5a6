#include "base/string_set.h"

#include <string.h>

uint32_t string_set_add(struct string_set *set, const char *string)
{
    uint32_t hash = (uint32_t)XXH3_64bits(string, strlen(string));
    struct index_search search = index_search(&set->index, hash);

    for (uint32_t id; (id = index_next(&search));)
        if (strcmp(set->strings.items[id - 1], string) == 0)
            return id - 1;
    char *copy = ARRAY_RESERVE(set->strings, 1) ? strdup(string) : NULL;
    if (!copy || !index_add(&set->index, hash, set->strings.count + 1)) {
        free(copy);
        return NO_INDEX;
    }
    set->strings.items[set->strings.count] = copy;
    return set->strings.count++;
}

void string_set_free(struct string_set *set)
{
    for (uint32_t i = 0; i < set->strings.count; i++)
        free(set->strings.items[i]);
    ARRAY_FREE(set->strings);
    index_free(&set->index);
}
