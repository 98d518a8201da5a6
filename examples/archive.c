/* A parser for the header of a made-up archive format, with a planted bug.
 *
 * To reach the bug, six bytes must each pass a test. Each test is a branch of its own, so coverage
 * leads there a byte at a time, while six random bytes pass once in 16 million tries. */
#include "archive.h"

enum field {
    SIGNATURE,
    FILES,
    KIND,
    VOLUME,
    DRIVE,
    DEPTH,
    OWNER,
    MODE,
    HEADER_SIZE
};

static const uint8_t *volatile root; /* never set: the bug */

static int follow_link(const uint8_t *header)
{
    if ((header[VOLUME] & 0xf0) != 0x30)
        return -1;
    if ((header[DRIVE] & 0xf0) != 0x40)
        return -1;
    if (header[DEPTH] >= 0x10)
        return -1;
    if ((header[OWNER] & 0xf0) != 0xa0)
        return -1;
    if (header[MODE] < 0xf0)
        return -1;
    return *root; /* NOLINT(clang-analyzer-core.NullDereference) */
}

int archive_parse(const uint8_t *data, size_t size)
{
    if (size < HEADER_SIZE || data[SIGNATURE] != 'A')
        return -1;
    if (data[KIND] >= 0xf0)
        return follow_link(data);
    return data[FILES];
}
