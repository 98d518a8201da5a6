#include "libdecode/coverage/passages.h"

#include <string.h>

/* The hot loops read whole vectors, which may reach past the end of a passage. */
#define SLACK 128

bool passages_open(struct passages *passages, uint32_t state)
{
    if (passages_are_full(passages) ||
        !ARRAY_RESERVE(passages->bytes, PASSAGES_MAX_APPENDED + SLACK) ||
        !ARRAY_RESERVE(passages->ends, PASSAGES_MAX_APPENDED / 64 + 2) ||
        !ARRAY_RESERVE(passages->ids, PASSAGES_MAX_APPENDED + SLACK) ||
        (state != passages->open_state &&
         !ARRAY_PUSH(passages->all, (struct passage){.end = passages->bytes.count})))
        return false;
    passages->open_state = state;
    return true;
}

void passages_add_entry(struct passages *passages, uint32_t hash)
{
    struct entry entry = {passages->open_state,
                          passages->all.count - 1,
                          {passages->bytes.count, passages->ids.count}};

    if (ARRAY_RESERVE(passages->entries, 1) &&
        index_add(&passages->index, hash, passages->entries.count + 1))
        passages->entries.items[passages->entries.count++] = entry;
}

/* Takes in a phrase whose bytes and id are in place. */
static inline void end_phrase(struct passages *passages, uint32_t size)
{
    uint32_t end = passages->bytes.count + size;

    while (passages->ends.count <= end / 64)
        passages->ends.items[passages->ends.count++] =
            (struct end_marks){0, {passages->bytes.count, passages->ids.count}};
    passages->ends.items[end / 64].ends |= UINT64_C(1) << end % 64;
    passages->bytes.count = end;
    passages->ids.count++;
}

static void extend_last(struct passages *passages, struct traits traits, uint32_t state)
{
    struct passage *last = &passages->all.items[passages->all.count - 1];

    last->end = passages->bytes.count;
    last->traits.regions |= traits.regions;
    last->traits.is_guarded |= traits.is_guarded;
    last->traits.is_irregular |= traits.is_irregular;
    passages->open_state = state;
}

void passages_append(struct passages *passages, const struct phrase *phrase)
{
    memcpy(passages->bytes.items + passages->bytes.count, phrase->bytes, phrase->size);
    passages->ids.items[passages->ids.count] = phrase->id;
    end_phrase(passages, phrase->size);
    extend_last(passages, phrase->traits, phrase->to);
}

/* Copies the bits of `size` bytes, from `from` on, to the bytes that follow those with bits. */
static void repeat_ends(struct passages *passages, uint32_t from, uint32_t to, uint32_t size)
{
    struct end_marks *marks = passages->ends.items;

    for (uint32_t count; size; from += count, to += count, size -= count) {
        count = 64 - (from % 64 > to % 64 ? from % 64 : to % 64);
        count = count < size ? count : size;
        if (to % 64 == 0)
            marks[passages->ends.count++] =
                (struct end_marks){0, passages_boundary(passages, to - 1)};
        marks[to / 64].ends |= (marks[from / 64].ends >> from % 64 & UINT64_MAX >> (64 - count))
                               << to % 64;
    }
}

void passages_repeat(struct passages *passages, const struct entry *from, struct boundary end,
                     uint32_t end_state)
{
    uint32_t size = end.offset - from->start.offset, count = end.index - from->start.index;

    memcpy(passages->bytes.items + passages->bytes.count,
           passages->bytes.items + from->start.offset, size);
    memcpy(passages->ids.items + passages->ids.count, passages->ids.items + from->start.index,
           count * sizeof *passages->ids.items);
    repeat_ends(passages, from->start.offset + 1, passages->bytes.count + 1, size);
    passages->bytes.count += size;
    passages->ids.count += count;
    extend_last(passages, passages->all.items[from->passage].traits, end_state);
}

size_t passages_bytes(const struct passages *passages)
{
    return ARRAY_BYTES(passages->bytes) + ARRAY_BYTES(passages->ends) + ARRAY_BYTES(passages->ids) +
           ARRAY_BYTES(passages->all) + ARRAY_BYTES(passages->entries) +
           index_bytes(&passages->index);
}

void passages_clear(struct passages *passages)
{
    ARRAY_FREE(passages->bytes);
    ARRAY_FREE(passages->ends);
    ARRAY_FREE(passages->ids);
    ARRAY_FREE(passages->all);
    ARRAY_FREE(passages->entries);
    index_free(&passages->index);
    passages->open_state = passages->cursor.state = 0;
}
