/* Gives each of the target's processes its own image of the code. */
#include "harness/state.h"

/* The newest first, as that is most often the one, and as pids are used again. */
static struct address_space *find(const struct source_host *host, pid_t pid)
{
    for (uint32_t i = host->spaces.count; i-- > 0;)
        if (host->spaces.items[i].pid == pid)
            return &host->spaces.items[i];
    return NULL;
}

static bool is_alive(const struct address_space *space)
{
    return space && !space->ended;
}

void source_fork(struct source_host *host, pid_t parent, pid_t child)
{
    if (is_alive(find(host, child)))
        return;
    const struct address_space *origin = find(host, parent);
    if (!origin)
        origin = host->spaces.items;
    parent = origin->pid;
    ptedge_image *image = ptedge_image_copy(origin->image);
    if (!image || !ARRAY_RESERVE(host->spaces, 1)) {
        ptedge_image_free(image);
        host->sink_failed = true;
        return;
    }
    host->spaces.items[host->spaces.count++] = (struct address_space){.pid = child, .image = image};
    if (host->sink.fork)
        host->sink.fork(host->sink.context, parent, child);
}

void source_execve(struct source_host *host, pid_t pid)
{
    ptedge_image_remove(spaces_image(host, pid), 0, UINT64_MAX, NULL);
    if (host->sink.exec)
        host->sink.exec(host->sink.context, pid);
}

void source_exit(struct source_host *host, pid_t pid)
{
    struct address_space *space = find(host, pid);
    if (space && space != host->spaces.items)
        space->ended = true;
}

ptedge_image *spaces_image(struct source_host *host, pid_t pid)
{
    const struct address_space *space = find(host, pid);
    if (is_alive(space))
        return space->image;
    source_fork(host, 0, pid);
    return spaces_last_image(host, pid);
}

ptedge_image *spaces_last_image(const struct source_host *host, pid_t pid)
{
    const struct address_space *space = find(host, pid);
    return (space ? space : host->spaces.items)->image;
}

void spaces_end_others(struct source_host *host, pid_t survivor)
{
    for (uint32_t i = 1; i < host->spaces.count; i++)
        host->spaces.items[i].ended |= host->spaces.items[i].pid != survivor;
}

void spaces_free_ended(struct source_host *host)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < host->spaces.count; i++) {
        if (host->spaces.items[i].ended)
            ptedge_image_free(host->spaces.items[i].image);
        else
            host->spaces.items[kept++] = host->spaces.items[i];
    }
    host->spaces.count = kept;
}
