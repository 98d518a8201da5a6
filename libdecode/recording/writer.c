/* Cuts each thread's packets into the chunks of a perf.data, in order with its mappings. */
#include "libdecode/perf/writer.h"
#include "libdecode/recording/vdso.h"
#include "libdecode/tools.h"

#include <cpuid.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define SMALLEST_CHUNK ((uint32_t)32 << 10)
#define LARGEST_CHUNK ((uint32_t)16 << 20)
#define STREAM_DISTANCE (UINT64_C(1) << 40)
#define COMM_SIZE 16
#define LARGEST_CODE ((size_t)32 << 10) /* in one record */

struct written_stream {
    uint32_t pid, tid;
    uint32_t index;         /* its queue in the file */
    uint64_t offset;        /* of `waiting`, in the stream */
    ARRAY(uint8_t) waiting; /* not yet written */
};

struct recording_writer {
    struct perf_writer perf;
    char cpuid[48];
    const char *path;
    uint32_t queues;
    ARRAY(struct written_stream) streams;
};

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

struct recording_writer *recording_writer_new(FILE *out, const char *path,
                                              const struct ptedge_config *config, bool is_hardware)
{
    struct recording_writer *writer = calloc(1, sizeof *writer);

    if (!writer)
        return NULL;
    perf_writer_init(&writer->perf, out);
    writer->path = path;
    if (config->no_return_compression)
        writer->perf.event.config |= PERF_PT_NO_RETURN_COMPRESSION;
    describe_cpu(writer->cpuid, sizeof writer->cpuid);
    writer->perf.cpuid = is_hardware ? writer->cpuid : PERF_EMULATED_CPUID;
    perf_write_begin(&writer->perf);
    return writer;
}

static struct perf_record record_of(uint32_t type, uint32_t pid, uint32_t tid)
{
    return (struct perf_record){.header = {.type = type, .misc = PERF_RECORD_MISC_USER},
                                .body.thread = {pid, tid},
                                .sample = {.pid = pid, .tid = tid}};
}

static void write_chunk(struct recording_writer *writer, struct written_stream *stream,
                        uint32_t size, uint64_t flags)
{
    struct perf_record mark = record_of(PERF_RECORD_AUX, stream->pid, stream->tid);

    if (!size && !flags)
        return;
    mark.body.aux.offset = stream->offset;
    mark.body.aux.size = size;
    mark.body.aux.flags = flags;
    perf_write_record(&writer->perf, mark);
    if (!size)
        return;
    perf_write_trace(&writer->perf,
                     (struct perf_auxtrace_record){.size = size,
                                                   .offset = stream->offset,
                                                   .index = stream->index,
                                                   .tid = stream->tid,
                                                   .cpu = PERF_NONE},
                     stream->waiting.items);
    stream->offset += size;
    memmove(stream->waiting.items, stream->waiting.items + size, stream->waiting.count -= size);
}

static void write_all_waiting(struct recording_writer *writer)
{
    for (uint32_t i = 0; i < writer->streams.count; i++)
        write_chunk(writer, &writer->streams.items[i], writer->streams.items[i].waiting.count, 0);
}

void recording_write_thread(struct recording_writer *writer, unsigned number, uint32_t pid,
                            uint32_t tid, const char *program)
{
    struct perf_record record = record_of(PERF_RECORD_COMM, pid, tid);
    char name[COMM_SIZE];

    if (!ARRAY_COVER(writer->streams, number + 1)) {
        writer->perf.failure = ENOMEM;
        return;
    }
    struct written_stream *stream = &writer->streams.items[number];
    write_chunk(writer, stream, stream->waiting.count, 0);
    stream->pid = pid;
    stream->tid = tid;
    stream->index = writer->queues++;
    /* Marks name a thread and an offset, and after an execve two streams have one thread. */
    stream->offset = stream->index * STREAM_DISTANCE;
    snprintf(name, sizeof name, "%s", basename(program));
    record.name = name;
    perf_write_record(&writer->perf, record);
    perf_write_record(&writer->perf, record_of(PERF_RECORD_ITRACE_START, pid, tid));
}

/* A chunk ends before a PSB, as perf misreads a packet that lies in two. */
bool recording_write_trace(struct recording_writer *writer, unsigned number, uint32_t pid,
                           const void *bytes, size_t size)
{
    if (writer->perf.failure || !size)
        return !writer->perf.failure;
    struct written_stream *stream = &writer->streams.items[number];
    if (stream->pid != pid)
        write_chunk(writer, stream, stream->waiting.count, 0);
    stream->pid = pid;
    uint32_t held = stream->waiting.count;
    if (!ARRAY_RESERVE(stream->waiting, size)) {
        writer->perf.failure = ENOMEM;
        return false;
    }
    memcpy(stream->waiting.items + held, bytes, size);
    stream->waiting.count += (uint32_t)size;
    if (held >= SMALLEST_CHUNK) {
        size_t psb = packet_find_psb(bytes, size);
        if (psb < size || held >= LARGEST_CHUNK)
            write_chunk(writer, stream, held + (uint32_t)psb, 0);
    }
    return !writer->perf.failure;
}

void recording_write_gap(struct recording_writer *writer, unsigned number)
{
    if (!writer->perf.failure)
        write_chunk(writer, &writer->streams.items[number],
                    writer->streams.items[number].waiting.count, PERF_AUX_FLAG_TRUNCATED);
}

void recording_write_fork(struct recording_writer *writer, uint32_t parent, uint32_t child)
{
    struct perf_record record = record_of(PERF_RECORD_FORK, child, child);

    write_all_waiting(writer);
    record.body.task.parent_pid = record.body.task.parent_tid = parent;
    record.body.task.tid = child;
    perf_write_record(&writer->perf, record);
}

void recording_write_exec(struct recording_writer *writer, uint32_t pid)
{
    struct perf_record record = record_of(PERF_RECORD_COMM, pid, pid);

    write_all_waiting(writer);
    record.header.misc |= PERF_RECORD_MISC_COMM_EXEC;
    record.name = "execve";
    perf_write_record(&writer->perf, record);
}

static struct perf_record mapping_of(uint32_t pid, uint64_t address, uint64_t size, uint64_t offset,
                                     const char *path)
{
    struct perf_record record = record_of(PERF_RECORD_MMAP2, pid, pid);

    record.body.mmap.address = address;
    record.body.mmap.size = size;
    record.body.mmap.offset = offset;
    record.body.mmap.protection = PROT_READ | PROT_EXEC;
    record.body.mmap.flags = MAP_PRIVATE;
    record.name = *path ? path : "//anon";
    return record;
}

void recording_write_mapping(struct recording_writer *writer, uint32_t pid, uint64_t address,
                             uint64_t size, uint64_t offset, const char *path)
{
    write_all_waiting(writer);
    perf_write_record(&writer->perf, mapping_of(pid, address, size, offset, path));
}

/* perf reads code only from files, so it is told that the bytes in this one are mapped. */
void recording_write_code(struct recording_writer *writer, uint32_t pid,
                          struct ptedge_location start, const uint8_t *bytes, size_t size)
{
    write_all_waiting(writer);
    for (size_t piece; size; size -= piece, bytes += piece) {
        piece = size < LARGEST_CODE ? size : LARGEST_CODE;
        uint64_t offset = perf_write_code(&writer->perf, pid, &start, bytes, piece);
        struct perf_record record = mapping_of(pid, start.address, piece, offset, writer->path);
        record.body.mmap.flags |= MAP_ANONYMOUS;
        perf_write_record(&writer->perf, record);
        start.address += piece;
        start.offset += piece;
    }
}

void recording_write_build_id(struct recording_writer *writer, const char *path,
                              const struct ptedge_module *module)
{
    if (module && module->build_id_size && !perf_writer_has_build_id(&writer->perf, path))
        perf_write_build_id(&writer->perf, path, module->build_id, module->build_id_size);
}

const char *recording_write_vdso(struct recording_writer *writer, ptedge_image *image,
                                 uint64_t address, uint64_t size)
{
    const struct ptedge_module *module = NULL;
    const char *warning = vdso_keep(image, address, size, &module);

    recording_write_build_id(writer, perf_vdso_name(address), module);
    return warning;
}

bool recording_writer_close(struct recording_writer *writer)
{
    write_all_waiting(writer);
    bool written = perf_write_end(&writer->perf);
    int cause = errno;
    for (uint32_t i = 0; i < writer->streams.count; i++)
        free(writer->streams.items[i].waiting.items);
    free(writer->streams.items);
    free(writer);
    errno = cause;
    return written;
}
