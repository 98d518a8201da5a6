/* A library's input, read from standard input. */
#ifndef FEEDBACK_INPUT_H
#define FEEDBACK_INPUT_H

#include "harness/target.h"
#include "libdecode/util/array.h"

/* All zero is an empty buffer. */
typedef ARRAY(uint8_t) input_buffer;

/* Reads all of standard input, from its start if it is a file. Says why if it returns false. */
bool input_read(input_buffer *buffer, struct target_input *input);

#endif
