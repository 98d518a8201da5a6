#include "harness/recorder.h"

#include "base/array.h"
#include "harness/hardware/elision.h"
#include "libdecode/tools.h"

#include <errno.h>
#include <string.h>

struct recorded_stream {
    pid_t tid;
    bool is_open;
    struct elision start_up; /* what the run's packets need of those before it */
};

struct recorded_mapping {
    struct target_mapping mapping;
    const struct ptedge_module *module; /* of the file as it was when mapped */
};

struct recorded_process {
    pid_t pid;
    ARRAY(uint32_t) mappings; /* its mappings, by their index */
    uint32_t written;
};

struct recorder {
    struct recording_writer *writer;
    struct target_info target;
    struct recorder_result result;
    bool in_run, out_of_memory;
    ARRAY(struct recorded_mapping) mappings;
    ARRAY(struct recorded_process) processes;
    ARRAY(struct recorded_stream) streams;
};

static void write_mapping(struct recorder *recorder, const struct target_stream *source,
                          const struct recorded_mapping *recorded)
{
    const struct target_mapping *mapping = &recorded->mapping;

    /* A software source leaves the other modules out of the trace, so nobody needs their files. */
    if (!mapping->traced && !recorder->target.from_cpu)
        return;
    recording_write_mapping(recorder->writer, (uint32_t)source->pid, mapping->address,
                            mapping->size, mapping->offset, mapping->path);
    recording_write_build_id(recorder->writer, mapping->path, recorded->module);
    if (strcmp(mapping->path, "[vdso]") == 0)
        recorder->result.warning =
            recording_write_vdso(recorder->writer, source->image, mapping->address, mapping->size);
}

/* NULL if it is not known. The newest comes first, as pids are used again. */
static struct recorded_process *find_process(const struct recorder *recorder, pid_t pid)
{
    for (uint32_t i = recorder->processes.count; i--;)
        if (recorder->processes.items[i].pid == pid)
            return &recorder->processes.items[i];
    return NULL;
}

static void take_fork(void *context, pid_t parent, pid_t child)
{
    struct recorder *recorder = context;
    const struct recorded_process *origin = find_process(recorder, parent);
    struct recorded_process process = {.pid = child};

    for (uint32_t i = 0; origin && i < origin->mappings.count; i++)
        recorder->out_of_memory |= !ARRAY_PUSH(process.mappings, origin->mappings.items[i]);
    if (!ARRAY_PUSH(recorder->processes, process)) {
        ARRAY_FREE(process.mappings);
        recorder->out_of_memory = true;
    }
}

/* Only a process that runs traced code gets into the file. */
static void describe_process(struct recorder *recorder, const struct target_stream *source)
{
    struct recorded_process *process = find_process(recorder, source->pid);

    for (; process && process->written < process->mappings.count; process->written++)
        write_mapping(recorder, source,
                      &recorder->mappings.items[process->mappings.items[process->written]]);
}

static bool write_trace(struct recorder *recorder, unsigned stream, const void *bytes, size_t size)
{
    recorder->result.trace_size += size;
    return recording_write_trace(recorder->writer, stream, bytes, size);
}

/* Makes up for the start-up that is left out, as perf decodes nothing before a PSB. */
static void write_header(struct recorder *recorder, unsigned stream)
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
                elision_finish(&recorder->streams.items[stream].start_up, bytes));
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
    if (is_new)
        recording_write_thread(recorder->writer, source->number, (uint32_t)source->pid,
                               (uint32_t)source->tid, recorder->target.path);
    stream->is_open = true;
    stream->tid = source->tid;
    describe_process(recorder, source);
    if (is_new && packet_find_psb(bytes, size < PSB_SIZE ? size : PSB_SIZE) != 0)
        write_header(recorder, source->number);
    return write_trace(recorder, source->number, bytes, size);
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

static void take_mapping(void *context, const struct target_mapping *mapping)
{
    struct recorder *recorder = context;
    struct recorded_mapping copy = {*mapping,
                                    image_locate(mapping->image, mapping->address).module};

    if (!find_process(recorder, mapping->pid))
        take_fork(recorder, 0, mapping->pid);
    struct recorded_process *process = find_process(recorder, mapping->pid);
    if (process && ARRAY_RESERVE(process->mappings, 1) && ARRAY_RESERVE(recorder->mappings, 1) &&
        (copy.mapping.path = strdup(mapping->path))) {
        process->mappings.items[process->mappings.count++] = recorder->mappings.count;
        recorder->mappings.items[recorder->mappings.count++] = copy;
    } else {
        recorder->out_of_memory = true;
    }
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
                                .fork = take_fork};
}

bool recorder_start(struct recorder *recorder, const struct target_info *target, FILE *out)
{
    recorder->target = *target;
    recorder->writer = recording_writer_new(out, &target->config, target->from_cpu);
    return recorder->writer != NULL;
}

bool recorder_finish(struct recorder *recorder, struct recorder_result *result)
{
    *result = recorder->result;
    recorder->in_run = false;
    end_streams(recorder);
    if (recorder->writer && !recording_writer_close(recorder->writer))
        return false;
    errno = ENOMEM;
    return recorder->writer && !recorder->out_of_memory;
}

void recorder_free(struct recorder *recorder)
{
    for (uint32_t i = 0; i < recorder->mappings.count; i++)
        free((char *)recorder->mappings.items[i].mapping.path);
    for (uint32_t i = 0; i < recorder->processes.count; i++)
        free(recorder->processes.items[i].mappings.items);
    free(recorder->mappings.items);
    free(recorder->processes.items);
    free(recorder->streams.items);
    free(recorder);
}
