#include "libdecode/image/sections.h"

#include <stdlib.h>
#include <string.h>

static bool reserve(struct image_sections *sections, size_t count)
{
    if (count <= sections->capacity)
        return true;
    struct image_section *items = reallocarray(sections->items, 2 * count, sizeof *items);
    if (!items)
        return false;
    sections->items = items;
    sections->capacity = 2 * count;
    return true;
}

bool image_sections_replace(struct image_sections *sections, uint64_t first, uint64_t last,
                            const struct image_section *section)
{
    if (!reserve(sections, sections->count + 2))
        return false;
    struct image_section *items = sections->items;
    size_t begin = image_sections_search(sections, first), end = begin;
    while (end < sections->count && items[end].first <= last)
        end++;

    struct image_section pieces[3];
    size_t count = 0;
    if (begin < end && items[begin].first < first) {
        pieces[count] = items[begin];
        pieces[count++].last = first - 1;
    }
    if (section)
        pieces[count++] = *section;
    if (begin < end && items[end - 1].last > last) {
        pieces[count] = items[end - 1];
        pieces[count++].first = last + 1;
    }

    for (size_t i = 0; i < count; i++)
        pieces[i].blob->references++;
    for (size_t i = begin; i < end; i++)
        image_blob_release(items[i].blob);
    memmove(items + begin + count, items + end, (sections->count - end) * sizeof *items);
    memcpy(items + begin, pieces, count * sizeof *items);
    sections->count = sections->count - (end - begin) + count;
    return true;
}

bool image_sections_remove_file(struct image_sections *sections, const char *path)
{
    size_t count = sections->count;
    sections->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct image_blob *blob = sections->items[i].blob;
        if (blob->file && image_file_is_at(blob->file, path))
            image_blob_release(blob);
        else
            sections->items[sections->count++] = sections->items[i];
    }
    return sections->count != count;
}

bool image_sections_copy(struct image_sections *copy, const struct image_sections *sections)
{
    *copy = (struct image_sections){.space = sections->space};
    if (!reserve(copy, sections->count + 1))
        return false;
    for (; copy->count < sections->count; copy->count++) {
        copy->items[copy->count] = sections->items[copy->count];
        copy->items[copy->count].blob->references++;
    }
    return true;
}

void image_sections_free(struct image_sections *sections)
{
    for (size_t i = 0; i < sections->count; i++)
        image_blob_release(sections->items[i].blob);
    free(sections->items);
}
