/* Keeps the end of what a run writes to standard error, under explains_crashes. */
#include "harness/state.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define KEPT_BYTES (1 << 20)

bool errors_are_kept(const struct target *target)
{
    return target->options.explains_crashes && !target->options.show_output;
}

void errors_clear(struct target *target)
{
    int fd = keeper_fd(&target->keeper, CHANNEL_ERRORS);
    /* With O_APPEND it does not matter where a snapshot puts the offset back to. */
    if (errors_are_kept(target) && ftruncate(fd, 0) == 0)
        fcntl(fd, F_SETFL, O_APPEND);
}

void errors_trim(struct target *target)
{
    int fd = keeper_fd(&target->keeper, CHANNEL_ERRORS);
    struct stat status;
    if (errors_are_kept(target) && fstat(fd, &status) == 0 && status.st_size > KEPT_BYTES)
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, status.st_size - KEPT_BYTES);
}

const char *target_errors(struct target *target, char *text, size_t size)
{
    int fd = keeper_fd(&target->keeper, CHANNEL_ERRORS);
    off_t room = (off_t)size - 1, written = lseek(fd, 0, SEEK_END);
    ssize_t length = pread(fd, text, size - 1, written > room ? written - room : 0);
    for (ssize_t i = 0; i < length; i++)
        if (!text[i])
            text[i] = '\n';
    text[length > 0 ? length : 0] = '\0';
    char *qemus = strstr(text, "qemu: uncaught target signal");
    if (qemus)
        *qemus = '\0';
    return text;
}
