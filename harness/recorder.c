#include "harness/recorder.h"

#include "base/array.h"
#include "harness/hardware/elision.h"
#include "libdecode/tools.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct recorded_stream {
    pid_t tid;
    bool is_open;
    struct elision start_up; /* what the run's packets need of those before it */
};

/* Something that happened to a process's code. */
struct code_change {
    enum {
        CHANGE_FORK,
        CHANGE_EXEC,
        CHANGE_MAPPING,
        CHANGE_CODE
    } kind;
    pid_t pid, parent;
    struct ptedge_location start; /* of a mapping, with the offset in its file */
    uint64_t size;
    const void *data;    /* a mapping's path, or the code */
    ptedge_image *image; /* with the mapping */
    bool traced;
};

struct recorder {
    struct recording_writer *writer;
    struct target_info target;
    struct recorder_result result;
    char path[2 * PATH_MAX];
    bool in_run, out_of_memory;
    ARRAY(struct code_change) early; /* from before there is a writer; they own their pointers */
    ARRAY(struct recorded_stream) streams;
};

static void write_change(struct recorder *recorder, const struct code_change *change)
{
    struct recording_writer *writer = recorder->writer;
    uint32_t pid = (uint32_t)change->pid;

    if (change->kind == CHANGE_FORK) {
        recording_write_fork(writer, (uint32_t)change->parent, pid);
    } else if (change->kind == CHANGE_EXEC) {
        recording_write_exec(writer, pid);
    } else if (change->kind == CHANGE_CODE) {
        recording_write_code(writer, pid, change->start, change->data, change->size);
    } else if (change->traced || recorder->target.from_cpu) {
        /* A software source leaves the other modules out of the trace, so nobody needs them. */
        recording_write_mapping(writer, pid, change->start.address, change->size,
                                change->start.offset, change->data);
        recording_write_build_id(writer, change->data, change->start.module);
        if (strcmp(change->data, "[vdso]") == 0)
            recorder->result.warning =
                recording_write_vdso(writer, change->image, change->start.address, change->size);
    }
}

static void take_change(struct recorder *recorder, struct code_change change, size_t data_size)
{
    if (recorder->writer) {
        write_change(recorder, &change);
        return;
    }
    void *data = malloc(data_size + 1);
    ptedge_image *image = ptedge_image_copy(change.image);
    if (data && (image || !change.image) && ARRAY_RESERVE(recorder->early, 1)) {
        change.data = data_size ? memcpy(data, change.data, data_size) : data;
        change.image = image;
        recorder->early.items[recorder->early.count++] = change;
    } else {
        free(data);
        ptedge_image_free(image);
        recorder->out_of_memory = true;
    }
}

static void take_fork(void *recorder, pid_t parent, pid_t child)
{
    take_change(recorder, (struct code_change){CHANGE_FORK, child, .parent = parent}, 0);
}

static void take_exec(void *recorder, pid_t pid)
{
    take_change(recorder, (struct code_change){CHANGE_EXEC, .pid = pid}, 0);
}

/* The module is that of the file as it is now, whatever is at its path later. */
static void take_mapping(void *recorder, const struct target_mapping *mapping)
{
    struct code_change change = {.kind = CHANGE_MAPPING,
                                 .pid = mapping->pid,
                                 .start = image_locate(mapping->image, mapping->address),
                                 .size = mapping->size,
                                 .data = mapping->path,
                                 .image = mapping->image,
                                 .traced = mapping->traced};

    change.start.offset = mapping->offset;
    take_change(recorder, change, strlen(mapping->path) + 1);
}

static void take_code(void *recorder, struct target_code *code)
{
    static const struct ptedge_module no_module = {.path = ""};
    struct code_change change = {.kind = CHANGE_CODE,
                                 .pid = code->pid,
                                 .start = code->start,
                                 .size = code->size,
                                 .data = code->bytes};

    /* A patch of a file that is no ELF has no module, and its edges go by address. */
    if (!change.start.module)
        change.start.module = &no_module;
    take_change(recorder, change, code->size);
}

static bool write_trace(struct recorder *recorder, const struct target_stream *stream,
                        const void *bytes, size_t size)
{
    recorder->result.trace_size += size;
    return recording_write_trace(recorder->writer, stream->number, (uint32_t)stream->pid, bytes,
                                 size);
}

/* Makes up for the start-up that is left out, as perf decodes nothing before a PSB. */
static void write_header(struct recorder *recorder, const struct target_stream *stream)
{
    const struct ptedge_packet packets[] = {
        {.type = PTEDGE_PACKET_PSB},
        {.type = PTEDGE_PACKET_MODE_EXEC,
         .exec = {.cs_l = recorder->target.bits == 64, .cs_d = recorder->target.bits == 32}},
        {.type = PTEDGE_PACKET_PSBEND},
    };
    uint8_t bytes[ELISION_STAND_IN_SIZE];

    for (size_t i = 0; i < sizeof packets / sizeof *packets; i++)
        write_trace(recorder, stream, bytes, ptedge_packet_encode(&packets[i], bytes));
    write_trace(recorder, stream, bytes,
                elision_finish(&recorder->streams.items[stream->number].start_up, bytes));
}

static bool take_trace(void *context, const struct target_stream *source, const void *bytes,
                       size_t size)
{
    struct recorder *recorder = context;

    if (recorder->out_of_memory || !ARRAY_COVER(recorder->streams, source->number + 1))
        return false;
    struct recorded_stream *stream = &recorder->streams.items[source->number];
    if (!recorder->in_run) {
        elision_add(&stream->start_up, bytes, size);
        return true;
    }
    bool is_new = !stream->is_open || stream->tid != source->tid;
    /* perf decodes a stream with the mappings of its thread. */
    if (is_new)
        recording_write_thread(recorder->writer, source->number, (uint32_t)source->pid,
                               (uint32_t)(recorder->target.from_cpu ? source->pid : source->tid),
                               recorder->target.path);
    stream->is_open = true;
    stream->tid = source->tid;
    if (is_new && packet_find_psb(bytes, size < PSB_SIZE ? size : PSB_SIZE) != 0)
        write_header(recorder, source);
    return write_trace(recorder, source, bytes, size);
}

static void take_gap(void *context, const struct target_stream *source)
{
    struct recorder *recorder = context;

    if (source->number >= recorder->streams.count)
        return;
    struct recorded_stream *stream = &recorder->streams.items[source->number];
    stream->start_up = (struct elision){0};
    if (stream->is_open)
        recording_write_gap(recorder->writer, source->number);
}

static void end_streams(void *context)
{
    ((struct recorder *)context)->streams.count = 0;
}

static void begin_run(void *context)
{
    ((struct recorder *)context)->in_run = true;
}

struct recorder *recorder_new(void)
{
    return calloc(1, sizeof(struct recorder));
}

struct target_sink recorder_sink(struct recorder *recorder)
{
    return (struct target_sink){.context = recorder,
                                .begin = begin_run,
                                .trace = take_trace,
                                .gap = take_gap,
                                .end = end_streams,
                                .mapping = take_mapping,
                                .code = take_code,
                                .fork = take_fork,
                                .exec = take_exec};
}

bool recorder_start(struct recorder *recorder, const struct target_info *target, FILE *out,
                    const char *path)
{
    char folder[PATH_MAX];
    bool is_relative = *path != '/' && getcwd(folder, sizeof folder);

    snprintf(recorder->path, sizeof recorder->path, "%s%s%s", is_relative ? folder : "",
             is_relative ? "/" : "", path);
    recorder->target = *target;
    recorder->writer = recording_writer_new(out, recorder->path, &target->config, target->from_cpu);
    for (uint32_t i = 0; recorder->writer && i < recorder->early.count; i++)
        write_change(recorder, &recorder->early.items[i]);
    return recorder->writer != NULL;
}

bool recorder_finish(struct recorder *recorder, struct recorder_result *result)
{
    struct recording_writer *writer = recorder->writer;

    *result = recorder->result;
    recorder->in_run = false;
    end_streams(recorder);
    recorder->writer = NULL;
    if (writer && !recording_writer_close(writer))
        return false;
    errno = ENOMEM;
    return writer && !recorder->out_of_memory;
}

void recorder_free(struct recorder *recorder)
{
    for (uint32_t i = 0; i < recorder->early.count; i++) {
        free((void *)recorder->early.items[i].data);
        ptedge_image_free(recorder->early.items[i].image);
    }
    free(recorder->early.items);
    free(recorder->streams.items);
    free(recorder);
}
