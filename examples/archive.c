/* A parser for the header of a made-up archive format, with a planted bug: it writes one byte
 * past a heap block, which never crashes by itself.
 *
 * To reach the bug, six bytes must each pass a test. Each test is a branch of its own, so coverage
 * leads there a byte at a time, while six random bytes pass once in 16 million tries. But a
 * checksum follows the header, and turns away every change that does not mend it too. */
#include "archive.h"

#include <stdlib.h>
#include <string.h>

enum field {
    SIGNATURE,
    FILES,
    KIND,
    VOLUME,
    DRIVE,
    DEPTH,
    OWNER,
    MODE,
    CHECKSUM,
    HEADER_SIZE = CHECKSUM + sizeof(uint32_t)
};

static int is_intact(const uint8_t *header)
{
    uint32_t stored, computed = 0;

    for (size_t i = 0; i < CHECKSUM; i++)
        computed = computed * 65599 + header[i];
    memcpy(&stored, header + CHECKSUM, sizeof stored);
    return stored == computed;
}

static int count_folders(size_t depth)
{
    char *path = malloc(depth + 1);

    if (!path)
        return -1;
    memset(path, '/', depth + 1);
    path[depth + 1] = '\0'; /* NOLINT(clang-analyzer-*): the bug */
    int count = (int)strlen(path);
    free(path);
    return count;
}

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
    return count_folders(header[DEPTH]);
}

int archive_parse(const uint8_t *data, size_t size)
{
    if (size < HEADER_SIZE || data[SIGNATURE] != 'A' || !is_intact(data))
        return -1;
    if (data[KIND] >= 0xf0)
        return follow_link(data);
    return data[FILES];
}
