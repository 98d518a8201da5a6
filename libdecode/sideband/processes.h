/* The image of each process that sideband files describe. */
#ifndef LIBDECODE_SIDEBAND_PROCESSES_H
#define LIBDECODE_SIDEBAND_PROCESSES_H

#include "base/array.h"
#include "base/index.h"
#include "libdecode/tools.h"

/* One program run by one pid. An earlier one stays, as the flow may not have left it yet. */
struct sideband_process {
    uint32_t pid;
    ptedge_image *image;
    enum pevent_path vdso; /* the kind that its first ELF file needs; PEVENT_PATHS before that */
};

/* Set `kernel`, which may be NULL, and zero the rest. Processes are numbered from 1. */
struct sideband_processes {
    const ptedge_image *kernel;
    ptedge_image *empty;
    ARRAY(struct sideband_process) all;
    struct index by_pid;
    bool out_of_memory; /* a function then gave 0 for a process */
};

void sideband_processes_free(struct sideband_processes *processes);

/* The current process of a pid, made if need be. */
uint32_t sideband_process_find(struct sideband_processes *processes, uint32_t pid);

/* A new process that takes over a pid, with the code of `parent`, or of the kernel if that is 0. */
uint32_t sideband_process_start(struct sideband_processes *processes, uint32_t pid,
                                uint32_t parent);

/* Adds the code of an MMAP or MMAP2 record. PTEDGE_ERROR_NO_CODE means that it is in no file, and
 * PTEDGE_ERROR_FORMAT that no option names the vdso's. */
enum ptedge_status sideband_process_map(struct sideband_processes *processes,
                                        const struct pevent_settings *settings,
                                        const struct perf_record *record);

#endif
