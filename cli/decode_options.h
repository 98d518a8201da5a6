/* The options that `dump` and `flow` share: the trace, the CPU, its clocks, and sideband. */
#ifndef CLI_DECODE_OPTIONS_H
#define CLI_DECODE_OPTIONS_H

#include "base/array.h"
#include "cli/image_options.h"
#include "cli/sideband_print.h"

struct decode_options {
    /* The caller sets these two, and zeroes the rest. */
    bool follows_code; /* true for `flow`, whose sideband loads code */
    bool quiet;        /* leave out the "[cpu N]" and "[thread N]" lines of a perf.data */

    struct file_range trace;
    struct image_options image; /* add code to it; its `config` has the CPU and the clocks */
    bool cpu_is_unknown;        /* --cpu names a model whose errata we do not know */
    struct sideband_format format;
    /* Each takes a setting from the last such option before it, else from the first after. */
    ARRAY(struct sideband_file) sideband;
    ARRAY(struct sample_config) sample_configs;
    struct pevent_settings settings; /* as the last options left them */
    ptedge_image *kernel;            /* from --pevent:kcore, or NULL */
};

/* An argp child that takes the TRACE argument too. Its input is a struct decode_options, whose
 * `image` is ready once parsing has begun. */
extern const struct argp decode_options_argp;

void decode_options_set_trace(struct decode_options *options, char *text, struct argp_state *state);
void decode_options_free(struct decode_options *options);

#endif
