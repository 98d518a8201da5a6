#include "cli/sideband_print.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define MAX_FIELDS 11

struct record_field {
    const char *label;
    uint8_t size; /* 0 for the name at the end */
};

/* The fields are in the order of the file. In `compact`, a letter stands for one, from 'a' on. */
struct record_layout {
    const char *title, *compact;
    struct record_field fields[MAX_FIELDS + 1];
};

// clang-format off
#define THREAD {"pid", 4}, {"tid", 4}
#define RANGE {"addr", 8}, {"len", 8}, {"pgoff", 8}
#define TASK {"pid", 4}, {"ppid", 4}, {"tid", 4}, {"ptid", 4}, {"time", 8}
#define THROTTLING {"time", 8}, {"id", 8}, {"stream_id", 8}

static const struct record_layout layouts[] = {
    [PERF_RECORD_MMAP] = {"MMAP", "a/b, c, d, e, f", {THREAD, RANGE, {"filename", 0}}},
    [PERF_RECORD_LOST] = {"LOST", "a, b", {{"id", 8}, {"lost", 8}}},
    [PERF_RECORD_COMM] = {"COMM", "a/b, c", {THREAD, {"comm", 0}}},
    [PERF_RECORD_EXIT] = {"EXIT", "a/c, b/d, e", {TASK}},
    [PERF_RECORD_THROTTLE] = {"THROTTLE", "a, b, c", {THROTTLING}},
    [PERF_RECORD_UNTHROTTLE] = {"UNTHROTTLE", "a, b, c", {THROTTLING}},
    [PERF_RECORD_FORK] = {"FORK", "a/c, b/d, e", {TASK}},
    [PERF_RECORD_MMAP2] = {"MMAP2", "a/b, c, d, e, f, g, h, i, j, k, l",
                           {THREAD, RANGE, {"maj", 4}, {"min", 4}, {"ino", 8},
                            {"ino_generation", 8}, {"prot", 4}, {"flags", 4}, {"filename", 0}}},
    [PERF_RECORD_AUX] = {"AUX", "a, b, c", {{"aux offset", 8}, {"aux size", 8}, {"flags", 8}}},
    [PERF_RECORD_ITRACE_START] = {"ITRACE_START", "a/b", {THREAD}},
    [PERF_RECORD_LOST_SAMPLES] = {"LOST_SAMPLES", "a", {{"lost", 8}}},
    [PERF_RECORD_SWITCH] = {"SWITCH", "", {{0}}},
    [PERF_RECORD_SWITCH_CPU_WIDE] = {"SWITCH_CPU_WIDE", "a/b", {THREAD}},
};
// clang-format on

void print_untrusted(FILE *out, const char *name)
{
    for (; *name; name++)
        putc(iscntrl((unsigned char)*name) ? '?' : *name, out);
}

static const char *variant_of(const struct perf_record *record)
{
    switch (record->header.type) {
    case PERF_RECORD_COMM:
        return record->header.misc & PERF_RECORD_MISC_COMM_EXEC ? ".EXEC" : "";
    case PERF_RECORD_AUX:
        return record->body.aux.flags & PERF_AUX_FLAG_TRUNCATED ? ".TRUNCATED" : "";
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return record->header.misc & PERF_RECORD_MISC_SWITCH_OUT ? ".OUT" : ".IN";
    default:
        return "";
    }
}

static void print_field(const struct record_layout *layout, const struct perf_record *record,
                        int index)
{
    size_t offset = 0;
    uint64_t value = 0;

    for (int i = 0; i < index; i++)
        offset += layout->fields[i].size;
    memcpy(&value, record->body.bytes + offset, layout->fields[index].size);
    if (layout->fields[index].size)
        printf("%" PRIx64, value);
    else
        print_untrusted(stdout, record->name);
}

static void print_body(const struct perf_record *record, bool verbose)
{
    const struct perf_event_header *header = &record->header;

    if (header->type >= sizeof layouts / sizeof *layouts || !layouts[header->type].title) {
        printf(verbose ? "UNKNOWN\n  type: %x\n  misc: %x" : "UNKNOWN (%x, %x)", header->type,
               header->misc);
        return;
    }
    const struct record_layout *layout = &layouts[header->type];
    printf("PERF_RECORD_%s%s%s", layout->title, variant_of(record),
           !verbose && *layout->compact ? "  " : "");

    const char *whose = "";
    if (header->type == PERF_RECORD_SWITCH_CPU_WIDE)
        whose = header->misc & PERF_RECORD_MISC_SWITCH_OUT ? "next " : "prev ";
    for (int i = 0; verbose && i <= MAX_FIELDS && layout->fields[i].label; i++) {
        printf("\n  %s%s: ", whose, layout->fields[i].label);
        print_field(layout, record, i);
    }
    for (const char *letter = layout->compact; !verbose && *letter; letter++) {
        if (islower(*letter))
            print_field(layout, record, *letter - 'a');
        else
            putchar(*letter);
    }
}

static void print_sample(const struct perf_sample *sample, bool verbose)
{
    const struct {
        uint64_t bit, value;
        const char *label, *compact_prefix;
    } fields[] = {
        {PERF_SAMPLE_TID, sample->pid, "pid", " "},
        {PERF_SAMPLE_TID, sample->tid, "tid", "/"},
        {PERF_SAMPLE_TIME, sample->time, "time", " "},
        {PERF_SAMPLE_ID, sample->id, "id", " "},
        {PERF_SAMPLE_CPU, sample->cpu, "cpu", " cpu-"},
        {PERF_SAMPLE_STREAM_ID, sample->stream_id, "stream id", " "},
        {PERF_SAMPLE_IDENTIFIER, sample->identifier, "identifier", " "},
    };

    fputs(verbose ? "" : "  {", stdout);
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        if (!(sample->type & fields[i].bit))
            continue;
        if (verbose)
            printf("\n  %s: %" PRIx64, fields[i].label, fields[i].value);
        else
            printf("%s%" PRIx64, fields[i].compact_prefix, fields[i].value);
    }
    fputs(verbose ? "" : " }", stdout);
}

static void print_record(void *context, const char *path, uint64_t offset, uint64_t tsc,
                         const struct perf_record *record)
{
    const struct sideband_format *format = context;
    bool has_body = format->compact || format->verbose;

    if (format->filename)
        printf("%s%s", path, format->offset ? ":" : "  ");
    if (format->offset)
        printf("%016" PRIx64 "  ", offset);
    if (format->time && record->sample.type & PERF_SAMPLE_TIME)
        printf("%016" PRIx64 "  ", tsc);
    if (has_body) {
        print_body(record, format->verbose);
        print_sample(&record->sample, format->verbose);
    }
    if (has_body || format->filename || format->offset || format->time)
        putchar('\n');
}

static void print_fault(void *format, const char *path, uint64_t offset, bool is_error,
                        const char *text)
{
    if (is_error || ((const struct sideband_format *)format)->warnings)
        printf("[%s:%016" PRIx64 " sideband %s: %s]\n", path, offset,
               is_error ? "error" : "warning", text);
}

static void print_switch(void *format, uint32_t pid)
{
    if (((const struct sideband_format *)format)->switches)
        printf("[context: pid-%" PRIx32 "]\n", pid);
}

struct sideband_listener sideband_printer(const struct sideband_format *format)
{
    return (struct sideband_listener){(void *)format, print_record, print_fault, print_switch};
}
