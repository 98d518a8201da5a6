/* Inputs that another program has put in a file. */
#ifndef FEEDBACK_INPUT_H
#define FEEDBACK_INPUT_H

#include "base/array.h"
#include "base/index.h"
#include "harness/target.h"

/* All zero is an empty buffer. */
typedef ARRAY(uint8_t) input_buffer;

/* Reads all of standard input, from its start if it is a file. */
bool input_read(input_buffer *buffer, struct target_input *input, struct error *error);

/* For a single run, whose input is also the `start_input`. With -f and nothing on standard input,
 * it is what the file holds. */
bool input_read_single(struct target_options *options, input_buffer *buffer, struct error *error);

/* Reads all of a file. The error does not name it. */
bool input_read_file(const char *path, input_buffer *buffer, struct target_input *input,
                     struct error *error);

/* If standard input is a pipe, reads it to its end and puts a file with those bytes in its place.
 */
bool input_replace_pipe(struct error *error);

/* Whether this is where AFL++, libFuzzer or a runner would have saved a crash. */
bool input_is_named_as_crash(const char *path);

/* A copy of the file that a target reads, as a run may rewrite or delete it before it is repeated.
 * All zero holds none. */
struct input_backup {
    const char *path;
    input_buffer saved, found;
    struct index others; /* the names like PATH.* that have been there before a run */
};

/* Holds none afterwards if `path` is NULL, or cannot be read. */
void input_backup_save(struct input_backup *backup, const char *path);

/* Writes the file again if it has changed. */
bool input_backup_restore(struct input_backup *backup, struct error *error);

/* After a run: removes the files named PATH.* that it made. Others in the folder may be anyone's.
 */
void input_backup_tidy(struct input_backup *backup);

void input_backup_free(struct input_backup *backup);

/* Writes the input, or else the backup, or else standard input, to a file in `folder` that is named
 * by its hash, and the reason to the same name with ".txt". False with errno set. */
bool input_keep(const char *folder, const struct target_input *input,
                const struct input_backup *backup, const char *reason);

#endif
