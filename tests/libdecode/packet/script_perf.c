/* The statements for a perf.data, in their order:
 *
 *   settings  timed, per-cpu, snapshots, sampled, no-branches, no-pt, "cpuid TEXT",
 *             "clocks MTC EAX EBX", "filter RANGE" and "stop RANGE" as the kernel takes them
 *   the kind  file, pipe, or sideband for bare records
 *   context   "at TIME", "cpu N", "thread PID [TID]"
 *   records   "mmap ADDRESS PATH [BUILD_ID]" (the file's second page), "fork PARENT", exec, start,
 *             in, out, lost, "build-id PATH ID"; those between zstd and end-zstd are compressed
 *   trace     "chunk [SIZE]" writes the packets so far, and "full" says too that the rest was lost;
 *             "partial" that some was; "sample" writes them as --aux-sample does;
 *             "skip N" leaves a hole in the stream's offsets
 */
#include "libdecode/perf/writer.h"
#include "tests/libdecode/packet/script.h"

#include <err.h>
#include <zstd.h>

#define PAGE 0x1000
#define MTC_FREQUENCY_SHIFT 14
#define SWITCH_RECORDS_BY_THREAD 2
#define STREAMS 16

static struct perf_writer writer, to_compress;
static char *uncompressed;
static size_t uncompressed_size;
static bool has_begun, is_bare;
static struct perf_sample now = {.pid = 1, .tid = 1};
static uint64_t offsets[STREAMS];
static char filters[1024];

static bool take_setting(const struct statement *statement)
{
    if (statement_is(statement, "timed")) {
        writer.event.config |= PERF_PT_TSC;
        writer.event.sample_type |= PERF_SAMPLE_TIME;
        writer.pt.has_time_zero = true;
    } else if (statement_is(statement, "per-cpu")) {
        writer.event.sample_type |= PERF_SAMPLE_CPU;
        writer.event.context_switch = true;
        writer.pt.per_cpu = true;
        writer.pt.switch_records = SWITCH_RECORDS_BY_THREAD;
    } else if (statement_is(statement, "snapshots")) {
        writer.pt.snapshot = true;
    } else if (statement_is(statement, "sampled")) {
        writer.event.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_AUX;
        writer.event.sample_regs_user = 0x101;
    } else if (statement_is(statement, "filter") || statement_is(statement, "stop")) {
        size_t used = strlen(filters);
        snprintf(filters + used, sizeof filters - used, "%s%s %s", used ? "," : "",
                 statement->words[0], statement->words[1]);
        writer.pt.filter_size = strlen(filters);
        writer.pt.header.size = sizeof writer.pt + sizeof filters;
    } else if (statement_is(statement, "no-branches")) {
        writer.event.config &= ~(uint64_t)PERF_PT_BRANCH;
    } else if (statement_is(statement, "no-pt")) {
        writer.pt.type = PERF_AUXTRACE_INTEL_PT + 1;
    } else if (statement_is(statement, "cpuid")) {
        writer.cpuid = statement->words[1];
    } else if (statement_is(statement, "clocks")) {
        writer.pt.mtc_frequency_bits = 0xf << MTC_FREQUENCY_SHIFT;
        writer.event.config |= statement_number(statement, 1) << MTC_FREQUENCY_SHIFT;
        writer.pt.cpuid_15_eax = statement_number(statement, 2);
        writer.pt.cpuid_15_ebx = statement_number(statement, 3);
    } else {
        writer.pipe_mode = statement_is(statement, "pipe");
        is_bare = statement_is(statement, "sideband");
        has_begun = writer.pipe_mode || is_bare || statement_is(statement, "file");
        if (has_begun && !is_bare)
            perf_write_begin(&writer);
        if (has_begun && *filters)
            perf_write_bytes(&writer, filters, sizeof filters);
        return has_begun;
    }
    return true;
}

static uint32_t stream_index(void)
{
    return (writer.pt.per_cpu ? now.cpu : now.tid) % STREAMS;
}

static bool take_context(const struct statement *statement)
{
    uint64_t number = statement_number(statement, 1);

    if (statement_is(statement, "at")) {
        now.time = number;
    } else if (statement_is(statement, "cpu")) {
        now.cpu = (uint32_t)number;
    } else if (statement_is(statement, "thread")) {
        now.pid = (uint32_t)number;
        now.tid = (uint32_t)statement_number(statement, *statement->words[2] ? 2 : 1);
    } else if (statement_is(statement, "skip")) {
        offsets[stream_index()] += number;
    } else {
        return false;
    }
    return true;
}

static struct perf_record record_of(uint32_t type, uint16_t misc)
{
    return (struct perf_record){.header = {type, (uint16_t)(PERF_RECORD_MISC_USER | misc), 0},
                                .body.thread = {now.pid, now.tid},
                                .sample = now};
}

static struct perf_record mapping_of(const struct statement *statement)
{
    byte_list id = {0};

    script_append_hex(&id, statement->words[3]);
    struct perf_record record =
        record_of(PERF_RECORD_MMAP2, id.count ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0);
    record.body.mmap.address = statement_number(statement, 1);
    record.body.mmap.size = record.body.mmap.offset = PAGE;
    record.name = statement->words[2];
    record.body.mmap.build_id_size = (uint8_t)id.count;
    if (id.count)
        memcpy(record.body.mmap.build_id, id.items, id.count);
    free(id.items);
    return record;
}

static bool write_record(const struct statement *statement)
{
    struct perf_record record;

    if (statement_is(statement, "mmap")) {
        record = mapping_of(statement);
    } else if (statement_is(statement, "fork")) {
        record = record_of(PERF_RECORD_FORK, 0);
        record.body.task.parent_pid = (uint32_t)statement_number(statement, 1);
        record.body.task.parent_tid = record.body.task.parent_pid;
        record.body.task.tid = now.tid;
    } else if (statement_is(statement, "exec")) {
        record = record_of(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC);
        record.name = "program";
    } else if (statement_is(statement, "start")) {
        record = record_of(PERF_RECORD_ITRACE_START, 0);
    } else if (statement_is(statement, "in") || statement_is(statement, "out")) {
        record = record_of(PERF_RECORD_SWITCH,
                           statement_is(statement, "out") ? PERF_RECORD_MISC_SWITCH_OUT : 0);
    } else if (statement_is(statement, "lost")) {
        record = record_of(PERF_RECORD_LOST, 0);
        record.body.aux.size = 3; /* the second word is the count */
    } else {
        return false;
    }
    perf_write_record(to_compress.out ? &to_compress : &writer, record);
    return true;
}

static void write_chunk(byte_list *packets, uint32_t size, uint64_t flags)
{
    struct perf_record mark = record_of(PERF_RECORD_AUX, 0);
    uint64_t *offset = &offsets[stream_index()];

    mark.body.aux.offset = *offset;
    mark.body.aux.size = size;
    mark.body.aux.flags = flags;
    if (!writer.pt.snapshot)
        perf_write_record(&writer, mark);
    perf_write_trace(&writer,
                     (struct perf_auxtrace_record){.size = size,
                                                   .offset = *offset,
                                                   .reference = now.time,
                                                   .index = stream_index(),
                                                   .tid = now.tid,
                                                   .cpu = writer.pt.per_cpu ? now.cpu : PERF_NONE},
                     packets->items);
    *offset += size;
    memmove(packets->items, packets->items + size, packets->count -= size);
}

static void write_sample(byte_list *packets)
{
    struct perf_writer *out = to_compress.out ? &to_compress : &writer;
    uint64_t type = writer.event.sample_type, words[16] = {1, 0, (uint64_t)now.tid << 32 | now.pid};
    size_t count = 3, padding = -(size_t)packets->count % 8;

    if (type & PERF_SAMPLE_TIME)
        words[count++] = now.time;
    if (type & PERF_SAMPLE_CPU)
        words[count++] = now.cpu;
    const uint64_t rest[] = {1, 0x5000, PERF_SAMPLE_REGS_ABI_64, 7, 7, packets->count + padding};
    struct perf_event_header header = {
        PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
        (uint16_t)(sizeof header + count * 8 + sizeof rest + packets->count + padding)};
    perf_write_bytes(out, &header, sizeof header);
    perf_write_bytes(out, words, count * 8);
    perf_write_bytes(out, rest, sizeof rest);
    perf_write_bytes(out, packets->items, packets->count);
    perf_write_bytes(out, words + 1, padding);
    packets->count = 0;
}

/* As perf does: one stream of zstd, flushed at places that may be inside a record. */
static void write_compressed(void)
{
    ZSTD_CStream *zstd = ZSTD_createCStream();
    uint8_t bytes[PAGE];

    fclose(to_compress.out);
    to_compress.out = NULL;
    for (ZSTD_inBuffer in = {uncompressed, 0, 0}; in.pos < uncompressed_size;) {
        ZSTD_outBuffer out = {bytes, sizeof bytes, 0};
        in.size = in.pos + 50 < uncompressed_size ? in.pos + 50 : uncompressed_size;
        ZSTD_compressStream2(zstd, &out, &in, ZSTD_e_flush);
        struct perf_event_header header = {PERF_TOOL_COMPRESSED, 0,
                                           (uint16_t)(sizeof header + out.pos)};
        perf_write_bytes(&writer, &header, sizeof header);
        perf_write_bytes(&writer, bytes, out.pos);
    }
    ZSTD_freeCStream(zstd);
    free(uncompressed);
}

bool script_perf(const struct statement *statement, byte_list *packets)
{
    if (!writer.out)
        perf_writer_init(&writer, stdout);
    if (!has_begun)
        return take_setting(statement);
    if (statement_is(statement, "chunk")) {
        uint32_t size = (uint32_t)statement_number(statement, 1);
        write_chunk(packets, size ? size : packets->count, 0);
    } else if (statement_is(statement, "full")) {
        write_chunk(packets, packets->count, PERF_AUX_FLAG_TRUNCATED);
    } else if (statement_is(statement, "partial")) {
        write_chunk(packets, packets->count, PERF_AUX_FLAG_PARTIAL);
    } else if (statement_is(statement, "sample")) {
        write_sample(packets);
    } else if (statement_is(statement, "build-id")) {
        byte_list id = {0};
        script_append_hex(&id, statement->words[2]);
        perf_write_build_id(&writer, statement->words[1], id.items, id.count);
        free(id.items);
    } else if (statement_is(statement, "zstd")) {
        to_compress = (struct perf_writer){.out = open_memstream(&uncompressed, &uncompressed_size),
                                           .event = writer.event};
    } else if (statement_is(statement, "end-zstd")) {
        write_compressed();
    } else {
        return take_context(statement) || write_record(statement);
    }
    return true;
}

bool script_perf_end(void)
{
    if (has_begun && !is_bare && !perf_write_end(&writer))
        err(EXIT_FAILURE, "cannot write the perf.data");
    return has_begun;
}
