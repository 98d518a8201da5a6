/* The options that say what code a recorded trace ran in, and on what CPU. */
#ifndef CLI_IMAGE_OPTIONS_H
#define CLI_IMAGE_OPTIONS_H

#include "base/array.h"
#include "ptedge.h"

#include <argp.h>

struct elf_option {
    char *path;
    uint64_t base;
    bool has_base;
};

struct image_options {
    ptedge_image *image;         /* the code of --elf, --raw and --pages, with --filter applied */
    struct ptedge_config config; /* from --cpu and --filter */
    bool has_code, has_cpu, has_cache_size, has_mtc_frequency;
    const char *sysroot; /* NULL if not given */
    size_t cache_size;
    struct elf_option *elves;
    size_t elf_count;
    ARRAY(const char *) stand_ins; /* those with no base, for the files that a perf.data names */
    struct ptedge_filter *filters; /* every --filter */
    size_t filter_count;
};

/* An argp child whose input is a struct image_options, which it initialises. It loads code as it
 * parses, and exits with a message if it cannot. */
extern const struct argp image_options_argp;

void image_options_free(struct image_options *options);

/* The pieces, for commands that spell the options otherwise. Each exits with a message on error. */
void image_options_init(struct image_options *options);
void image_options_add_elf(struct image_options *options, const char *text);
void image_options_add_raw(struct image_options *options, const char *text);
void image_options_add_pages(struct image_options *options, const char *text);
void image_options_add_filter(struct image_options *options, const char *text);
void image_options_set_cpu(struct image_options *options, const char *text);
void image_options_set_sysroot(struct image_options *options, const char *text);

/* What to tell the user of a trace in which no code was followed. */
const char *image_options_advice(const struct image_options *options, bool is_perf_data);

#endif
