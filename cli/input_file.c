#include "cli/input_file.h"

#include "cli/memory.h"
#include "cli/numbers.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define RELEASE_STEP ((size_t)16 << 20)

int input_file_open(const char *path)
{
    int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

    if (descriptor < 0) {
        warn("cannot read %s", path);
        return -1;
    }
    /* With --kcore, perf makes a folder. */
    int inner = openat(descriptor, "data", O_RDONLY | O_CLOEXEC);
    if (inner < 0 && errno == ENOTDIR)
        return descriptor;
    if (inner < 0 && errno == ENOENT)
        warnx("%s is a folder; name the files in it", path);
    else if (inner < 0)
        warn("cannot read %s/data", path);
    close(descriptor);
    return inner;
}

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");

    return folder && *folder ? folder : "/tmp";
}

int input_temporary(void)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/ptedge-XXXXXX", temporary_folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        warn("cannot make a file in %s; set TMPDIR to another folder", temporary_folder());
    else
        unlink(path);
    return descriptor;
}

bool input_append(int temporary, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(temporary, (const uint8_t *)bytes + done, size - done);
        if (written < 0) {
            warn("cannot keep a copy of the trace in %s; set TMPDIR to another folder",
                 temporary_folder());
            return false;
        }
        done += (size_t)written;
    }
    return true;
}

int input_spool(int descriptor, const char *name, const void *head, size_t head_size)
{
    uint8_t piece[1 << 16];
    ssize_t size = 0;
    int copy = input_temporary();
    bool written = copy >= 0 && input_append(copy, head, head_size);

    while (written && (size = read(descriptor, piece, sizeof piece)) > 0)
        written = input_append(copy, piece, (size_t)size);
    if (size < 0)
        warn("cannot read %s", name);
    if (written && size == 0)
        return copy;
    if (copy >= 0)
        close(copy);
    return -1;
}

bool input_map(struct input_bytes *input, int descriptor, const char *name, uint64_t offset,
               uint64_t size)
{
    size_t lead = offset % (uint64_t)sysconf(_SC_PAGESIZE);

    *input = (struct input_bytes){0};
    if (!size)
        return true;
    void *mapping =
        mmap(NULL, lead + size, PROT_READ, MAP_PRIVATE, descriptor, (off_t)(offset - lead));
    if (mapping == MAP_FAILED) {
        warn("cannot read %s", name);
        return false;
    }
    *input = (struct input_bytes){(uint8_t *)mapping + lead, size, mapping, lead + size, 0};
    return true;
}

void input_release(struct input_bytes *input, uint64_t offset)
{
    for (; input->released + RELEASE_STEP <= offset && offset <= input->size;
         input->released += RELEASE_STEP)
        madvise(input->mapping + input->released, RELEASE_STEP, MADV_DONTNEED);
}

void input_unmap(struct input_bytes *input)
{
    if (input->mapping)
        munmap(input->mapping, input->mapping_size);
    *input = (struct input_bytes){0};
}

/* Cuts ":FROM[-TO]" off a path, unless it is part of the file's name. */
static bool cut_range(char *path, uint64_t *from, uint64_t *to)
{
    char *colon = strrchr(path, ':'), text[64], *rest = text;
    uint64_t first, end = UINT64_MAX;

    if (!colon || access(path, F_OK) == 0 || strlen(colon) >= sizeof text)
        return false;
    snprintf(text, sizeof text, "%s", colon + 1);
    if (!parse_number(strsep(&rest, "-"), &first) || (rest && !parse_number(rest, &end)))
        return false;
    *colon = '\0';
    *from = first;
    *to = end;
    return true;
}

bool input_range_open(struct input_range *range, const char *argument)
{
    uint64_t from = 0, to = UINT64_MAX;
    struct stat status;

    *range = (struct input_range){.path = strdup(argument), .descriptor = -1};
    if (!range->path)
        out_of_memory();
    range->has_range = cut_range(range->path, &from, &to);
    range->descriptor = input_file_open(range->path);
    if (range->descriptor >= 0 && fstat(range->descriptor, &status) == 0 &&
        !S_ISREG(status.st_mode)) {
        int pipe_end = range->descriptor;
        range->descriptor = input_spool(pipe_end, range->path, NULL, 0);
        close(pipe_end);
    }
    if (range->descriptor < 0 || fstat(range->descriptor, &status) != 0)
        return false;

    uint64_t size = (uint64_t)status.st_size;
    if (to == UINT64_MAX)
        to = size;
    if (range->has_range && (from >= to || to > size)) {
        warnx("%s: the range is empty or outside the file, which has %#" PRIx64 " bytes", argument,
              size);
        return false;
    }
    return input_map(&range->contents, range->descriptor, range->path, from, to - from);
}

void input_range_close(struct input_range *range)
{
    input_unmap(&range->contents);
    if (range->descriptor >= 0)
        close(range->descriptor);
    free(range->path);
}
