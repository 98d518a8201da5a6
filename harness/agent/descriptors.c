#include "harness/agent/agent.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void keep(struct descriptors *saved, int fd)
{
    size_t i = saved->kept_count++;
    for (; i > 0 && saved->kept[i - 1] > fd; i--)
        saved->kept[i] = saved->kept[i - 1];
    saved->kept[i] = fd;
}

static void note(struct descriptors *saved, int fd)
{
    if (saved->count == MOST_DESCRIPTORS) {
        saved->complete = false;
        return;
    }
    keep(saved, fd);
    if (agent_owns(fd))
        return;
    int status_flags = fcntl(fd, F_GETFL);
    /* The harness rewinds standard input, and output is left to grow. */
    bool rewound = fd > STDERR_FILENO && (status_flags & O_ACCMODE) != O_WRONLY;
    saved->items[saved->count++] = (struct descriptor){
        .fd = fd,
        .fd_flags = fcntl(fd, F_GETFD),
        .status_flags = status_flags,
        .offset = rewound ? lseek(fd, 0, SEEK_CUR) : -1,
    };
}

/* Not with opendir, which would change the target's heap. */
void descriptors_list(struct descriptors *saved)
{
    int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    saved->complete = folder >= 0;
    if (folder < 0)
        return;
    _Alignas(struct dirent64) char buffer[2048];
    for (ssize_t size; (size = getdents64(folder, buffer, sizeof buffer)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(buffer + at);
            int fd = (int)strtol(entry->d_name, NULL, 10);
            if (entry->d_name[0] != '.' && fd != folder)
                note(saved, fd);
            at += entry->d_reclen;
        }
    }
    close(folder);
}

void descriptors_rewind(const struct descriptors *saved)
{
    for (size_t i = 0; i < saved->count; i++) {
        const struct descriptor *item = &saved->items[i];
        fcntl(item->fd, F_SETFL, item->status_flags); /* which forks share, as they do the offset */
        if (item->offset >= 0)
            lseek(item->fd, item->offset, SEEK_SET);
    }
}

bool descriptors_save(struct descriptors *saved)
{
    descriptors_list(saved);
    for (size_t i = 0; i < saved->count; i++) {
        saved->items[i].copy = agent_duplicate(saved->items[i].fd);
        if (saved->items[i].copy < 0)
            return false;
        keep(saved, saved->items[i].copy);
    }
    return saved->complete;
}

static bool close_between(unsigned first, unsigned last)
{
    return syscall(SYS_close_range, first, last, 0) == 0;
}

bool descriptors_restore(const struct descriptors *saved)
{
    for (size_t i = 0; i < saved->count; i++) {
        const struct descriptor *item = &saved->items[i];
        if (dup3(item->copy, item->fd, item->fd_flags & FD_CLOEXEC ? O_CLOEXEC : 0) < 0)
            return false;
    }
    descriptors_rewind(saved);

    unsigned next = 0;
    for (size_t i = 0; i < saved->kept_count; i++) {
        unsigned fd = (unsigned)saved->kept[i];
        if (fd > next && !close_between(next, fd - 1))
            return false;
        next = fd + 1;
    }
    return close_between(next, ~0u);
}
