/* Files named on the command line. Each function says what failed before it returns false. */
#ifndef CLI_INPUT_FILE_H
#define CLI_INPUT_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Opens a file, or standard input for "-"; for a folder, its file "data". Returns -1 on failure. */
int input_file_open(const char *path);

/* A new file in $TMPDIR that has no name. Returns -1 on failure. */
int input_temporary(void);

/* Appends to a file from input_temporary. */
bool input_append(int temporary, const void *bytes, size_t size);

/* Copies `head` and all that is left in `descriptor` to a temporary file, so that a pipe can be
 * read in any order. Returns that file, or -1. */
int input_spool(int descriptor, const char *name, const void *head, size_t head_size);

/* A range of a file, in memory. All zero is an empty one. */
struct input_bytes {
    const uint8_t *bytes;
    size_t size;
    uint8_t *mapping;
    size_t mapping_size, released;
};

bool input_map(struct input_bytes *input, int descriptor, const char *name, uint64_t offset,
               uint64_t size);

/* Lets the memory before `offset` go. It can still be read. */
void input_release(struct input_bytes *input, uint64_t offset);
void input_unmap(struct input_bytes *input);

/* An argument FILE[:FROM[-TO]], opened and mapped. FILE may be "-" or a pipe. */
struct input_range {
    char *path;
    int descriptor; /* of a regular file */
    bool has_range;
    struct input_bytes contents;
};

bool input_range_open(struct input_range *range, const char *argument);

/* Also after a failed open. */
void input_range_close(struct input_range *range);

#endif
