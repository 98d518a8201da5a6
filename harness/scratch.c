#include "harness/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* The maker's pid and a number. They have one length and are all digits, so that a target that
 * parses the path has one map for it. */
#define NAME_FORMAT "ptedge-%07d-%04u"
#define NAME_PATTERN "ptedge-[0-9][0-9][0-9][0-9][0-9][0-9][0-9]-[0-9][0-9][0-9][0-9]"
#define MOST_FOLDERS 10000

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

void scratch_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* The pid covers the moment before the lock is taken, and the lock a maker in another container. */
static void remove_if_abandoned(const char *path)
{
    pid_t maker = (pid_t)strtol(strrchr(path, '/') + strlen("/ptedge-"), NULL, 10);
    struct stat status;
    int fd = kill(maker, 0) != 0 && errno == ESRCH ? open_folder(path) : -1;
    if (fd < 0)
        return;
    if (fstat(fd, &status) == 0 && status.st_uid == geteuid() && flock(fd, LOCK_EX | LOCK_NB) == 0)
        scratch_remove(path);
    close(fd);
}

static void remove_abandoned(const char *parent)
{
    char pattern[PATH_MAX + sizeof NAME_PATTERN];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/" NAME_PATTERN, parent);
    if (strpbrk(parent, "*?[\\") || glob(pattern, GLOB_NOSORT, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        remove_if_abandoned(found.gl_pathv[i]);
    globfree(&found);
}

int scratch_make(const char *parent, char path[PATH_MAX])
{
    /* A name is not used again soon, as its last owner may remove it twice. */
    static _Atomic unsigned made;
    char absolute[PATH_MAX];
    int fd = -1;
    if (realpath(parent, absolute)) {
        remove_abandoned(absolute);
        errno = EEXIST;
    }
    for (unsigned i = 0; fd < 0 && errno == EEXIST && i < MOST_FOLDERS; i++) {
        if (snprintf(path, PATH_MAX, "%s/" NAME_FORMAT, absolute, getpid(),
                     made++ % MOST_FOLDERS) >= PATH_MAX)
            errno = ENAMETOOLONG;
        else if (mkdir(path, 0700) == 0)
            fd = open_folder(path);
    }
    if (fd >= 0)
        flock(fd, LOCK_SH);
    else
        path[0] = '\0';
    return fd;
}
