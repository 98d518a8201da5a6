#include "harness/runtime/shared_pages.h"

#include "harness/runtime/address_space.h"
#include "harness/runtime/gate.h"

#define MOST_PIECES 256

/* Each run pays for copying all of it. */
#define MOST_BYTES (UINT64_C(16) << 20)

static struct piece {
    uint64_t start, size;
    uint8_t *copy;
} pieces[MOST_PIECES];
static size_t piece_count;

void shared_pages_save(void)
{
    uint64_t room = MOST_BYTES;
    FOR_MAPPINGS (mapping, 0, UINT64_MAX) {
        uint64_t size = mapping->end - mapping->start;
        if ((mapping->flags & (MAPPING_SHARED | MAPPING_OF_FILE)) != MAPPING_SHARED ||
            !(mapping->protection & PROT_WRITE) || size > room || piece_count == MOST_PIECES)
            continue;
        struct piece piece = {mapping->start, size, reserve(size)};
        guest_read(piece.copy, piece.start, size);
        pieces[piece_count++] = piece;
        room -= size;
    }
}

void shared_pages_restore(void)
{
    for (size_t i = 0; i < piece_count; i++)
        guest_write(pieces[i].start, pieces[i].copy, pieces[i].size);
}
