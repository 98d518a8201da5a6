/* Any bytes as a perf.data or, without its magic number, as a sideband file. */
#include "libdecode/perf/perf.h"
#include "cli/sideband_print.h"
#include "fuzz/files.h"
#include "fuzz/generator/recording.h"
#include "libdecode/perf/writer.h"

#include <string.h>

struct visit {
    struct perf_writer writer;
    unsigned messages;
};

static void count_message(void *context, const char *text)
{
    REQUIRE(*text);
    ((struct visit *)context)->messages++;
}

/* A record that was read can be written, and reads the same again. */
static void rewrite_record(void *context, uint64_t offset, uint64_t tsc,
                           const struct perf_record *record)
{
    static uint8_t bytes[UINT16_MAX];
    struct perf_record again;

    (void)offset, (void)tsc;
    perf_write_record(&((struct visit *)context)->writer, *record);
    if (!perf_record_encode(record, bytes, sizeof bytes))
        return;
    REQUIRE(perf_record_parse(bytes, record->sample.type, &again) == PTEDGE_OK);
    REQUIRE(memcmp(again.body.bytes, record->body.bytes, sizeof again.body.bytes) == 0);
    REQUIRE(!record->name || strcmp(again.name, record->name) == 0);
}

static void decode(struct perf_file *file, ptedge_image *image, size_t file_size)
{
    const struct perf_info *info = perf_info(file);
    ptedge_coverage *coverage = ptedge_coverage_new(image, &info->config, 0);

    REQUIRE(info->part_count && info->trace_size <= file_size);
    REQUIRE(perf_decode(file, coverage, NULL, NULL) == PTEDGE_OK);
    REQUIRE(ptedge_coverage_summary(coverage)->bytes == info->trace_size);
    ptedge_coverage_free(coverage);
}

static void read_perf_data(const struct memory_file *input, size_t size)
{
    static const char *const stand_ins[] = {"/moved/sample"}, *const caches[] = {"/cache"};
    ptedge_image *image = ptedge_image_new();
    struct visit visit = {0};
    struct perf_file *file;
    struct perf_options options = {.image = image,
                                   .sysroot = size % 3 ? NULL : "/moved",
                                   .stand_ins = {stand_ins, size % 5 == 0},
                                   .caches = {caches, COUNT_OF(caches)},
                                   .own_vdso = "/sample",
                                   .own_release = "",
                                   .context = &visit,
                                   .say = count_message,
                                   .visit = rewrite_record};

    perf_writer_init(&visit.writer, stdout);
    visit.writer.pipe_mode = size % 2;
    perf_write_begin(&visit.writer);
    if (perf_open(input->descriptor, &options, &file) == PTEDGE_OK)
        decode(file, image, size);
    else
        REQUIRE(visit.messages);
    perf_write_end(&visit.writer);
    perf_close(file);
    ptedge_image_free(image);
}

static void read_sideband(const struct memory_file *input, size_t size)
{
    struct dice dice = {.state = size};
    struct pevent_settings settings = {.numbers = {[PEVENT_SAMPLE_TYPE] = RECORDING_SAMPLE_TYPE,
                                                   [PEVENT_TIME_MULT] = 1,
                                                   [PEVENT_KERNEL_START] = 1}};
    struct sideband_file files[] = {{{.path = input->path}, true, settings},
                                    {{.path = input->path}, false, settings}};
    struct sample_config other = {2,
                                  PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID};
    bool verbose = dice_one_in(&dice, 2);
    struct sideband_format format = {!verbose, verbose, true, true, true, true, true};
    struct sideband_listener listener = sideband_printer(&format);
    struct sideband_setup setup = {.files = files,
                                   .file_count = 1 + dice_below(&dice, 2),
                                   .sample_configs = &other,
                                   .sample_config_count = 1,
                                   .listener = &listener};
    struct sideband *sideband;
    ptedge_image *image = NULL;
    uint8_t code[16];

    REQUIRE(sideband_open(&setup, &sideband) == PTEDGE_OK);
    for (uint64_t tsc = 0; tsc < 16; tsc++) {
        struct ptedge_event event = {.type = dice_below(&dice, PTEDGE_EVENT_VMCS),
                                     .has_at = dice_one_in(&dice, 2),
                                     .has_to = dice_one_in(&dice, 2),
                                     .at = tsc % 2,
                                     .to = tsc % 2,
                                     .time.tsc = tsc};
        REQUIRE(sideband_follow(sideband, &event, &image));
        if (image)
            ptedge_image_read(image, NULL, 0x900000, code, sizeof code);
    }
    sideband_list_until(sideband, UINT64_MAX);
    sideband_close(sideband);
}

static void set_up(void)
{
    static struct sample sample;

    recorded_sample(&sample);
    struct trace elf = recorded_elf(&sample);
    files_add("/sample", elf.bytes.items, elf.bytes.count);
    files_add("/moved/sample", elf.bytes.items, elf.bytes.count);
    ARRAY_FREE(elf.bytes);
    REQUIRE(freopen("/dev/null", "w", stdout));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool is_set_up;

    if (!is_set_up)
        set_up();
    is_set_up = true;
    if (!size)
        return 0;
    struct memory_file input = memory_file_new(data, size);
    if (perf_has_magic(data, size))
        read_perf_data(&input, size);
    else
        read_sideband(&input, size);
    memory_file_free(&input);
    return 0;
}
