/* Recordings: a raw trace or a perf.data, from a file or a pipe. */
#ifndef PTEDGE_RECORDING_H
#define PTEDGE_RECORDING_H

#include "coverage.h"

typedef struct ptedge_recording ptedge_recording;

/* All zero is the default. What the pointers refer to must outlive the recording. */
struct ptedge_recording_options {
    const char *sysroot;         /* the binaries that a perf.data names are under this folder */
    const char *const *binaries; /* ELF files to use for them, matched by build-id or by name */
    size_t binary_count;
    /* Gets each warning, and the reason for each failure but a lack of memory. The text names the
     * file, and may hold any bytes that the recording does. */
    void (*message)(void *context, const char *text);
    void (*progress)(void *context, uint64_t bytes); /* of trace decoded so far */
    void *context;
    uint64_t reserved[6]; /* zero */
};

struct ptedge_recording_info {
    struct ptedge_config config; /* as recorded; all zero for a raw trace */
    uint64_t size;               /* of the trace; 0 for a raw trace in a pipe */
    bool is_perf_data;
};

#define PTEDGE_NO_ID UINT32_MAX

/* An unbroken stretch of one CPU's or one thread's packets. A raw trace is one part. */
struct ptedge_part {
    const uint8_t *bytes;
    size_t size;
    uint32_t cpu, tid;     /* PTEDGE_NO_ID where it is not one CPU's, or not one thread's */
    bool starts_at_packet; /* known to, so it can be read without a sync */
    bool after_gap;
};

/* Opens a recording, and tells its kind by its content; the path "-" is standard input. A raw trace
 * ran in `image`. Each process of a perf.data has that code too, under the code that it mapped. The
 * image must outlive the recording, and `options` may be NULL. A perf.data that is cut short or
 * damaged gives what comes before that, with a warning. */
PTEDGE_API enum ptedge_status ptedge_recording_open(const char *path, ptedge_image *image,
                                                    const struct ptedge_recording_options *options,
                                                    ptedge_recording **recording);
PTEDGE_API void ptedge_recording_close(ptedge_recording *recording);

/* It lives as long as the recording. */
PTEDGE_API const struct ptedge_recording_info *
ptedge_recording_info(const ptedge_recording *recording);

/* Feeds the whole recording to a decoder that was made with its configuration, and ends the
 * decoder's streams. The decoder is left with the image that the recording was opened with. */
PTEDGE_API enum ptedge_status ptedge_recording_decode(ptedge_recording *recording,
                                                      ptedge_coverage *coverage);

/* Gives the next part, for the iterators, or PTEDGE_END. It lasts until the next call. Its bytes
 * are a mapping of the file or of a copy in $TMPDIR, so the file must not shrink meanwhile. */
PTEDGE_API enum ptedge_status ptedge_recording_next(ptedge_recording *recording,
                                                    const struct ptedge_part **part);

/* The image in which the packet at `offset` of the current part ran. With another process, or where
 * code was replaced, it is another image or this call changes it. It lives as long as the
 * recording. Ask at offset 0, and then after each item of a flow, with the offset of
 * ptedge_flow_state; offsets must not go down. */
PTEDGE_API enum ptedge_status ptedge_recording_image(ptedge_recording *recording, uint64_t offset,
                                                     ptedge_image **image);

#endif
