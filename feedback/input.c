#include "feedback/input.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define READ_SIZE 65536

/* Sets errno if it fails: to EFBIG past the limit of an input. */
static bool read_all(int fd, input_buffer *buffer)
{
    ssize_t size = 0;

    buffer->count = 0;
    do {
        buffer->count += (uint32_t)size;
        if (buffer->count > TARGET_MAX_INPUT) {
            errno = EFBIG;
            return false;
        }
        size = ARRAY_RESERVE(*buffer, READ_SIZE)
                   ? TEMP_FAILURE_RETRY(read(fd, buffer->items + buffer->count, READ_SIZE))
                   : -1;
    } while (size > 0);
    return size == 0;
}

bool input_read(input_buffer *buffer, struct target_input *input)
{
    lseek(STDIN_FILENO, 0, SEEK_SET);
    bool done = read_all(STDIN_FILENO, buffer);
    if (!done && errno == EFBIG)
        warnx("standard input is longer than the limit of %zu MiB", TARGET_MAX_INPUT >> 20);
    else if (!done)
        warn("cannot read standard input");
    *input = (struct target_input){buffer->items, buffer->count};
    return done;
}

static bool read_file(const char *path, input_buffer *buffer)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return false;
    /* Reading a pipe would take the input from the target. */
    bool done = lseek(fd, 0, SEEK_SET) == 0 && read_all(fd, buffer);
    close(fd);
    return done;
}

void input_backup_save(struct input_backup *backup, const char *path)
{
    backup->path = path && read_file(path, &backup->saved) ? path : NULL;
}

bool input_backup_restore(struct input_backup *backup, struct error *error)
{
    const input_buffer *saved = &backup->saved;

    if (!backup->path ||
        (read_file(backup->path, &backup->found) && backup->found.count == saved->count &&
         memcmp(backup->found.items, saved->items, saved->count) == 0))
        return true;
    FILE *file = fopen(backup->path, "we");
    bool written = file && fwrite(saved->items, 1, saved->count, file) == saved->count;
    if (file && fclose(file) == 0 && written)
        return true;
    snprintf(error->text, sizeof error->text,
             "the target changed its input, and %s cannot be written again: %s", backup->path,
             strerror(errno));
    return false;
}

void input_backup_free(struct input_backup *backup)
{
    ARRAY_FREE(backup->saved);
    ARRAY_FREE(backup->found);
}
