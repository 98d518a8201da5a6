#include "cli/trace_input.h"

#include "cli/progress.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static bool decode_raw(struct trace_input *input, int descriptor, const char *name)
{
    static uint8_t piece[MIB];
    struct stat status;
    uint64_t done = 0;
    ssize_t size;

    struct progress progress =
        progress_start("MiB", fstat(descriptor, &status) == 0 ? (uint64_t)status.st_size / MIB : 0);
    while ((size = read(descriptor, piece, sizeof piece)) > 0) {
        if (ptedge_coverage_feed(input->decoder, 0, piece, (size_t)size) != PTEDGE_OK)
            errx(1, "out of memory");
        progress_update(&progress, (done += (size_t)size) / MIB);
    }
    progress_erase(&progress);
    if (size < 0)
        warn("cannot read %s", name);
    return size == 0 && ptedge_coverage_end(input->decoder) == PTEDGE_OK;
}

ptedge_coverage *trace_input_decode(struct trace_input *input, const char *path)
{
    const struct image_options *options = input->options;
    int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY);

    if (descriptor < 0) {
        warn("cannot read %s", path);
        return NULL;
    }
    if (!input->decoder) {
        input->decoder = ptedge_coverage_new(options->image, &options->config, options->cache_size);
        if (!input->decoder)
            errx(1, "out of memory");
        if (input->slot)
            ptedge_coverage_set_slots(input->decoder, input->slot, input->slot_context);
    }
    ptedge_coverage_reset(input->decoder);
    bool decoded = decode_raw(input, descriptor, path);
    close(descriptor);
    return decoded ? input->decoder : NULL;
}

void trace_input_free(struct trace_input *input)
{
    ptedge_coverage_free(input->decoder);
}
