/* One face for raw traces and for perf.data. */
#include "libdecode/coverage/parallel.h"
#include "libdecode/perf/perf.h"
#include "libdecode/recording/trace_file.h"
#include "libdecode/recording/vdso.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define PIECE_SIZE ((size_t)1 << 20)
#define CACHES 3

struct ptedge_recording {
    struct ptedge_recording_options options;
    struct recording_extras extras;
    struct ptedge_recording_info info;
    struct trace_file input;
    ptedge_image *image;

    uint32_t parts_given;
    struct ptedge_part part;
    struct mapped_bytes contents; /* of that part */

    struct perf_file *perf; /* NULL for a raw trace */
    struct perf_cursor cursor;
    ptedge_image *cursor_image; /* of the bytes just before the cursor */
    bool is_checked;
    struct vdso_copy own_vdso;
    struct utsname machine;
    const char *caches[CACHES];
    char cache_paths[CACHES][PATH_MAX];
};

static void say(void *context, const char *text)
{
    const ptedge_recording *recording = context;

    trace_file_say(&recording->input, PTEDGE_OK, "%s: %s", recording->input.path, text);
}

static void visit_record(void *context, uint64_t offset, uint64_t tsc,
                         const struct perf_record *record)
{
    const ptedge_recording *recording = context;
    const struct sideband_listener *listener = recording->extras.listener;

    if (listener)
        listener->record(listener->context, recording->input.path, offset, tsc, record);
}

static void visit_code(void *context, ptedge_image *image, struct ptedge_location *start,
                       const uint8_t *bytes, size_t size)
{
    const struct recording_extras *extras = &((const ptedge_recording *)context)->extras;

    if (extras->code)
        extras->code(extras->code_context, image, start, bytes, size);
}

static struct perf_paths list_caches(ptedge_recording *recording)
{
    const char *folders[CACHES][2] = {{getenv("PERF_BUILDID_DIR"), ""},
                                      {recording->options.sysroot, "/.debug"},
                                      {getenv("HOME"), "/.debug"}};
    size_t count = 0;

    for (size_t i = 0; i < CACHES; i++)
        if (folders[i][0] && snprintf(recording->cache_paths[i], PATH_MAX, "%s%s", folders[i][0],
                                      folders[i][1]) < PATH_MAX)
            recording->caches[count++] = recording->cache_paths[i];
    return (struct perf_paths){recording->caches, count};
}

static enum ptedge_status open_perf_data(ptedge_recording *recording)
{
    struct trace_file *input = &recording->input;

    if (recording->extras.range && recording->extras.range->is_partial)
        return trace_file_say(input, PTEDGE_ERROR_ARGUMENT,
                              "%s: a perf.data is read whole; leave out the range", input->path);
    uname(&recording->machine);
    recording->own_vdso = vdso_copy_own();
    struct perf_options options = {
        .image = recording->image,
        .sysroot = recording->options.sysroot,
        .stand_ins = {recording->options.binaries, recording->options.binary_count},
        .vdso = recording->extras.vdso,
        .vdso32 = recording->extras.vdso32,
        .caches = list_caches(recording),
        .own_vdso = recording->own_vdso.path,
        .own_release = recording->machine.release,
        .context = recording,
        .say = say,
        .visit = visit_record,
        .code = visit_code};
    enum ptedge_status status = trace_file_make_seekable(input);
    if (status == PTEDGE_OK)
        status = perf_open(input->descriptor, &options, &recording->perf);
    if (status == PTEDGE_OK)
        recording->info = (struct ptedge_recording_info){
            perf_info(recording->perf)->config, perf_info(recording->perf)->trace_size, true};
    return status;
}

static enum ptedge_status refuse_compressed(const struct trace_file *input)
{
    static const struct {
        const char *tool, *magic;
        size_t offset;
    } formats[] = {{"gzip", "\x1f\x8b\x08", 0},       {"zstd", "\x28\xb5\x2f\xfd", 0},
                   {"xz", "\xfd\x37\x7a\x58\x5a", 0}, {"bzip2", "1AY&SY", 4},
                   {"lz4", "\x04\x22\x4d\x18", 0},    {"zip", "PK\x03\x04", 0}};

    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        size_t size = strlen(formats[i].magic), offset = formats[i].offset;
        if (input->head_size >= offset + size &&
            memcmp(input->head + offset, formats[i].magic, size) == 0)
            return trace_file_say(input, PTEDGE_ERROR_FORMAT,
                                  "%s: it is compressed with %s; unpack it first", input->path,
                                  formats[i].tool);
    }
    return PTEDGE_OK;
}

enum ptedge_status recording_open(const char *path, ptedge_image *image,
                                  const struct ptedge_recording_options *options,
                                  const struct recording_extras *extras, ptedge_recording **out)
{
    *out = NULL;
    if (!path || !image)
        return PTEDGE_ERROR_ARGUMENT;
    ptedge_recording *recording = calloc(1, sizeof *recording + strlen(path) + 1);
    if (!recording)
        return PTEDGE_ERROR_MEMORY;
    if (options)
        recording->options = *options;
    recording->extras = *extras;
    recording->image = image;
    recording->own_vdso.descriptor = -1;

    struct trace_file *input = &recording->input;
    enum ptedge_status status =
        trace_file_open(input, memcpy(recording + 1, path, strlen(path) + 1), &recording->options);
    recording->info.size = input->size;
    if (status == PTEDGE_OK && perf_has_magic(input->head, input->head_size))
        status = open_perf_data(recording);
    else if (status == PTEDGE_OK && !(extras->range && extras->range->is_partial))
        status = refuse_compressed(input);
    if (status == PTEDGE_OK)
        *out = recording;
    else
        ptedge_recording_close(recording);
    return status;
}

enum ptedge_status ptedge_recording_open(const char *path, ptedge_image *image,
                                         const struct ptedge_recording_options *options,
                                         ptedge_recording **recording)
{
    return recording_open(path, image, options, &(struct recording_extras){0}, recording);
}

void ptedge_recording_close(ptedge_recording *recording)
{
    if (!recording)
        return;
    mapped_bytes_unmap(&recording->contents);
    perf_close(recording->perf);
    if (recording->own_vdso.descriptor >= 0)
        close(recording->own_vdso.descriptor);
    trace_file_close(&recording->input);
    free(recording);
}

const struct ptedge_recording_info *ptedge_recording_info(const ptedge_recording *recording)
{
    return &recording->info;
}

/* What matters only to a caller who follows the code. */
static enum ptedge_status check_flow(ptedge_recording *recording)
{
    const struct perf_info *info = perf_info(recording->perf);
    struct ptedge_code code;

    if (!info->traces_branches) {
        say(recording, "it was recorded without branch tracing, so it holds no flow; leave "
                       "branch=0 out of the intel_pt event");
        return PTEDGE_ERROR_FORMAT;
    }
    if (!recording->is_checked && info->traces_kernel &&
        !ptedge_image_next_code(recording->image, NULL, 0, &code))
        say(recording, "it traces the kernel too, whose code is skipped; give a copy of "
                       "/proc/kcore with --elf, or record with intel_pt//u");
    if (!recording->is_checked && info->lacks_filters && info->config.errata & PTEDGE_SKL014 &&
        !recording->extras.has_filters)
        say(recording, "its address filters name a file that it does not map, or lie at over four "
                       "addresses. Its CPU may not say where a direct branch leaves them (SKL014), "
                       "so some code outside them may be included; give each range with --filter");
    recording->is_checked = true;
    return PTEDGE_OK;
}

struct raw_feed {
    const struct ptedge_recording_options *options;
    ptedge_coverage *coverage;
    uint64_t done;
};

static enum ptedge_status feed_piece(void *context, const void *bytes, size_t size)
{
    struct raw_feed *feed = context;

    if (feed->options->progress)
        feed->options->progress(feed->options->context, feed->done += size);
    return ptedge_coverage_feed(feed->coverage, 0, bytes, size);
}

static enum ptedge_status decode_raw(ptedge_recording *recording, ptedge_coverage *coverage)
{
    struct trace_file *input = &recording->input;
    struct raw_feed feed = {&recording->options, coverage, 0};
    struct parallel_job job = {.descriptor = input->descriptor,
                               .size = input->size,
                               .threads = recording->extras.threads,
                               .lead_in = PARALLEL_LEAD_IN,
                               .progress = recording->options.progress,
                               .progress_context = recording->options.context};

    ptedge_coverage_set_image(coverage, recording->image);
    if (job.threads < 2 || !input->is_seekable)
        return trace_file_read(input, feed_piece, &feed);
    enum ptedge_status status = parallel_decode(coverage, &job);
    if (status == PTEDGE_ERROR_FILE)
        say(recording, "cannot read all of it; is the file still being written?");
    return status;
}

enum ptedge_status ptedge_recording_decode(ptedge_recording *recording, ptedge_coverage *coverage)
{
    enum ptedge_status status =
        recording->perf ? check_flow(recording) : decode_raw(recording, coverage);

    if (status == PTEDGE_OK && recording->perf)
        status = perf_decode(recording->perf, coverage, recording->options.progress,
                             recording->options.context);
    enum ptedge_status ended = ptedge_coverage_end(coverage);
    ptedge_coverage_set_image(coverage, recording->image);
    return status == PTEDGE_OK ? ended : status;
}

static size_t piece_size(uint64_t left)
{
    return left < PIECE_SIZE ? left : PIECE_SIZE;
}

/* A perf.data holds a part in pieces, and the iterators need it whole. */
static enum ptedge_status join(ptedge_recording *recording, const struct perf_part *part)
{
    uint8_t *piece = malloc(piece_size(part->size));
    struct trace_file copy;

    if (!piece)
        return PTEDGE_ERROR_MEMORY;
    enum ptedge_status status = trace_file_open_copy(&copy, &recording->input);
    while (status == PTEDGE_OK && copy.size < part->size) {
        size_t size = piece_size(part->size - copy.size);
        if ((status = perf_read(recording->perf, part, copy.size, piece, size)) == PTEDGE_OK)
            status = trace_file_append(&copy, piece, size);
    }
    if (status == PTEDGE_OK)
        status = trace_file_map(&copy, NULL, &recording->contents);
    trace_file_close(&copy);
    free(piece);
    return status;
}

static enum ptedge_status next_of_perf_data(ptedge_recording *recording)
{
    const struct perf_info *info = perf_info(recording->perf);

    if (recording->cursor.part && recording->cursor.part->loses_rest)
        say(recording, "the end of a stream was lost, as its buffer was full");
    recording->cursor.part = NULL;
    if (recording->parts_given == info->part_count)
        return PTEDGE_END;
    const struct perf_part *part = &info->parts[recording->parts_given++];
    recording->cursor = (struct perf_cursor){.file = recording->perf, .part = part};
    recording->part = (struct ptedge_part){.cpu = part->cpu,
                                           .tid = part->cpu == PERF_NONE ? part->tid : PTEDGE_NO_ID,
                                           .starts_at_packet = !part->after_gap,
                                           .after_gap = part->after_gap};
    return join(recording, part);
}

static enum ptedge_status next_of_raw(ptedge_recording *recording)
{
    if (recording->parts_given)
        return PTEDGE_END;
    recording->parts_given = 1;
    recording->part = (struct ptedge_part){.cpu = PTEDGE_NO_ID, .tid = PTEDGE_NO_ID};
    return trace_file_map(&recording->input, recording->extras.range, &recording->contents);
}

enum ptedge_status ptedge_recording_next(ptedge_recording *recording,
                                         const struct ptedge_part **part)
{
    mapped_bytes_unmap(&recording->contents);
    enum ptedge_status status =
        recording->perf ? next_of_perf_data(recording) : next_of_raw(recording);
    recording->part.bytes = recording->contents.bytes;
    recording->part.size = recording->contents.size;
    *part = status == PTEDGE_OK ? &recording->part : NULL;
    return status;
}

void recording_release(ptedge_recording *recording, uint64_t offset)
{
    mapped_bytes_release(&recording->contents, offset);
}

enum ptedge_status ptedge_recording_image(ptedge_recording *recording, uint64_t offset,
                                          ptedge_image **image)
{
    const struct mapped_bytes *contents = &recording->contents;
    struct perf_cursor *cursor = &recording->cursor;

    recording_release(recording, offset);
    *image = recording->image;
    if (!recording->perf)
        return PTEDGE_OK;
    enum ptedge_status status = contents->size ? check_flow(recording) : PTEDGE_ERROR_ARGUMENT;
    while (status == PTEDGE_OK && cursor->offset <= offset && cursor->offset < contents->size) {
        ptedge_image *next = perf_advance(cursor, contents->bytes + cursor->offset,
                                          piece_size(contents->size - cursor->offset));
        if (!next)
            return PTEDGE_ERROR_MEMORY;
        recording->cursor_image = next;
    }
    if (recording->cursor_image)
        *image = recording->cursor_image;
    return status;
}
