/* Where the agent takes hold of a program: at its entry. */
#include "harness/agent/agent.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define PAGE ((uintptr_t)4096)
#define INT3 0xcc

typedef int main_function(int argc, char **argv, char **environment);
typedef int start_function(main_function *main, int argc, char **argv, void (*init)(void),
                           void (*fini)(void), void (*loader_fini)(void), void *stack_end);
EXPORTED start_function __libc_start_main;

static main_function *program_main;

static struct {
    uint8_t *address, byte;
    struct sigaction earlier_action;
} breakpoint;

static void reach_entry(void)
{
    int saved_errno = errno;
    server_start_runs(server_fork_workers());
    errno = saved_errno;
}

static int main_after_fork(int argc, char **argv, char **environment)
{
    reach_entry();
    return program_main(argc, argv, environment);
}

static void patch_entry(uint8_t byte)
{
    void *page = (void *)((uintptr_t)breakpoint.address & ~(PAGE - 1));
    if (syscall(SYS_mprotect, page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, HYPERCALL) != 0) {
        perror("cannot set a breakpoint at the entry");
        _exit(EXIT_FAILURE);
    }
    *breakpoint.address = byte;
    mprotect(page, PAGE, PROT_READ | PROT_EXEC);
}

/* Each run starts by returning from this handler, which sets every register. QEMU 7.2 calls
 * it with a misaligned stack. */
static __attribute__((force_align_arg_pointer)) void on_breakpoint(int number, siginfo_t *info,
                                                                   void *context)
{
    (void)info;
    patch_entry(breakpoint.byte);
    sigaction(number, &breakpoint.earlier_action, NULL);
    ((ucontext_t *)context)->uc_mcontext.gregs[INSTRUCTION_POINTER] = (greg_t)breakpoint.address;
    reach_entry();
}

static int take_first_base(struct dl_phdr_info *module, size_t size, void *base)
{
    (void)size;
    *(uintptr_t *)base = module->dlpi_addr;
    return 1;
}

static void set_breakpoint(void)
{
    if (agent.entry[0] == '@') {
        uintptr_t base = 0;
        dl_iterate_phdr(take_first_base, &base);
        breakpoint.address = (uint8_t *)(base + (uintptr_t)strtoull(agent.entry + 1, NULL, 16));
    } else {
        breakpoint.address = dlsym(RTLD_DEFAULT, agent.entry);
    }
    if (!breakpoint.address) {
        fprintf(stderr,
                "neither it nor its libraries have a symbol '%s'; for a stripped program, give "
                "--entry an address\n",
                agent.entry);
        _exit(EXIT_FAILURE);
    }
    breakpoint.byte = *breakpoint.address;
    struct sigaction action = {.sa_sigaction = on_breakpoint, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, &breakpoint.earlier_action);
    patch_entry(INT3);
}

int __libc_start_main(main_function *main, int argc, char **argv, void (*init)(void),
                      void (*fini)(void), void (*loader_fini)(void), void *stack_end)
{
    start_function *next = NULL;
    find_next(&next, "__libc_start_main");
    if (agent.keeper) {
        interposed_hook_exit();
        program_main = main;
        if (agent.entry[0])
            set_breakpoint();
        else
            main = main_after_fork;
    }
    return next(main, argc, argv, init, fini, loader_fini, stack_end);
}

static __attribute__((constructor)) void configure(void)
{
    if (agent_configure())
        agent_leave_preload_list();
}
