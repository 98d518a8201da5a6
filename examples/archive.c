/* A parser for a made-up archive format, with a planted bug.
 *
 * An archive is a list of records: a type, a length byte, and that many bytes. To reach the bug, a
 * name record must come first, and a link record must then spell "../" and a root marker. Each test
 * is a branch of its own, so coverage leads there a byte at a time; blind guessing would need 2^40
 * tries or more. */
#include "archive.h"

#include <stdbool.h>

struct state {
    bool named;
    unsigned files;
    const uint8_t *volatile root; /* never set: the bug */
};

static int follow_link(const struct state *state, const uint8_t *link, size_t size)
{
    if (!state->named || size < 4)
        return -1;
    if (link[0] != '.')
        return 0;
    if (link[1] != '.')
        return 0;
    if (link[2] != '/')
        return 0;
    if (link[3] != '~')
        return 0;
    return *state->root; /* NOLINT(clang-analyzer-core.NullDereference) */
}

int archive_parse(const uint8_t *data, size_t size)
{
    struct state state = {0};

    while (size >= 2 && data[1] <= size - 2) {
        size_t length = data[1];
        if (data[0] == 'N')
            state.named = length > 0;
        else if (data[0] == 'F')
            state.files++;
        else if (data[0] != 'L' || follow_link(&state, data + 2, length) < 0)
            return -1;
        data += 2 + length;
        size -= 2 + length;
    }
    return (int)state.files;
}
