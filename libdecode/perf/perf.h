/* Reads the Intel PT in a perf.data, and finds the code that each byte of it ran in. Memory grows
 * with the records of mappings and switches, not with the trace. */
#ifndef LIBDECODE_PERF_PERF_H
#define LIBDECODE_PERF_PERF_H

#include "libdecode/packet/clock.h"
#include "libdecode/perf/format.h"
#include "ptedge.h"

#define PERF_MAX_RECORDS (UINT32_C(1) << 25)  /* of each kind that is kept */
#define PERF_MAX_MAPPINGS (UINT32_C(1) << 22) /* summed over the distinct address spaces */

struct perf_paths {
    const char *const *items;
    size_t count;
};

/* All but `image` may be zero. What the pointers refer to must outlive the file. */
struct perf_options {
    const ptedge_image *image; /* every process has this code, under its own */
    const char *sysroot;
    struct perf_paths stand_ins; /* ELF files, matched by build-id or else by name */
    const char *vdso, *vdso32;   /* the user's, tried first */
    struct perf_paths caches;    /* folders laid out as perf's ~/.debug */
    /* This machine's vdso, which serves if its build-id or else the kernel release matches. */
    const char *own_vdso, *own_release;

    void *context;
    /* Gets each warning, and the reason for each failure but a lack of memory. */
    void (*say)(void *context, const char *text);
    /* Gets the kernel's records, in the order of the file. */
    void (*visit)(void *context, uint64_t offset, uint64_t tsc, const struct perf_record *record);
    void (*code)(void *context, ptedge_image *image, struct ptedge_location *start,
                 const uint8_t *bytes, size_t size); /* as in struct recording_extras */
};

/* An unbroken stretch of one CPU's or one thread's packets. */
struct perf_part {
    uint32_t cpu, tid; /* `cpu` is PERF_NONE for a thread's */
    uint64_t size;
    bool after_gap; /* so it may start inside a packet */
    uint32_t first_span, span_count;
    bool loses_rest; /* it is its stream's last, but the program ran on */
};

struct perf_info {
    struct ptedge_config config;
    bool traces_branches, traces_kernel;
    bool lacks_filters; /* it was recorded with address filters that `config` does not have */
    const struct perf_part *parts;
    uint32_t part_count; /* at least 1 */
    uint64_t trace_size;
};

struct perf_file;

bool perf_has_magic(const void *bytes, size_t size);

/* Reads all but the trace itself. The descriptor must be seekable, and stay open for reading. A
 * file that is cut short or damaged gives what comes before that, with a warning. */
enum ptedge_status perf_open(int descriptor, const struct perf_options *options,
                             struct perf_file **file);

/* Frees the images too. Takes NULL. */
void perf_close(struct perf_file *file);

const struct perf_info *perf_info(const struct perf_file *file);

/* Copies bytes of a part, which must have them. */
enum ptedge_status perf_read(struct perf_file *file, const struct perf_part *part, uint64_t offset,
                             void *bytes, size_t size);

/* A position in a part. Set `file` and `part`, and zero the rest. */
struct perf_cursor {
    struct perf_file *file;
    const struct perf_part *part;
    uint64_t offset;

    uint64_t time, image_until;
    struct trace_clock clock;
    uint8_t item_bytes;
    bool needs_psb;
};

/* Moves over some of `bytes`, which are those at the cursor, and gives the image that they ran in.
 * Pass at least two packets' worth, or all that the part has left. NULL if out of memory. */
ptedge_image *perf_advance(struct perf_cursor *cursor, const uint8_t *bytes, size_t size);

/* Feeds all parts to a decoder, which must be freed before the file. `progress` may be NULL. */
enum ptedge_status perf_decode(struct perf_file *file, ptedge_coverage *coverage,
                               void (*progress)(void *context, uint64_t bytes), void *context);

#endif
