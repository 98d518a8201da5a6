/* Address filters, as the kernel reads them and finds their addresses. */
#include "tests/harness/hardware/model/model.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define FIRST_WITH_ADDRESSES 518

static struct filters {
    struct address_ranges ranges;
    ino_t files[PTEDGE_FILTERS]; /* 0 for a range of addresses */
} filters;

/* "0xSTART/0xSIZE", perhaps with "@PATH". */
static int parse_range(const char *text, struct address_range *range, ino_t *file)
{
    char *end;
    struct stat status;
    long kernel = model_setting("MODEL_KERNEL", FIRST_WITH_ADDRESSES);
    range->start = strtoull(text, &end, 0);
    if (!kernel || *end != '/' || !(range->size = strtoull(end + 1, &end, 0)))
        return EINVAL;
    if (*end != '@')
        return *end || kernel < FIRST_WITH_ADDRESSES ? EINVAL : 0;
    if (stat(end + 1, &status) != 0)
        return errno;
    *file = status.st_ino;
    return S_ISREG(status.st_mode) ? 0 : EINVAL;
}

int filtering_parse(const char *text)
{
    struct filters parsed = {0};
    char copy[1024], *rest = copy;
    snprintf(copy, sizeof copy, "%s", text);
    for (const char *action; (action = strtok_r(rest, " ,\n", &rest));) {
        const char *range = strtok_r(rest, " ,\n", &rest);
        size_t index = parsed.ranges.count++;
        if (strcmp(action, "filter") != 0 || !range)
            return EINVAL;
        if (index == (size_t)model_setting("MODEL_FILTERS", 0))
            return EOPNOTSUPP;
        int failure = parse_range(range, &parsed.ranges.items[index], &parsed.files[index]);
        if (failure)
            return failure;
    }
    filters = parsed;
    return 0;
}

/* The first mapping of the file that overlaps or merely touches the range counts, whether or not it
 * is executable. With none, the range traces nothing. */
static struct address_range find_mapped(pid_t tid, ino_t inode, struct address_range wanted)
{
    struct address_range found = {0};
    char line[4096], *rest;
    snprintf(line, sizeof line, "/proc/%d/maps", tid);
    FILE *maps = fopen(line, "re");
    while (maps && !found.start && fgets(line, sizeof line, maps)) {
        uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        uint64_t offset = strtoull(rest + strlen(" rwxp "), &rest, 16);
        if (strtoull(strchr(rest + 1, ' '), NULL, 10) != inode ||
            wanted.start > offset + (end - start) || wanted.start + wanted.size < offset)
            continue;
        uint64_t before = wanted.start < offset ? offset - wanted.start : 0;
        found.start = start + wanted.start + before - offset;
        found.size =
            end - found.start < wanted.size - before ? end - found.start : wanted.size - before;
    }
    if (maps)
        fclose(maps);
    return found;
}

struct address_ranges filtering_resolve(pid_t tid)
{
    struct address_ranges ranges = filters.ranges;
    for (size_t i = 0; i < ranges.count; i++)
        if (filters.files[i])
            ranges.items[i] = find_mapped(tid, filters.files[i], ranges.items[i]);
    return ranges;
}

void filtering_execute(struct address_ranges *ranges)
{
    for (size_t i = 0; i < ranges->count; i++)
        if (filters.files[i])
            ranges->items[i] = (struct address_range){0};
}
