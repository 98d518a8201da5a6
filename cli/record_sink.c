#include "cli/record_sink.h"

#include "cli/record_vdso.h"
#include "libdecode/packet/parse.h"

#include <cpuid.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define SMALLEST_CHUNK ((uint32_t)32 << 10)
#define LARGEST_CHUNK ((uint32_t)16 << 20)
#define COMM_SIZE 16

static struct perf_record record_of(uint32_t type, pid_t pid, pid_t tid)
{
    return (struct perf_record){.header = {.type = type, .misc = PERF_RECORD_MISC_USER},
                                .body.thread = {(uint32_t)pid, (uint32_t)tid},
                                .sample = {.pid = (uint32_t)pid, .tid = (uint32_t)tid}};
}

/* The emulator leaves the other modules out of the trace, so nobody needs their files. */
static bool is_in_trace(const struct recording *recording, const struct target_mapping *mapping)
{
    return mapping->traced || recording->target.source == TARGET_SOURCE_HARDWARE;
}

static void write_mapping(struct recording *recording, pid_t pid,
                          const struct target_mapping *mapping)
{
    struct perf_record record = record_of(PERF_RECORD_MMAP2, pid, pid);

    record.body.mmap.address = mapping->address;
    record.body.mmap.size = mapping->size;
    record.body.mmap.offset = mapping->offset;
    record.body.mmap.protection = PROT_READ | PROT_EXEC;
    record.body.mmap.flags = MAP_PRIVATE;
    record.name = *mapping->path ? mapping->path : "//anon";
    if (is_in_trace(recording, mapping))
        perf_write_record(&recording->writer, record);
}

/* A target has one image for all of its processes, so each of them gets every mapping. */
static void describe_process(struct recording *recording, pid_t pid)
{
    uint32_t number = recording->processes.count;

    while (number && recording->processes.items[number - 1].pid != pid)
        number--;
    if (!number) {
        if (!ARRAY_RESERVE(recording->processes, 1)) {
            recording->out_of_memory = true;
            return;
        }
        recording->processes.items[recording->processes.count] = (struct recorded_process){pid, 0};
        number = ++recording->processes.count;
    }
    uint32_t *written = &recording->processes.items[number - 1].mappings_written;
    for (; *written < recording->mappings.count; ++*written)
        write_mapping(recording, pid, &recording->mappings.items[*written]);
}

static void write_chunk(struct recording *recording, struct recorded_stream *stream, uint32_t size,
                        uint64_t flags)
{
    struct perf_record mark = record_of(PERF_RECORD_AUX, stream->pid, stream->tid);

    if (!size && !flags)
        return;
    describe_process(recording, stream->pid);
    mark.body.aux.offset = stream->offset;
    mark.body.aux.size = size;
    mark.body.aux.flags = flags;
    perf_write_record(&recording->writer, mark);
    if (!size)
        return;
    perf_write_trace(&recording->writer,
                     (struct perf_auxtrace_record){.size = size,
                                                   .offset = stream->offset,
                                                   .index = stream->index,
                                                   .tid = (uint32_t)stream->tid,
                                                   .cpu = PERF_NONE},
                     stream->waiting.items);
    stream->offset += size;
    recording->trace_size += size;
    memmove(stream->waiting.items, stream->waiting.items + size, stream->waiting.count -= size);
}

static void write_all_waiting(struct recording *recording)
{
    for (uint32_t i = 0; i < recording->streams.count; i++)
        write_chunk(recording, &recording->streams.items[i],
                    recording->streams.items[i].waiting.count, 0);
}

/* A chunk ends before a PSB, as perf misreads a packet that lies in two. */
static void append(struct recording *recording, struct recorded_stream *stream,
                   const uint8_t *bytes, size_t size)
{
    uint32_t held = stream->waiting.count;

    if (!size)
        return;
    if (!ARRAY_RESERVE(stream->waiting, size)) {
        recording->out_of_memory = true;
        return;
    }
    memcpy(stream->waiting.items + held, bytes, size);
    stream->waiting.count += (uint32_t)size;
    if (held < SMALLEST_CHUNK)
        return;
    size_t psb = packet_find_psb(bytes, size);
    if (psb < size || held >= LARGEST_CHUNK)
        write_chunk(recording, stream, held + (uint32_t)psb, 0);
}

/* Makes up for the start-up that is left out, as perf decodes nothing before a PSB. */
static void append_header(struct recording *recording, struct recorded_stream *stream)
{
    const struct ptedge_packet packets[] = {
        {.type = PTEDGE_PACKET_PSB},
        {.type = PTEDGE_PACKET_MODE_EXEC,
         .exec = {.cs_l = recording->target.bits == 64, .cs_d = recording->target.bits == 32}},
        {.type = PTEDGE_PACKET_PSBEND},
    };
    uint8_t bytes[CUT_STAND_IN_SIZE];

    for (size_t i = 0; i < sizeof packets / sizeof *packets; i++)
        append(recording, stream, bytes, ptedge_packet_encode(&packets[i], bytes));
    append(recording, stream, bytes, cut_finish(&stream->start_up, bytes));
}

static void open_stream(struct recording *recording, struct recorded_stream *stream,
                        const struct target_stream *source)
{
    struct perf_record record = record_of(PERF_RECORD_COMM, source->pid, source->tid);
    char name[COMM_SIZE];

    write_chunk(recording, stream, stream->waiting.count, 0);
    stream->is_open = true;
    stream->pid = source->pid;
    stream->tid = source->tid;
    stream->index = recording->queues++;
    stream->offset = recording->trace_size; /* past that of any earlier thread with this id */
    snprintf(name, sizeof name, "%s", basename(recording->target.path));
    record.name = name;
    perf_write_record(&recording->writer, record);
    perf_write_record(&recording->writer,
                      record_of(PERF_RECORD_ITRACE_START, source->pid, source->tid));
}

static bool take_trace(void *context, const struct target_stream *source, const void *bytes,
                       size_t size)
{
    struct recording *recording = context;

    if (!ARRAY_COVER(recording->streams, source->number + 1))
        return false;
    struct recorded_stream *stream = &recording->streams.items[source->number];
    if (!recording->in_run) {
        cut_add(&stream->start_up, bytes, size);
        return true;
    }
    if (!stream->is_open || stream->tid != source->tid) {
        open_stream(recording, stream, source);
        if (packet_find_psb(bytes, size < PSB_SIZE ? size : PSB_SIZE) != 0)
            append_header(recording, stream);
    }
    append(recording, stream, bytes, size);
    return !recording->out_of_memory && !recording->writer.failure;
}

static void take_gap(void *context, const struct target_stream *source)
{
    struct recording *recording = context;

    if (source->number >= recording->streams.count)
        return;
    struct recorded_stream *stream = &recording->streams.items[source->number];
    stream->start_up = (struct cut){0};
    if (stream->is_open)
        write_chunk(recording, stream, stream->waiting.count, PERF_AUX_FLAG_TRUNCATED);
}

static void end_streams(void *context)
{
    struct recording *recording = context;

    write_all_waiting(recording);
    for (uint32_t i = 0; i < recording->streams.count; i++) {
        recording->streams.items[i].is_open = false;
        recording->streams.items[i].start_up = (struct cut){0};
    }
}

static void take_mapping(void *context, const struct target_mapping *mapping)
{
    struct recording *recording = context;
    struct target_mapping copy = *mapping;

    write_all_waiting(recording);
    if (ARRAY_RESERVE(recording->mappings, 1) && (copy.path = strdup(mapping->path)))
        recording->mappings.items[recording->mappings.count++] = copy;
    else
        recording->out_of_memory = true;
}

static bool take_image(void *context, ptedge_image *image, const struct ptedge_config *config)
{
    (void)config;
    ((struct recording *)context)->image = image;
    return true;
}

static void begin_run(void *context)
{
    ((struct recording *)context)->in_run = true;
}

struct target_sink recording_sink(struct recording *recording)
{
    return (struct target_sink){.context = recording,
                                .open = take_image,
                                .begin = begin_run,
                                .trace = take_trace,
                                .gap = take_gap,
                                .end = end_streams,
                                .mapping = take_mapping};
}

/* As perf writes it. */
static void describe_cpu(char *text, size_t size)
{
    unsigned vendor[4] = {0}, signature = 0, unused;

    __get_cpuid(0, &unused, &vendor[0], &vendor[2], &vendor[1]);
    __get_cpuid(1, &signature, &unused, &unused, &unused);
    unsigned family = signature >> 8 & 0xf;
    snprintf(text, size, "%.12s,%u,%u,%u", (const char *)vendor,
             family == 0xf ? family + (signature >> 20 & 0xff) : family,
             (signature >> 4 & 0xf) | (signature >> 12 & 0xf0), signature & 0xf);
}

void recording_start(struct recording *recording, const struct target_info *target)
{
    struct perf_writer *writer = &recording->writer;

    recording->target = *target;
    perf_writer_init(writer, recording->out);
    if (target->config.no_return_compression)
        writer->event.config |= PERF_PT_NO_RETURN_COMPRESSION;
    describe_cpu(recording->cpuid, sizeof recording->cpuid);
    writer->cpuid =
        target->source == TARGET_SOURCE_HARDWARE ? recording->cpuid : PERF_EMULATED_CPUID;
    perf_write_begin(writer);
}

static bool repeats_a_path(const struct recording *recording, uint32_t number)
{
    const struct target_mapping *mappings = recording->mappings.items;

    for (uint32_t i = 0; i < number; i++)
        if (strcmp(mappings[i].path, mappings[number].path) == 0)
            return true;
    return false;
}

static void write_build_id(struct recording *recording, const struct target_mapping *mapping)
{
    const struct ptedge_module *module = NULL;
    const char *name = mapping->path;

    if (strcmp(name, "[vdso]") == 0) {
        name = recording->target.bits == 64 ? "[vdso]" : "[vdso32]";
        module = vdso_keep(recording->image, mapping, name, recording->cache);
    } else if (*name == '/') {
        ptedge_image_module(recording->image, name, &module);
    }
    if (module && module->build_id_size)
        perf_write_build_id(&recording->writer, name, module->build_id, module->build_id_size);
}

bool recording_finish(struct recording *recording)
{
    write_all_waiting(recording);
    for (uint32_t i = 0; i < recording->mappings.count; i++)
        if (is_in_trace(recording, &recording->mappings.items[i]) && !repeats_a_path(recording, i))
            write_build_id(recording, &recording->mappings.items[i]);
    if (!perf_write_end(&recording->writer))
        return false;
    errno = ENOMEM;
    return !recording->out_of_memory;
}

void recording_free(struct recording *recording)
{
    for (uint32_t i = 0; i < recording->mappings.count; i++)
        free((char *)recording->mappings.items[i].path);
    for (uint32_t i = 0; i < recording->streams.count; i++)
        free(recording->streams.items[i].waiting.items);
    free(recording->mappings.items);
    free(recording->processes.items);
    free(recording->streams.items);
}
