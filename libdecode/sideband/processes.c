#include "libdecode/sideband/processes.h"

#include "libdecode/image/store.h"

#include <limits.h>
#include <string.h>

void sideband_processes_free(struct sideband_processes *processes)
{
    for (uint32_t i = 0; i < processes->all.count; i++)
        ptedge_image_free(processes->all.items[i].image);
    ARRAY_FREE(processes->all);
    index_free(&processes->by_pid);
    ptedge_image_free(processes->empty);
}

uint32_t sideband_process_start(struct sideband_processes *processes, uint32_t pid, uint32_t parent)
{
    struct sideband_process process = {.pid = pid, .vdso = PEVENT_PATHS};

    /* Copies share the files that they have read. */
    if (!processes->kernel)
        processes->kernel = processes->empty = ptedge_image_new();
    const ptedge_image *code = parent ? processes->all.items[parent - 1].image : processes->kernel;
    if (!code || !(process.image = ptedge_image_copy(code)) || !ARRAY_RESERVE(processes->all, 1) ||
        !index_add(&processes->by_pid, index_hash(pid, 0), processes->all.count + 1)) {
        ptedge_image_free(process.image);
        processes->out_of_memory = true;
        return 0;
    }
    processes->all.items[processes->all.count] = process;
    return ++processes->all.count;
}

uint32_t sideband_process_find(struct sideband_processes *processes, uint32_t pid)
{
    struct index_search search = index_search(&processes->by_pid, index_hash(pid, 0));
    uint32_t newest = 0;

    for (uint32_t id; (id = index_next(&search));)
        if (processes->all.items[id - 1].pid == pid && id > newest)
            newest = id;
    return newest ? newest : sideband_process_start(processes, pid, 0);
}

static enum pevent_path vdso_for(ptedge_image *image, const char *path)
{
    const struct ptedge_module *module;

    if (ptedge_image_module(image, path, &module) != PTEDGE_OK)
        return PEVENT_PATHS;
    const struct image_elf *elf = (const struct image_elf *)module;
    if (elf->is_64_bit)
        return PEVENT_VDSO_X64;
    return elf->is_i386 ? PEVENT_VDSO_IA32 : PEVENT_VDSO_X32;
}

enum ptedge_status sideband_process_map(struct sideband_processes *processes,
                                        const struct pevent_settings *settings,
                                        const struct perf_record *record)
{
    uint32_t id = sideband_process_find(processes, record->body.mmap.pid);
    if (!id)
        return PTEDGE_ERROR_MEMORY;
    struct sideband_process *process = &processes->all.items[id - 1];
    const char *path = record->name, *sysroot = settings->paths[PEVENT_SYSROOT];
    char rooted[PATH_MAX];

    if (strcmp(path, "[vdso]") == 0) {
        if (process->vdso == PEVENT_PATHS || !(path = settings->paths[process->vdso]))
            return PTEDGE_ERROR_FORMAT;
    } else if (*path == '[' || strcmp(path, "//anon") == 0 || strstr(path, " (deleted)")) {
        return PTEDGE_ERROR_NO_CODE;
    } else if (sysroot) {
        if (snprintf(rooted, sizeof rooted, "%s%s", sysroot, path) >= PATH_MAX)
            return PTEDGE_ERROR_FILE;
        path = rooted;
    }
    enum ptedge_status status =
        ptedge_image_add_mapping(process->image, path, record->body.mmap.offset,
                                 record->body.mmap.size, record->body.mmap.address, NULL, 0);
    if (status == PTEDGE_OK && process->vdso == PEVENT_PATHS)
        process->vdso = vdso_for(process->image, path);
    return status;
}
