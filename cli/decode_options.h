/* The options that `dump` and `flow` share: the trace, the CPU, its clocks, and sideband. */
#ifndef CLI_DECODE_OPTIONS_H
#define CLI_DECODE_OPTIONS_H

#include "base/array.h"
#include "cli/image_options.h"

/* The --pevent:* options that hold a number. */
enum pevent_number {
    PEVENT_SAMPLE_TYPE,
    PEVENT_TIME_ZERO,
    PEVENT_TIME_SHIFT,
    PEVENT_TIME_MULT,
    PEVENT_TSC_OFFSET,
    PEVENT_KERNEL_START,
    PEVENT_NUMBERS
};

/* ... and those that hold a path. */
enum pevent_path {
    PEVENT_SYSROOT,
    PEVENT_VDSO_X64,
    PEVENT_VDSO_X32,
    PEVENT_VDSO_IA32,
    PEVENT_PATHS
};

struct pevent_settings {
    uint64_t numbers[PEVENT_NUMBERS];
    bool has_number[PEVENT_NUMBERS];
    const char *paths[PEVENT_PATHS];
};

/* A sideband file takes each setting from the last such option before it, else the first after. */
struct sideband_file {
    const char *argument; /* FILE[:FROM[-TO]] */
    bool primary;
    struct pevent_settings settings;
};

struct sample_config {
    uint64_t identifier, sample_type;
};

struct sideband_format {
    bool compact, verbose, filename, offset, time;
};

struct decode_options {
    /* The caller sets these two, and zeroes the rest. */
    bool follows_code; /* true for `flow`, whose sideband loads code */
    bool quiet;        /* leave out the "[cpu N]" and "[thread N]" lines of a perf.data */

    const char *trace;          /* TRACE[:FROM[-TO]] */
    struct image_options image; /* add code to it; its `config` has the CPU and the clocks */
    bool cpu_is_unknown;        /* --cpu names a model whose errata we do not know */
    bool has_mtc_frequency;
    struct sideband_format format;
    bool show_warnings, show_switches;
    ARRAY(struct sideband_file) sideband;
    ARRAY(struct sample_config) sample_configs;
    struct pevent_settings settings; /* as the last options left them */
    ptedge_image *kernel;            /* from --pevent:kcore, or NULL */
};

/* An argp child that takes the TRACE argument too. Its input is a struct decode_options, whose
 * `image` is ready once parsing has begun. */
extern const struct argp decode_options_argp;

void decode_options_set_trace(struct decode_options *options, const char *text,
                              struct argp_state *state);
void decode_options_free(struct decode_options *options);

#endif
