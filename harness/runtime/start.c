/* The runtime: a program with no library that loads a target into its own process, and runs it
 * translated so that it writes Intel PT packets. It is executed with the target's own arguments
 * and environment, and RUNTIME_VARIABLE after them. See docs/native.md. */
#include "harness/runtime/address_space.h"
#include "harness/runtime/cache.h"
#include "harness/runtime/descriptors.h"
#include "harness/runtime/entry.h"
#include "harness/runtime/loader.h"
#include "harness/runtime/signals.h"
#include "harness/runtime/snapshot.h"
#include "harness/runtime/syscalls.h"
#include "harness/runtime/trace.h"
#include "harness/runtime/vector_state.h"
#include "harness/runtime/watch.h"

#include <linux/prctl.h>

#define FIRST_FLAGS 0x202

extern const Elf64_Dyn dynamic_section[] __asm__("_DYNAMIC") __attribute__((visibility("hidden")));

_Noreturn void runtime_start(uint64_t *stack);

static void relocate(void)
{
    uintptr_t base = (uintptr_t)runtime_code_start, table = 0, size = 0;
    for (const Elf64_Dyn *entry = dynamic_section; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_RELA)
            table = base + entry->d_un.d_ptr;
        if (entry->d_tag == DT_RELASZ)
            size = entry->d_un.d_val;
    }
    for (const Elf64_Rela *rela = (void *)table; rela && (uintptr_t)rela < table + size; rela++)
        *(uintptr_t *)(base + rela->r_offset) = base + (uintptr_t)rela->r_addend;
}

/* Takes our variable out of the environment, and returns the program's path. */
static char *take_variable(char **variables, Elf64_auxv_t **auxiliary)
{
    char **last = variables;
    while (last[0] && last[1])
        last++;
    if (!*last || memcmp(*last, RUNTIME_VARIABLE "=", sizeof RUNTIME_VARIABLE) != 0)
        fatal("This program is a part of ptedge, which starts it.", NULL);
    char *text = *last + sizeof RUNTIME_VARIABLE;
    runtime.keeper = (pid_t)take_number(&text);
    runtime.flags = take_number(&text);
    runtime.cache_kib = take_number(&text);

    const Elf64_auxv_t *end = auxiliary_entry((Elf64_auxv_t *)(last + 2), AT_NULL) + 1;
    memmove((void *)last, (void *)(last + 1), (uintptr_t)end - (uintptr_t)(last + 1));
    *auxiliary = (Elf64_auxv_t *)(last + 1);
    return text;
}

static struct thread *open_runtime(void)
{
    SYSCALL(readlink, "/proc/self/exe", runtime.own_file, PATH_MAX - 1);
    vector_state_open();
    address_space_open();
    channel_connect();
    if (runtime.flags & RUNTIME_SERVES)
        server_connect();
    trace_connect();
    cache_open();
    struct thread *thread = thread_new(NULL);
    if (!thread)
        fatal("ptedge's runtime has no memory; raise any memory limit", NULL);
    thread_adopt(thread);
    runtime.owner = thread->tid;
    thread->is_alone = true;
    thread->attention = 0;
    thread->process->null_descriptors = descriptors_find_null();
    signals_open(thread->process);
    SYSCALL(rt_sigprocmask, SIG_BLOCK, NULL, &thread->guest.signal_mask, sizeof(uint64_t));
    signals_apply_mask(thread);
    trace_open(thread, NULL);
    if (runtime.flags & RUNTIME_AFTER_EXEC)
        trace_ask(thread, REQUEST_EXEC);
    watch_open(thread);
    return thread;
}

static const char *base_name(const char *path)
{
    const char *name = path + strlen(path);
    while (name > path && name[-1] != '/')
        name--;
    return name;
}

void runtime_start(uint64_t *stack)
{
    relocate();
    char **arguments = (char **)stack + 1, **variables = arguments + stack[0] + 1;
    Elf64_auxv_t *auxiliary;
    const char *path = take_variable(variables, &auxiliary);
    struct thread *thread = open_runtime();

    char head[2] = "";
    int file = (int)SYSCALL(open, path, O_RDONLY | O_CLOEXEC);
    if (SYSCALL(pread64, file, head, sizeof head, 0) < 0)
        fatal("cannot read ", path, NULL);
    if (head[0] == '#') {
        exec_followed(thread, path, (uintptr_t)arguments, (uintptr_t)variables, runtime.flags);
        fatal("cannot start the interpreter of ", path, NULL);
    }
    descriptor_path(file, runtime.program);
    SYSCALL(prctl, PR_SET_NAME, base_name(path));

    uint64_t start;
    thread->guest.registers[RSP] = (uintptr_t)stack;
    thread->guest.flags = FIRST_FLAGS;
    thread->guest.ip = loader_load(file, auxiliary, &start);
    auxiliary_entry(auxiliary, AT_EXECFN)->a_un.a_val = (uintptr_t)path;
    runtime.shared->started = 1;
    entry_open(path, start, stack);
    dispatch(thread);
}
