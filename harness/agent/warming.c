/* Takes an emulated fork server through the blocks that its workers had to translate. None of them
 * runs: see emulated/plugin/warming.c. */
#include "harness/agent/agent.h"

#include <sys/mman.h>

/* The faults are for an address that only the worker could execute. */
static const int signals[] = {WARMING_SIGNAL, SIGSEGV, SIGBUS};
#define SIGNAL_COUNT (sizeof signals / sizeof *signals)

static volatile greg_t resume_at;

static uint64_t next_block(void)
{
    uint64_t address = 0;
    hypercall(HYPERCALL_NEXT_BLOCK, &address);
    return address;
}

static void go_to_next_block(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *ip = &((ucontext_t *)context)->uc_mcontext.gregs[INSTRUCTION_POINTER];
    if (!resume_at)
        resume_at = *ip;
    uint64_t address = next_block();
    *ip = address ? (greg_t)address : resume_at;
    if (!address)
        resume_at = 0;
}

/* QEMU drops every translation at a process's first thread or shared mapping. */
void warming_start(void)
{
    void *shared = mmap(NULL, 1, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared != MAP_FAILED)
        munmap(shared, 1);
}

void warming_translate_new_blocks(void)
{
    struct sigaction earlier[SIGNAL_COUNT];
    struct sigaction action = {.sa_sigaction = go_to_next_block, .sa_flags = SA_SIGINFO};
    sigset_t ours;
    sigemptyset(&ours);
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < SIGNAL_COUNT; i++) {
        sigaddset(&ours, signals[i]);
        sigaction(signals[i], &action, &earlier[i]);
    }
    sigprocmask(SIG_UNBLOCK, &ours, NULL);
    raise(WARMING_SIGNAL);
    sigprocmask(SIG_BLOCK, &ours, NULL);
    for (size_t i = 0; i < SIGNAL_COUNT; i++)
        sigaction(signals[i], &earlier[i], NULL);
}
