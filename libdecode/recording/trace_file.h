/* A file or a pipe that a user names. Each function says what failed before it returns an error. */
#ifndef LIBDECODE_RECORDING_TRACE_FILE_H
#define LIBDECODE_RECORDING_TRACE_FILE_H

#include "libdecode/tools.h"

/* A range of a file, in memory. All zero is an empty one. */
struct mapped_bytes {
    const uint8_t *bytes;
    size_t size;
    uint8_t *mapping;
    size_t mapping_size, released;
};

struct trace_file {
    const char *path;
    const struct ptedge_recording_options *options; /* for messages */
    int descriptor;
    bool is_seekable;
    uint64_t size;    /* if it is */
    uint8_t head[16]; /* its first bytes, which a pipe has then given up */
    size_t head_size;
};

/* Gives a message to the caller of the library, and returns `status`. */
__attribute__((format(printf, 3, 4))) enum ptedge_status
trace_file_say(const struct trace_file *input, enum ptedge_status status, const char *format, ...);

/* Opens a file, or standard input for "-"; for a folder, its file "data". Close it in any case. */
enum ptedge_status trace_file_open(struct trace_file *input, const char *path,
                                   const struct ptedge_recording_options *options);
void trace_file_close(struct trace_file *input);

/* Gives all the bytes to `take`, piece by piece, until that fails. A pipe has them only once. */
enum ptedge_status trace_file_read(struct trace_file *input,
                                   enum ptedge_status (*take)(void *context, const void *bytes,
                                                              size_t size),
                                   void *context);

/* Opens `copy` as a new file in $TMPDIR that has no name. Close it in any case. */
enum ptedge_status trace_file_open_copy(struct trace_file *copy, const struct trace_file *original);
enum ptedge_status trace_file_append(void *copy, const void *bytes, size_t size);

/* Puts such a copy in the place of a pipe. */
enum ptedge_status trace_file_make_seekable(struct trace_file *input);

/* `range` may be NULL. The bytes outlive the file. */
enum ptedge_status trace_file_map(struct trace_file *input, const struct file_range *range,
                                  struct mapped_bytes *contents);

/* Lets the memory before `offset` go. It can still be read. */
void mapped_bytes_release(struct mapped_bytes *contents, uint64_t offset);
void mapped_bytes_unmap(struct mapped_bytes *contents);

#endif
