#include "cli/trace_parts.h"

#include "cli/input_file.h"
#include "cli/memory.h"
#include "cli/perf_input.h"

#include <err.h>
#include <inttypes.h>
#include <unistd.h>

#define PIECE_SIZE ((size_t)1 << 20)

struct trace_parts {
    const struct decode_options *options;
    struct input_range input;
    uint32_t given;
    bool failed;

    struct perf_input perf;    /* its file is NULL for a raw trace */
    struct input_bytes joined; /* the current part, which perf.data holds in pieces */
    struct perf_cursor cursor;
    ptedge_image *image; /* of the bytes just before the cursor */
};

static bool open_perf(struct trace_parts *parts)
{
    const struct input_range *input = &parts->input;

    parts->perf = (struct perf_input){
        .name = input->path, .image = &parts->options->image, .decode = parts->options};
    if (input->has_range) {
        warnx("%s: a perf.data is read whole; leave out the range", input->path);
        return false;
    }
    return perf_input_open(&parts->perf, input->descriptor) &&
           (!parts->options->follows_code || perf_input_check_branches(&parts->perf));
}

static bool holds_perf_data(const struct input_range *input)
{
    char magic[PERF_MAGIC_SIZE];

    return pread(input->descriptor, magic, sizeof magic, 0) == sizeof magic &&
           perf_has_magic(magic, sizeof magic);
}

struct trace_parts *trace_parts_open(const struct decode_options *options)
{
    struct trace_parts *parts = calloc(1, sizeof *parts);

    if (!parts)
        out_of_memory();
    parts->options = options;
    if (input_range_open(&parts->input, options->trace) &&
        (!holds_perf_data(&parts->input) || open_perf(parts)))
        return parts;
    trace_parts_close(parts);
    return NULL;
}

static size_t piece_size(uint64_t left)
{
    return left < PIECE_SIZE ? left : PIECE_SIZE;
}

static bool join(struct trace_parts *parts, const struct perf_part *part)
{
    static uint8_t piece[PIECE_SIZE];
    int copy = input_temporary();
    bool fine = copy >= 0;

    for (uint64_t done = 0; fine && done < part->size; done += PIECE_SIZE) {
        size_t size = piece_size(part->size - done);
        fine = perf_read(parts->perf.file, part, done, piece, size) == PTEDGE_OK &&
               input_append(copy, piece, size);
    }
    fine = fine && input_map(&parts->joined, copy, parts->input.path, 0, part->size);
    if (copy >= 0)
        close(copy);
    return fine;
}

static bool next_of_perf(struct trace_parts *parts, struct trace_part *out)
{
    const struct perf_info *info = perf_info(parts->perf.file);

    input_unmap(&parts->joined);
    if (parts->given && info->parts[parts->given - 1].loses_rest)
        warnx("%s: the end of a stream was lost, as its buffer was full", parts->input.path);
    if (parts->given == info->part_count)
        return false;
    const struct perf_part *part = &info->parts[parts->given++];
    if (!join(parts, part)) {
        parts->failed = true;
        return false;
    }
    if (!parts->options->quiet)
        printf("[%s %" PRIu32 "%s]\n", part->cpu == PERF_NONE ? "thread" : "cpu",
               part->cpu == PERF_NONE ? part->tid : part->cpu,
               part->after_gap ? ", after a gap" : "");
    parts->cursor = (struct perf_cursor){.file = parts->perf.file, .part = part};
    *out = (struct trace_part){parts->joined.bytes, part->size, parts->perf.config,
                               !part->after_gap, true};
    return true;
}

bool trace_parts_next(struct trace_parts *parts, struct trace_part *part)
{
    if (parts->perf.file)
        return next_of_perf(parts, part);
    *part = (struct trace_part){parts->input.contents.bytes, parts->input.contents.size,
                                parts->options->image.config, false, false};
    return parts->given++ == 0;
}

ptedge_image *trace_parts_image(struct trace_parts *parts, uint64_t offset)
{
    struct perf_cursor *cursor = &parts->cursor;

    input_release(parts->perf.file ? &parts->joined : &parts->input.contents, offset);
    if (!parts->perf.file || !parts->options->follows_code)
        return parts->options->image.image;
    while (cursor->offset <= offset && cursor->offset < parts->joined.size) {
        parts->image = perf_advance(cursor, parts->joined.bytes + cursor->offset,
                                    piece_size(parts->joined.size - cursor->offset));
        if (!parts->image)
            out_of_memory();
    }
    return parts->image;
}

bool trace_parts_close(struct trace_parts *parts)
{
    if (!parts)
        return true;
    bool fine = !parts->failed;
    input_unmap(&parts->joined);
    perf_input_close(&parts->perf);
    input_range_close(&parts->input);
    free(parts);
    return fine;
}
