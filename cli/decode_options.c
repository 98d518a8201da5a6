#include "cli/decode_options.h"

#include "cli/memory.h"
#include "cli/numbers.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum {
    KEY_CPU = 0x500,
    KEY_MTC_FREQUENCY,
    KEY_NOMINAL_FREQUENCY,
    KEY_CPUID_EAX,
    KEY_CPUID_EBX,
    KEY_COMPACT,
    KEY_VERBOSE,
    KEY_FILENAME,
    KEY_OFFSET,
    KEY_TIME,
    KEY_SWITCH,
    KEY_WARN,
    KEY_PRIMARY,
    KEY_SECONDARY,
    KEY_SAMPLE_CONFIG,
    KEY_KCORE,
    KEY_VERSION,
    KEY_NUMBER,
    KEY_PATH = KEY_NUMBER + PEVENT_NUMBERS,
};

static const struct argp_option option_list[] = {
    {0, 0, 0, 0, "The CPU, where a perf.data does not say:", 10},
    {"cpu", KEY_CPU, "F/M[/S]", 0, "Work around this model's errata alone; 'none' for none at all",
     0},
    {"mtc-freq", KEY_MTC_FREQUENCY, "N", 0, "The MTC period, as in IA32_RTIT_CTL.MTCFreq", 0},
    {"nom-freq", KEY_NOMINAL_FREQUENCY, "N", 0, "The highest non-turbo ratio", 0},
    {"cpuid-0x15.eax", KEY_CPUID_EAX, "N", 0, "TSC to crystal clock ratio: the denominator", 0},
    {"cpuid-0x15.ebx", KEY_CPUID_EBX, "N", 0, "TSC to crystal clock ratio: the numerator", 0},
    {0, 0, 0, 0, "Showing sideband:", 11},
    {"sb", KEY_COMPACT, 0, 0, "Print each record on a line", 0},
    {"sb:compact", 0, 0, OPTION_ALIAS, 0, 0},
    {"sb:verbose", KEY_VERBOSE, 0, 0, "Print each field on a line", 0},
    {"sb:filename", KEY_FILENAME, 0, 0, "Begin each record with its file", 0},
    {"sb:offset", KEY_OFFSET, 0, 0, "Begin each record with its offset", 0},
    {"sb:time", KEY_TIME, 0, 0, "Begin each record with its TSC", 0},
    {"sb:switch", KEY_SWITCH, 0, 0, "Say when the flow changes process", 0},
    {"sb:warn", KEY_WARN, 0, 0, "Say where records, trace or code were lost", 0},
    {0, 0, 0, 0, "Sideband files for a raw trace:", 12},
    {"pevent", KEY_PRIMARY, "FILE[:FROM[-TO]]", 0, "The perf_event records of the traced CPU", 0},
    {"pevent:primary", 0, 0, OPTION_ALIAS, 0, 0},
    {"pevent:secondary", KEY_SECONDARY, "FILE[:FROM[-TO]]", 0,
     "The perf_event records of another CPU", 0},
    {"pevent:sample-type", KEY_NUMBER + PEVENT_SAMPLE_TYPE, "N", 0, "The events' sample_type", 0},
    {"pevent:sample-config", KEY_SAMPLE_CONFIG, "ID:N", 0, "The sample_type of one event", 0},
    {"pevent:time-zero", KEY_NUMBER + PEVENT_TIME_ZERO, "N", 0, "perf's time_zero (0)", 0},
    {"pevent:time-shift", KEY_NUMBER + PEVENT_TIME_SHIFT, "N", 0, "perf's time_shift (0)", 0},
    {"pevent:time-mult", KEY_NUMBER + PEVENT_TIME_MULT, "N", 0, "perf's time_mult (1)", 0},
    {"pevent:tsc-offset", KEY_NUMBER + PEVENT_TSC_OFFSET, "N", 0, "Apply records N ticks early", 0},
    {"pevent:kernel-start", KEY_NUMBER + PEVENT_KERNEL_START, "N", 0, "The kernel's address", 0},
    {0, 0, 0, 0, "Where the code is that sideband or a perf.data names:", 13},
    {"sysroot", KEY_PATH + PEVENT_SYSROOT, "DIR", 0, "Binaries are under DIR", 0},
    {"pevent:sysroot", 0, 0, OPTION_ALIAS, 0, 0},
    {"pevent:kcore", KEY_KCORE, "FILE[:BASE]", 0, "The kernel, as an ELF file", 0},
    {"pevent:vdso-x64", KEY_PATH + PEVENT_VDSO_X64, "FILE", 0, "The vdso of 64-bit programs", 0},
    {"pevent:vdso-x32", KEY_PATH + PEVENT_VDSO_X32, "FILE", 0, "The vdso of x32 programs", 0},
    {"pevent:vdso-ia32", KEY_PATH + PEVENT_VDSO_IA32, "FILE", 0, "The vdso of i386 programs", 0},
    {"version", KEY_VERSION, 0, 0, "Print the version", -1},
    {0, 'h', 0, OPTION_HIDDEN, 0, 0},
    {0},
};

static const uint64_t largest[PEVENT_NUMBERS] = {
    [PEVENT_SAMPLE_TYPE] = UINT64_MAX, [PEVENT_TIME_ZERO] = UINT64_MAX,
    [PEVENT_TIME_SHIFT] = 63,          [PEVENT_TIME_MULT] = UINT32_MAX,
    [PEVENT_TSC_OFFSET] = UINT64_MAX,  [PEVENT_KERNEL_START] = UINT64_MAX,
};

static const char *name_of(int key)
{
    const struct argp_option *option = option_list;

    while (option->key != key)
        option++;
    return option->name;
}

/* A field of all 64 bits may be given as a negative number. */
static uint64_t number(struct argp_state *state, int key, const char *text, uint64_t limit)
{
    bool negative = limit == UINT64_MAX && *text == '-';
    uint64_t value = 0;
    bool valid = parse_number(text + negative, &value) ||
                 (key == KEY_NUMBER + PEVENT_KERNEL_START && parse_address(text, &value));

    if (!valid || value > limit)
        argp_error(state, "--%s %s: expected a number up to %#" PRIx64, name_of(key), text, limit);
    return negative ? -value : value;
}

static void add_sample_config(struct argp_state *state, const char *text)
{
    struct decode_options *options = state->input;
    struct sample_config config = {0};
    char *copy = strdup(text), *type = copy;

    if (!copy || !ARRAY_RESERVE(options->sample_configs, 1))
        out_of_memory();
    bool valid = parse_number(strsep(&type, ":"), &config.identifier) && type &&
                 parse_number(type, &config.sample_type);
    free(copy);
    if (!valid)
        argp_error(state, "--pevent:sample-config %s: expected ID:TYPE, as in 7:0x10086", text);
    options->sample_configs.items[options->sample_configs.count++] = config;
}

static void set_number(struct decode_options *options, int which, uint64_t value)
{
    for (uint32_t i = 0; i < options->sideband.count; i++) {
        struct pevent_settings *earlier = &options->sideband.items[i].settings;
        if (!earlier->has_number[which])
            earlier->numbers[which] = value;
        earlier->has_number[which] = true;
    }
    options->settings.numbers[which] = value;
    options->settings.has_number[which] = true;
}

static void set_path(struct decode_options *options, int which, const char *path)
{
    for (uint32_t i = 0; i < options->sideband.count; i++)
        if (!options->sideband.items[i].settings.paths[which])
            options->sideband.items[i].settings.paths[which] = path;
    options->settings.paths[which] = path;
    if (which == PEVENT_SYSROOT && options->follows_code)
        image_options_set_sysroot(&options->image, path);
}

/* Processes that sideband files describe start from `kernel`; those of a perf.data from `image`. */
static void add_kernel(struct decode_options *options, const char *text)
{
    if (!options->follows_code)
        return;
    image_options_add_elf(&options->image, text);
    const struct elf_option *elf = &options->image.elves[options->image.elf_count - 1];
    options->image.stand_ins.count -= !elf->has_base;
    if (!options->kernel)
        options->kernel = ptedge_image_new();
    if (!options->kernel ||
        ptedge_image_add_elf(options->kernel, elf->path, elf->base, NULL, 0) != PTEDGE_OK)
        errx(EXIT_FAILURE, "cannot load %s", elf->path);
}

/* Cuts ":FROM[-TO]" off an argument, unless it is part of the file's name. */
static struct file_range file_range_of(char *text)
{
    struct file_range range = {.path = text, .to = UINT64_MAX};
    char *colon = strrchr(text, ':'), numbers[64], *rest = numbers;

    if (!colon || access(text, F_OK) == 0 || strlen(colon) >= sizeof numbers)
        return range;
    snprintf(numbers, sizeof numbers, "%s", colon + 1);
    range.is_partial =
        parse_number(strsep(&rest, "-"), &range.from) && (!rest || parse_number(rest, &range.to));
    if (range.is_partial)
        *colon = '\0';
    return range;
}

static error_t parse_sideband_option(int key, char *text, struct argp_state *state)
{
    struct decode_options *options = state->input;

    if (key == KEY_COMPACT || key == KEY_VERBOSE) {
        options->format.compact = key == KEY_COMPACT;
        options->format.verbose = key == KEY_VERBOSE;
    } else if (key >= KEY_FILENAME && key <= KEY_WARN) {
        options->format.filename |= key == KEY_FILENAME;
        options->format.offset |= key == KEY_OFFSET;
        options->format.time |= key == KEY_TIME;
        options->format.switches |= key == KEY_SWITCH;
        options->format.warnings |= key == KEY_WARN;
    } else if (key == KEY_PRIMARY || key == KEY_SECONDARY) {
        if (!ARRAY_RESERVE(options->sideband, 1))
            out_of_memory();
        options->sideband.items[options->sideband.count++] =
            (struct sideband_file){file_range_of(text), key == KEY_PRIMARY, options->settings};
    } else if (key == KEY_SAMPLE_CONFIG) {
        add_sample_config(state, text);
    } else if (key == KEY_KCORE) {
        add_kernel(options, text);
    } else if (key >= KEY_NUMBER && key < KEY_PATH) {
        set_number(options, key - KEY_NUMBER, number(state, key, text, largest[key - KEY_NUMBER]));
    } else if (key >= KEY_PATH && key < KEY_PATH + PEVENT_PATHS) {
        set_path(options, key - KEY_PATH, text);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

void decode_options_set_trace(struct decode_options *options, char *text, struct argp_state *state)
{
    if (options->trace.path)
        argp_error(state, "give one trace, not both %s and %s", options->trace.path, text);
    options->trace = file_range_of(text);
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct decode_options *options = state->input;
    struct ptedge_config *config = &options->image.config;

    switch (key) {
    case ARGP_KEY_INIT:
        image_options_init(&options->image);
        options->settings.numbers[PEVENT_TIME_MULT] = 1;
        options->settings.numbers[PEVENT_KERNEL_START] = UINT64_MAX;
        return 0;
    case ARGP_KEY_ARG:
        decode_options_set_trace(options, text, state);
        return 0;
    case ARGP_KEY_END:
        if (!options->trace.path)
            argp_error(state, "give a trace, or - for standard input");
        return 0;
    case 'h':
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
        return 0;
    case KEY_VERSION:
        printf("ptedge %s\n", ptedge_version());
        exit(EXIT_SUCCESS);
    case KEY_CPU:
        image_options_set_cpu(&options->image, text);
        options->cpu_is_unknown = !config->errata && strcasecmp(text, "none") != 0;
        return 0;
    case KEY_MTC_FREQUENCY:
        config->mtc_frequency = (uint8_t)number(state, key, text, UINT8_MAX);
        options->image.has_mtc_frequency = true;
        return 0;
    case KEY_NOMINAL_FREQUENCY:
        config->nominal_frequency = (uint8_t)number(state, key, text, UINT8_MAX);
        return 0;
    case KEY_CPUID_EAX:
        config->cpuid_15_eax = (uint32_t)number(state, key, text, UINT32_MAX);
        return 0;
    case KEY_CPUID_EBX:
        config->cpuid_15_ebx = (uint32_t)number(state, key, text, UINT32_MAX);
        return 0;
    default:
        return parse_sideband_option(key, text, state);
    }
}

const struct argp decode_options_argp = {.options = option_list, .parser = parse_option};

void decode_options_free(struct decode_options *options)
{
    ARRAY_FREE(options->sideband);
    ARRAY_FREE(options->sample_configs);
    ptedge_image_free(options->kernel);
    image_options_free(&options->image);
}
