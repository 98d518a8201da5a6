/* -f: the input goes to a path of the user's. What was there is put back at the end. */
#include "harness/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

bool file_copy(int to, int from)
{
    off_t offset = 0;
    ssize_t size = lseek(to, 0, SEEK_SET) == 0;
    while (size > 0)
        size = sendfile(to, from, &offset, TARGET_MAX_INPUT);
    return size == 0 && ftruncate(to, offset) == 0 && lseek(to, 0, SEEK_SET) == 0;
}

bool fixed_file_open(struct input_place *place, const char *path, struct error *error)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return error_set(error, "-f %s is no regular file%s", path,
                         S_ISCHR(status.st_mode) ? "; for a terminal, give --terminal" : "");
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && exists)
        place->earlier = memfd_create("earlier", MFD_CLOEXEC);
    place->is_fixed = fd >= 0 && (!exists || file_copy(place->earlier, fd)) &&
                      realpath(path, place->path) != NULL;
    if (!place->is_fixed)
        error_set(error, "cannot write the input to %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return place->is_fixed;
}

/* Each time by its name, as the target may have removed or replaced it. */
bool fixed_file_reopen(struct input_place *place)
{
    if (place->fd >= 0)
        close(place->fd);
    place->fd = open(place->path, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC, 0600);
    return place->fd >= 0;
}

void fixed_file_close(struct input_place *place)
{
    if (place->is_fixed && place->earlier < 0)
        unlink(place->path);
    else if (place->is_fixed && fixed_file_reopen(place))
        file_copy(place->fd, place->earlier);
    if (place->earlier >= 0)
        close(place->earlier);
}
