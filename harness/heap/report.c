#include "harness/heap/heap.h"

#include <inttypes.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct module_search {
    uintptr_t address, base;
    const char *path;
};

static int find_module(struct dl_phdr_info *module, size_t size, void *data)
{
    struct module_search *search = data;
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            search->address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            search->base = module->dlpi_addr;
            search->path = module->dlpi_name;
            return 1;
        }
    }
    return 0;
}

bool is_in_module(uintptr_t address)
{
    return dl_iterate_phdr(find_module, &(struct module_search){.address = address});
}

static uint8_t module_number(const char *path)
{
    static char program[HEAP_PATH_SIZE];
    if (!path[0] && readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        path = program;
    if (!path[0] || strlen(path) >= HEAP_PATH_SIZE)
        return HEAP_MODULES;
    uint8_t number = 0;
    char(*paths)[HEAP_PATH_SIZE] = shared->error.modules;
    while (number < HEAP_MODULES && paths[number][0] && strcmp(paths[number], path) != 0)
        number++;
    if (number < HEAP_MODULES)
        memcpy(paths[number], path, strlen(path) + 1);
    return number;
}

static void write_stack(struct shared_stack *out, struct allocator_stack stack)
{
    for (size_t i = 0; i < HEAP_STACK_DEPTH && stack.frames[i]; i++) {
        struct module_search search = {.address = stack.frames[i]};
        dl_iterate_phdr(find_module, &search);
        out->modules[i] = search.path ? module_number(search.path) : HEAP_MODULES;
        out->addresses[i] = search.address - (out->modules[i] < HEAP_MODULES ? search.base : 0);
        out->depth++;
    }
}

void report(enum heap_error_kind kind, enum heap_access access, const struct heap_block *block,
            uintptr_t address, const struct allocator_stack *found)
{
    struct shared_error *error = &shared->error;
    if (heap_is_alone()) {
        dprintf(STDERR_FILENO, "ptedge: %s at %#" PRIxPTR "\n", heap_error_name(kind), address);
        abort();
    }
    if (!atomic_exchange(&shared->is_claimed, 1)) {
        memset(error, 0, sizeof *error);
        error->kind = kind;
        error->access = access;
        error->pid = getpid();
        error->tid = gettid();
        if (found)
            write_stack(&error->found, *found);
        if (block) {
            error->size = block->size;
            error->offset = (intptr_t)(address - block->start);
            write_stack(&error->allocated, stack_kept(block->allocated));
            write_stack(&error->freed, stack_kept(block->freed));
        }
        shared->is_written = 1;
    }
    for (;;) /* no handler of the target's runs, and no core is dumped */
        syscall(SYS_kill, getpid(), SIGKILL);
}
