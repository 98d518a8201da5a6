#include "tests/bench/trace_set.h"

#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void *allocate(size_t size)
{
    void *memory = calloc(1, size);

    if (!memory)
        err(EXIT_FAILURE, "cannot allocate %zu bytes", size);
    return memory;
}

char *join_text(const char *first, const char *second)
{
    size_t size = strlen(first) + strlen(second) + 1;
    char *text = allocate(size);

    snprintf(text, size, "%s%s", first, second);
    return text;
}

struct trace read_file(const char *folder, const char *name)
{
    char *path = join_text(folder, name);
    int file = open(path, O_RDONLY);
    struct stat status;

    if (file < 0 || fstat(file, &status) != 0)
        err(EXIT_FAILURE, "%s", path);
    struct trace whole = {malloc((size_t)status.st_size + 2), (size_t)status.st_size};
    if (!whole.bytes || read(file, whole.bytes, whole.size) != status.st_size)
        err(EXIT_FAILURE, "%s", path);
    whole.bytes[whole.size] = LIBXDC_END_MARK;
    whole.bytes[whole.size + 1] = 0;
    close(file);
    free(path);
    return whole;
}

struct trace_set trace_set_load_code(const char *folder)
{
    char *path = realpath(folder, NULL);

    if (!path)
        err(EXIT_FAILURE, "%s", folder);
    struct trace_set set = {
        .name = strrchr(path, '/') + 1, .folder = path, .pages = join_text(path, "/image")};
    struct trace addresses = read_file(set.pages, ".addr"), pages = read_file(set.pages, ".dump");
    set.page_addresses = (const void *)addresses.bytes;
    set.page_bytes = pages.bytes;
    set.page_count = addresses.size / sizeof *set.page_addresses;
    if (pages.size < set.page_count * PAGE_BYTES)
        errx(EXIT_FAILURE, "%s.dump has fewer pages than %s.addr lists", set.pages, set.pages);

    char *filter = (char *)read_file(path, "/filter").bytes, *rest;
    set.filter[0] = strtoull(filter, &rest, 16);
    set.filter[1] = strtoull(rest, NULL, 16);
    free(filter);
    return set;
}

struct trace_set trace_set_load(const char *folder)
{
    char *pattern = join_text(folder, "/*.pt");
    glob_t found;

    if (glob(pattern, 0, NULL, &found) != 0)
        errx(EXIT_FAILURE, "%s has no *.pt file; is it a trace set?", folder);
    struct trace_set set = trace_set_load_code(folder);
    set.paths = found.gl_pathv;
    set.trace_count = found.gl_pathc;
    set.traces = allocate(set.trace_count * sizeof *set.traces);
    for (size_t i = 0; i < set.trace_count; i++) {
        set.traces[i] = read_file(set.paths[i], "");
        set.bytes += set.traces[i].size;
    }
    free(pattern);
    return set;
}

size_t trace_set_adjacent_pages(const struct trace_set *set, size_t page)
{
    const uint64_t *addresses = set->page_addresses + page;
    size_t count = 0;

    while (addresses[0] % PAGE_BYTES == 0 && page + count < set->page_count &&
           addresses[count] == addresses[0] + count * PAGE_BYTES)
        count++;
    return count;
}

ptedge_image *trace_set_image(const struct trace_set *set)
{
    ptedge_image *image = ptedge_image_new();

    for (size_t page = 0, count; image && page < set->page_count; page += count ? count : 1) {
        count = trace_set_adjacent_pages(set, page);
        if (count &&
            ptedge_image_add_memory(image, set->page_bytes + page * PAGE_BYTES, count * PAGE_BYTES,
                                    set->page_addresses[page], NULL, 0) != PTEDGE_OK)
            errx(EXIT_FAILURE, "cannot load %s.dump", set->pages);
    }
    if (!image)
        errx(EXIT_FAILURE, "out of memory");
    return image;
}
