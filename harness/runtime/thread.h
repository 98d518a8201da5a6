/* The runtime's state for each thread and each process of the target. */
#ifndef HARNESS_RUNTIME_THREAD_H
#define HARNESS_RUNTIME_THREAD_H

#include "harness/common/fault.h"
#include "harness/runtime/gate.h"
#include "harness/runtime/kernel.h"
#include "harness/runtime/shared.h"
#include "harness/runtime/vector_state.h"

#include <signal.h>

enum guest_register {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R8,
    R9,
    R10,
    R11,
    REGISTERS = 16
};

#define SIGNAL_COUNT 64
#define MOST_HELD_SIGNALS 16

/* A thread as the program sees it. */
struct guest {
    uint64_t registers[REGISTERS], flags, ip;
    uint64_t fs_base; /* current only when the thread is parked */
    uint64_t gs_base, signal_mask, clear_tid, robust_list;
    stack_t signal_stack;
    pid_t former_tid; /* in the fork server; the program may have kept it */
    bool has_rseq;
    bool has_own_parent; /* another process of the target started this one */
    bool seems_debugged; /* since its PTRACE_TRACEME */
};

/* As the kernel takes it. */
struct signal_action {
    uint64_t handler, flags, restorer, mask;
};

/* What one thread wants of the others. */
enum order {
    ORDER_NONE,
    ORDER_PARK,
    ORDER_DETACH, /* for those that are parked */
    ORDER_END_RUN,
};

/* A child of vfork has one of its own, though it shares our memory. */
struct process {
    pid_t pid;
    _Atomic uint32_t order;    /* enum order; a futex */
    uint64_t null_descriptors; /* a bit for each that is open to write to /dev/null */
    int own_memory;            /* a descriptor that writes to /proc/self/mem, or 0 */
    struct signal_action actions[SIGNAL_COUNT + 1];
};

struct held_signal {
    siginfo_t info;
    uint64_t trap, error_code;
    bool is_fault;
};

/* The fault or abort whose handler is running. */
struct handled_crash {
    int signal;
    uint64_t ip, frame, restorer;
};

struct thread {
    struct thread *self;
    uint64_t host_stack;
    const void *jump;
    uint8_t *cursor;
    _Atomic uint32_t attention;
    uint32_t exit; /* the one that was taken, unless it is an indirect branch's */
    struct guest guest;

    struct process *process;
    pid_t tid;
    _Atomic uint32_t alive; /* the kernel clears it when the thread is gone */
    _Atomic bool translated, parked, poked, stepping;
    bool is_alone;        /* it has started no thread and no child, and is none itself */
    bool steps_itself;    /* the trap flag was the guest's before it was ours */
    bool is_unaligned;    /* the alignment check is off for one step */
    bool clears_handlers; /* as its clone asked */
    bool is_ending;       /* it has been sent to the watch's `exit_function` */
    bool is_revived; /* from a snapshot, so `vector_state` and guest.fs_base are to be loaded */

    uint8_t *packets; /* STREAM_SIZE bytes, and a guard page */
    struct stream *stream, *mapped_stream;
    bool tracing; /* as the packets so far have it */

    _Atomic uint32_t held_count;
    struct held_signal held[MOST_HELD_SIGNALS];
    uint64_t waiting_mask; /* of sigsuspend or its like, if `has_waiting_mask` */
    bool has_waiting_mask;
    struct handled_crash crash;
    uint64_t refused_target; /* of a branch that is about to fault for it; else 0 */
    struct fault fault;      /* of that crash, or of the one that the thread dies of */

    struct exec_command *exec_room; /* see exec.c; reserved when first needed */
    struct process own_process;
    _Alignas(64) uint8_t vector_state[LARGEST_VECTOR_STATE + 64];
};

/* What all threads of an address space share. */
extern struct runtime {
    pid_t keeper;
    pid_t owner; /* the process whose address space this is */
    unsigned flags;
    uint32_t cache_kib;
    bool in_place; /* code runs untranslated, and the kernel hands us its system calls */
    struct runtime_memory *shared;
    char program[PATH_MAX], own_file[PATH_MAX];
} runtime;

static inline struct thread *this_thread(void)
{
    struct thread *thread;
    __asm__ volatile("mov %%gs:0, %0" : "=r"(thread));
    return thread;
}

/* Guards the translations, the address space and the list of threads. */
void runtime_lock(void);
void runtime_unlock(void);

/* With the lock held. NULL if there is no memory. */
struct thread *thread_new(struct process *process);

/* The runtime's stack for a thread. */
uint64_t thread_stack(const struct thread *thread);
#define THREAD_STACK_SIZE (16 * PAGE)

/* Ties the calling kernel thread to `thread`. All signals must be blocked. */
void thread_adopt(struct thread *thread);

/* Where a new thread begins. */
_Noreturn void thread_start(struct thread *thread);

/* Ends the calling thread alone, and touches none of the guest's memory. */
_Noreturn void thread_end(struct thread *thread, int exit_code);

/* The next live thread after `previous`, which may be NULL, that is not the calling one. */
struct thread *thread_next_other(const struct thread *previous);

/* In a new process, where the other threads do not exist. */
void threads_forget_others(void);

/* Has every other thread that runs translated code leave it. With the lock held, so none returns
 * before that is released. */
void threads_leave_translations(void);

/* Has a thread look at its signals and orders as soon as it can. */
void thread_poke(struct thread *thread);

/* Pokes the process's other threads until each is parked or gone. */
void threads_await_others(void);

/* Parks the others. If another thread was first, the caller is parked by it. */
void threads_park_others(struct thread *thread);

/* Keeps all of the guest's state in the thread. */
void thread_save_guest(struct thread *thread);

/* Waits for ever, or until the process is detached. */
_Noreturn void thread_park(struct thread *thread);

/* Where the runtime's own instructions are. */
extern const char runtime_code_start[] __asm__("__ehdr_start"), runtime_code_end[] __asm__("etext");

/* dispatch.c: runs the guest. */
_Noreturn void dispatch(struct thread *thread);

/* detach.c: lets the process go on by itself, untraced, as it did what we cannot follow. `reason`
 * ends the sentence "the target ...". */
_Noreturn void detach(struct thread *thread, const char *reason);
_Noreturn void detach_thread(struct thread *thread);

#endif
