#include "cli/sideband_processes.h"

#include "cli/memory.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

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
        !index_add(&processes->by_pid, index_hash(pid, 0), processes->all.count + 1))
        out_of_memory();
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

static enum pevent_path vdso_for(const char *path)
{
    enum pevent_path vdso = PEVENT_PATHS;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    GElf_Ehdr header;

    if (descriptor < 0)
        return vdso;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    if (elf && gelf_getehdr(elf, &header)) {
        if (header.e_ident[EI_CLASS] == ELFCLASS64)
            vdso = PEVENT_VDSO_X64;
        else
            vdso = header.e_machine == EM_386 ? PEVENT_VDSO_IA32 : PEVENT_VDSO_X32;
    }
    elf_end(elf);
    close(descriptor);
    return vdso;
}

enum ptedge_status sideband_process_map(struct sideband_processes *processes,
                                        const struct pevent_settings *settings,
                                        const struct perf_record *record)
{
    uint32_t id = sideband_process_find(processes, record->body.mmap.pid);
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
        process->vdso = vdso_for(path);
    return status;
}
