#include "fuzz/generator/recording.h"

#include "fuzz/generator/require.h"
#include "libdecode/perf/writer.h"

#include <elf.h>
#include <string.h>
#include <zstd.h>

#define PID 100
#define CHILD_PID 101
#define CHUNKS 3
#define FILTER_SIZE 64

static const uint8_t build_id[PERF_BUILD_ID_MAX] = "a generated program";

struct elf_head {
    Elf64_Ehdr file;
    Elf64_Phdr code, notes;
    Elf64_Nhdr note;
    char owner[sizeof ELF_NOTE_GNU];
    uint8_t id[sizeof build_id];
};

void recorded_sample(struct sample *sample)
{
    struct dice dice = {0};

    do
        sample_generate(sample, &dice);
    while (sample->area_count > 1 || sample->has_spaces || sample->count < 40 ||
           sample->areas->mode != PTEDGE_MODE_64 || sample->areas->address >> 47);
}

struct trace recorded_elf(const struct sample *sample)
{
    const struct area *area = sample->areas;
    struct trace file = {0};
    struct elf_head head = {
        .file = {.e_ident = ELFMAG "\2\1\1",
                 .e_type = ET_EXEC,
                 .e_machine = EM_X86_64,
                 .e_version = EV_CURRENT,
                 .e_entry = area->address,
                 .e_phoff = sizeof head.file,
                 .e_ehsize = sizeof head.file,
                 .e_phentsize = sizeof head.code,
                 .e_phnum = 2},
        .code = {PT_LOAD, PF_R | PF_X, sizeof head, area->address, 0, area->size, area->size, 1},
        .notes = {.p_type = PT_NOTE,
                  .p_offset = offsetof(struct elf_head, note),
                  .p_filesz = sizeof head.note + sizeof head.owner + sizeof head.id},
        .note = {sizeof head.owner, sizeof head.id, NT_GNU_BUILD_ID},
        .owner = ELF_NOTE_GNU};

    memcpy(head.id, build_id, sizeof build_id);
    trace_append(&file, (const uint8_t *)&head, sizeof head);
    trace_append(&file, area->bytes, area->size);
    return file;
}

static struct perf_record mapping(uint32_t type, uint32_t pid, const char *name, uint64_t address,
                                  uint64_t size)
{
    return (struct perf_record){
        .header = {type, PERF_RECORD_MISC_USER, 0},
        .body.mmap = {pid, pid, address, size, .offset = sizeof(struct elf_head)},
        .name = name};
}

struct trace recording_sideband(const struct sample *sample, const char *path)
{
    const struct area *area = sample->areas;
    struct perf_record records[] = {
        {{PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 0}, .body.thread = {PID, PID}, .name = "a"},
        mapping(PERF_RECORD_MMAP2, PID, path, area->address, area->size),
        mapping(PERF_RECORD_MMAP, PID, "[vdso]", UINT64_C(0x7fff00000000), 0x2000),
        mapping(PERF_RECORD_MMAP2, PID, "/missing", 0x900000, 0x3000),
        {{PERF_RECORD_FORK, 0, 0}, .body.task = {CHILD_PID, PID, CHILD_PID, PID, 0}},
        mapping(PERF_RECORD_MMAP2, CHILD_PID, "//anon", 0x901000, 0x1000),
        {{PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 0},
         .body.thread = {CHILD_PID, CHILD_PID},
         .name = "b"},
        {{PERF_RECORD_EXIT, 0, 0}, .body.task = {CHILD_PID, PID, CHILD_PID, PID, 0}},
        {{PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT, 0}, .body.thread = {PID, PID}},
        {{PERF_RECORD_SWITCH, 0, 0}, .name = NULL},
        {{PERF_RECORD_ITRACE_START, 0, 0}, .body.thread = {PID, PID}},
        {{PERF_RECORD_AUX, 0, 0}, .body.aux = {0, 40, 0}},
    };
    struct trace sideband = {0};
    uint8_t bytes[4096];

    for (size_t i = 0; i < COUNT_OF(records); i++) {
        records[i].sample = (struct perf_sample){
            .type = RECORDING_SAMPLE_TYPE, .pid = PID, .tid = PID, .time = i + 1, .identifier = 1};
        trace_append(&sideband, bytes, perf_record_encode(&records[i], bytes, sizeof bytes));
    }
    return sideband;
}

static void write_compressed(struct perf_writer *writer, const struct trace *records)
{
    uint8_t bytes[4096];
    size_t size = ZSTD_compress(bytes, sizeof bytes, records->bytes.items, records->bytes.count, 1);
    struct perf_event_header header = {PERF_TOOL_COMPRESSED, 0, (uint16_t)(sizeof header + size)};

    REQUIRE(!ZSTD_isError(size));
    perf_write_bytes(writer, &header, sizeof header);
    perf_write_bytes(writer, bytes, size);
}

static void write_code(struct perf_writer *writer, const struct area *area)
{
    static const struct ptedge_module module = {.path = "[generated 1]", .identity = 1};

    for (size_t skipped = 0; skipped < CHUNKS; skipped++)
        perf_write_code(writer, PID,
                        &(struct ptedge_location){area->address + skipped, skipped, &module},
                        area->bytes + skipped, area->size - skipped);
}

static void write_sample(struct perf_writer *writer, const uint8_t *bytes, size_t size)
{
    const uint64_t zero = 0, padding = -size % sizeof zero;
    const uint64_t fields[] = {1, (uint64_t)PID << 32 | PID, 100, 0, size + padding};
    struct perf_event_header header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                                       (uint16_t)(sizeof header + sizeof fields + size + padding)};

    perf_write_bytes(writer, &header, sizeof header);
    perf_write_bytes(writer, fields, sizeof fields);
    perf_write_bytes(writer, bytes, size);
    perf_write_bytes(writer, &zero, padding);
}

static void write_chunks(struct perf_writer *writer, const struct trace *trace)
{
    for (uint64_t i = 0; i < CHUNKS; i++) {
        uint64_t start = writer->pt.snapshot ? 0 : trace->bytes.count * i / CHUNKS;
        struct perf_auxtrace_record record = {.size = trace->bytes.count * (i + 1) / CHUNKS - start,
                                              .offset = start,
                                              .tid = PID,
                                              .cpu = writer->pt.per_cpu ? 0 : PERF_NONE};
        if (writer->event.sample_type & PERF_SAMPLE_AUX)
            write_sample(writer, trace->bytes.items, start + record.size);
        else
            perf_write_trace(writer, record, trace->bytes.items + start);
    }
}

static void describe(struct perf_writer *writer, const struct ptedge_config *config, unsigned style)
{
    writer->pipe_mode = style & RECORDING_PIPED;
    writer->cpuid = "GenuineIntel,6,85,4";
    writer->event.sample_type =
        RECORDING_SAMPLE_TYPE | (style & RECORDING_SAMPLED ? PERF_SAMPLE_AUX : 0);
    writer->event.config |= config->no_return_compression ? PERF_PT_NO_RETURN_COMPRESSION : 0;
    writer->pt.snapshot = (style & RECORDING_SNAPSHOTS) != 0;
    writer->pt.per_cpu = writer->pt.has_time_zero = (style & RECORDING_PER_CPU) != 0;
    writer->event.config |= writer->pt.per_cpu ? PERF_PT_TSC : 0;
    writer->pt.cpuid_15_eax = config->cpuid_15_eax;
    writer->pt.cpuid_15_ebx = config->cpuid_15_ebx;
}

struct trace recording_generate(const struct sample *sample, const struct packing *packing,
                                const char *path, unsigned style)
{
    struct trace sideband = recording_sideband(sample, path), file = {0};
    struct perf_writer writer;
    uint8_t bytes[4096];
    FILE *out = tmpfile();

    REQUIRE(out);
    perf_writer_init(&writer, out);
    describe(&writer, &packing->config, style);
    char filter[FILTER_SIZE] = "";
    if (style & RECORDING_GENERATED) {
        writer.pt.filter_size =
            (uint64_t)snprintf(filter, sizeof filter, "filter 0x0/0x10000@%s", path);
        writer.pt.header.size += sizeof filter;
    }
    perf_write_begin(&writer);
    perf_write_bytes(&writer, filter, writer.pt.header.size - sizeof writer.pt);
    if (style & RECORDING_COMPRESSED)
        write_compressed(&writer, &sideband);
    else
        perf_write_bytes(&writer, sideband.bytes.items, sideband.bytes.count);
    if (style & RECORDING_GENERATED)
        write_code(&writer, sample->areas);
    write_chunks(&writer, &packing->trace);
    perf_write_build_id(&writer, path, build_id, sizeof build_id);
    REQUIRE(perf_write_end(&writer));
    rewind(out);
    for (size_t size; (size = fread(bytes, 1, sizeof bytes, out));)
        trace_append(&file, bytes, size);
    fclose(out);
    ARRAY_FREE(sideband.bytes);
    return file;
}
