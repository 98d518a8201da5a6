#include "base/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static bool name_draft(struct whole_file *file)
{
    const char *slash = strrchr(file->path, '/');
    int folder_length = slash ? (int)(slash + 1 - file->path) : 0;
    uint32_t random;

    if (getrandom(&random, sizeof random, 0) < 0)
        return false;
    errno = ENAMETOOLONG;
    return snprintf(file->draft, PATH_MAX, "%.*s.ptedge-%08x", folder_length, file->path, random) <
           PATH_MAX;
}

static bool resolve(struct whole_file *file, const char *path, const struct stat *existing)
{
    if (existing && S_ISREG(existing->st_mode))
        return realpath(path, file->path) != NULL;
    errno = !existing ? ENAMETOOLONG : S_ISDIR(existing->st_mode) ? EISDIR : ESPIPE;
    return !existing && snprintf(file->path, PATH_MAX, "%s", path) < PATH_MAX;
}

bool whole_file_open(struct whole_file *file, const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;

    file->stream = NULL;
    if ((!exists && errno != ENOENT) || !resolve(file, path, exists ? &status : NULL) ||
        !name_draft(file) || !(file->stream = fopen(file->draft, "w+xe")))
        return false;
    if (exists)
        fchmod(fileno(file->stream), status.st_mode & ACCESSPERMS);
    return true;
}

static bool flush(FILE *stream)
{
    return fflush(stream) == 0 && !ferror(stream);
}

bool whole_file_sync(struct whole_file *file)
{
    return flush(file->stream) && fsync(fileno(file->stream)) == 0;
}

bool whole_file_commit(struct whole_file *file)
{
    if (!flush(file->stream) || rename(file->draft, file->path) != 0) {
        whole_file_discard(file);
        return false;
    }
    fclose(file->stream);
    file->stream = NULL;
    return true;
}

void whole_file_discard(struct whole_file *file)
{
    int cause = errno;

    if (file->stream) {
        fclose(file->stream);
        unlink(file->draft);
    }
    file->stream = NULL;
    errno = cause;
}
