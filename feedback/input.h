/* Inputs that another program has put in a file. */
#ifndef FEEDBACK_INPUT_H
#define FEEDBACK_INPUT_H

#include "base/array.h"
#include "harness/target.h"

/* All zero is an empty buffer. */
typedef ARRAY(uint8_t) input_buffer;

/* Reads all of standard input, from its start if it is a file. Says why if it returns false. */
bool input_read(input_buffer *buffer, struct target_input *input);

/* A copy of the file that a target reads, as a run may rewrite or delete it before it is repeated.
 * All zero holds none. */
struct input_backup {
    const char *path;
    input_buffer saved, found;
};

/* Holds none afterwards if `path` is NULL, or cannot be read. */
void input_backup_save(struct input_backup *backup, const char *path);

/* Writes the file again if it has changed. */
bool input_backup_restore(struct input_backup *backup, struct error *error);

void input_backup_free(struct input_backup *backup);

#endif
