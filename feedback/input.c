#include "feedback/input.h"

#include <err.h>
#include <errno.h>
#include <unistd.h>

#define READ_SIZE 65536

bool input_read(input_buffer *buffer, struct target_input *input)
{
    ssize_t size = 0;

    lseek(STDIN_FILENO, 0, SEEK_SET);
    buffer->count = 0;
    do {
        buffer->count += (uint32_t)size;
        if (buffer->count > TARGET_MAX_INPUT) {
            warnx("standard input is longer than the limit of %zu MiB", TARGET_MAX_INPUT >> 20);
            return false;
        }
        size =
            ARRAY_RESERVE(*buffer, READ_SIZE)
                ? TEMP_FAILURE_RETRY(read(STDIN_FILENO, buffer->items + buffer->count, READ_SIZE))
                : -1;
    } while (size > 0);
    if (size < 0)
        warn("cannot read standard input");
    *input = (struct target_input){buffer->items, buffer->count};
    return size == 0;
}
