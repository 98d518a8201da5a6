/* Notices a target that is overwritten while it runs. Its processes would run a mix of two files,
 * and crash for no fault of the input's. */
#include "harness/state.h"

void files_watch(struct target *target)
{
    const struct source_host *host = &target->host;
    target->watched.count = 0;
    for (uint32_t i = 0; i < host->at_entry.count && ARRAY_RESERVE(target->watched, 1); i++) {
        struct watched_file *file = &target->watched.items[target->watched.count];
        file->path = host->at_entry.items[i].path;
        target->watched.count += file->path[0] == '/' && stat(file->path, &file->status) == 0;
    }
}

static bool check(const char *path, const struct stat *then, bool replaced, struct error *error)
{
    struct stat now;
    if (stat(path, &now) != 0)
        return true;
    bool changed = now.st_dev != then->st_dev || now.st_ino != then->st_ino
                       ? replaced
                       : now.st_size != then->st_size ||
                             now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
                             now.st_mtim.tv_nsec != then->st_mtim.tv_nsec;
    return !changed ||
           error_set(error, "'%s' has changed since the target started; start again, or use a copy",
                     path);
}

bool files_check(struct target *target, bool replaced, struct error *error)
{
    bool same = check(target->program.path, &target->program_status, replaced, error);
    for (uint32_t i = 0; same && target->root.ready && i < target->watched.count; i++)
        same = check(target->watched.items[i].path, &target->watched.items[i].status, false, error);
    return same;
}
