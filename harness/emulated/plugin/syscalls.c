/* Follows the guest's system calls, and answers the agent's. */
#include "harness/emulated/plugin/plugin.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE UINT64_C(4096)

enum call {
    CALL_OTHER,
    CALL_MMAP,
    CALL_MUNMAP,
    CALL_MPROTECT,
    CALL_MREMAP,
    CALL_MADVISE,
    CALL_BRK,
    CALL_ODD_MAPPING,
    CALL_SIGACTION,
    CALL_SIGNAL,
    CALL_CLONE,
    CALL_FORK,
    CALL_EXECVE,
    CALL_EXIT,
    CALL_EXIT_GROUP,
    CALL_SETTING,
    CALL_PRLIMIT,
    CALL_SIGALTSTACK,
    CALL_UNSHARE,
    CALL_CHROOT,
    CALL_TIMER_CREATE,
    CALL_KILL,
    CALL_TGKILL,
    CALL_PIDFD_KILL,
    CALL_WAIT,
    CALL_WAITID,
    CALL_COUNT,
};

#define CALL_NUMBERS 512

/* clang-format off */
static const uint8_t calls_64[CALL_NUMBERS] = {
    [9] = CALL_MMAP, [11] = CALL_MUNMAP, [10] = CALL_MPROTECT, [25] = CALL_MREMAP,
    [28] = CALL_MADVISE, [12] = CALL_BRK,
    [30] = CALL_ODD_MAPPING, [67] = CALL_ODD_MAPPING, /* shmat, shmdt */
    [13] = CALL_SIGACTION, [56] = CALL_CLONE, [57] = CALL_FORK, [58] = CALL_FORK,
    [59] = CALL_EXECVE, [322] = CALL_EXECVE, [60] = CALL_EXIT, [231] = CALL_EXIT_GROUP,
    [37] = CALL_SETTING, [38] = CALL_SETTING,   /* alarm, setitimer */
    [80] = CALL_SETTING, [81] = CALL_SETTING,   /* chdir, fchdir */
    [95] = CALL_SETTING, [131] = CALL_SIGALTSTACK, /* umask */
    [160] = CALL_SETTING, [302] = CALL_PRLIMIT, /* setrlimit */
    [105] = CALL_SETTING, [113] = CALL_SETTING, [117] = CALL_SETTING, /* setuid and the like */
    [106] = CALL_SETTING, [114] = CALL_SETTING, [119] = CALL_SETTING, /* setgid and the like */
    [112] = CALL_SETTING, [116] = CALL_SETTING, /* setsid, setgroups */
    [141] = CALL_SETTING,                       /* setpriority */
    [272] = CALL_UNSHARE, [161] = CALL_CHROOT, [222] = CALL_TIMER_CREATE,
    [62] = CALL_KILL, [129] = CALL_KILL, [234] = CALL_TGKILL, [297] = CALL_TGKILL,
    [424] = CALL_PIDFD_KILL, [61] = CALL_WAIT, [247] = CALL_WAITID,
};

static const uint8_t calls_32[CALL_NUMBERS] = {
    [192] = CALL_MMAP, [91] = CALL_MUNMAP, [125] = CALL_MPROTECT, [163] = CALL_MREMAP,
    [219] = CALL_MADVISE, [45] = CALL_BRK,
    [90] = CALL_ODD_MAPPING, [117] = CALL_ODD_MAPPING,  /* the first mmap, ipc */
    [397] = CALL_ODD_MAPPING, [398] = CALL_ODD_MAPPING, /* shmat, shmdt */
    [67] = CALL_SIGACTION, [174] = CALL_SIGACTION, [48] = CALL_SIGNAL,
    [120] = CALL_CLONE, [2] = CALL_FORK, [190] = CALL_FORK,
    [11] = CALL_EXECVE, [358] = CALL_EXECVE, [1] = CALL_EXIT, [252] = CALL_EXIT_GROUP,
    [27] = CALL_SETTING, [104] = CALL_SETTING, /* alarm, setitimer */
    [12] = CALL_SETTING, [133] = CALL_SETTING, /* chdir, fchdir */
    [60] = CALL_SETTING, [186] = CALL_SIGALTSTACK, /* umask */
    [75] = CALL_SETTING, [340] = CALL_PRLIMIT, /* setrlimit */
    [213] = CALL_SETTING, [203] = CALL_SETTING, [208] = CALL_SETTING, /* setuid and the like */
    [214] = CALL_SETTING, [204] = CALL_SETTING, [210] = CALL_SETTING, /* setgid and the like */
    [66] = CALL_SETTING, [81] = CALL_SETTING, [206] = CALL_SETTING, /* setsid, setgroups */
    [34] = CALL_SETTING, [97] = CALL_SETTING,  /* nice, setpriority */
    [310] = CALL_UNSHARE, [61] = CALL_CHROOT, [259] = CALL_TIMER_CREATE,
    [37] = CALL_KILL, [178] = CALL_KILL, [270] = CALL_TGKILL, [335] = CALL_TGKILL,
    [424] = CALL_PIDFD_KILL, [7] = CALL_WAIT, [114] = CALL_WAIT, [284] = CALL_WAITID,
};
/* clang-format on */

static THREAD_LOCAL enum call current;
static THREAD_LOCAL uint64_t arguments[6];
static _Atomic uint32_t threads = 1;
static THREAD_LOCAL pid_t forking_process;

static enum call call_of(int64_t number)
{
    if (number < 0 || number >= CALL_NUMBERS)
        return CALL_OTHER;
    return (guest.is_64_bit ? calls_64 : calls_32)[number];
}

int syscalls_to_blame(void)
{
    static const int numbers[CALL_COUNT] = {
        [CALL_MMAP] = SYS_mmap,
        [CALL_MUNMAP] = SYS_munmap,
        [CALL_MPROTECT] = SYS_mprotect,
        [CALL_MREMAP] = SYS_mremap,
        [CALL_UNSHARE] = SYS_unshare,
        [CALL_CHROOT] = SYS_chroot,
        [CALL_TIMER_CREATE] = SYS_timer_create,
    };
    return numbers[current];
}

static uint64_t guest_word(uint64_t value)
{
    return guest.is_64_bit ? value : (uint32_t)value;
}

static uint64_t whole_pages(uint64_t size)
{
    return (size + PAGE - 1) & ~(PAGE - 1);
}

static void note_unmapped(uint64_t address, uint64_t size)
{
    code_unmapped(address, size);
    changes_note_freed(address, size);
    changes_note_mapping(address, size, false);
    placement_note(address, size, false);
}

static void note_mapped(uint64_t address, uint64_t size, bool fixed)
{
    code_unmapped(address, size);
    if (fixed)
        changes_note_altered(address, size);
    changes_note_mapping(address, size, true);
    placement_note(address, size, true);
}

static void after_mmap(uint64_t address)
{
    uint64_t size = whole_pages(arguments[1]), protection = arguments[2], flags = arguments[3];
    note_mapped(address, size, flags & MAP_FIXED);
    if ((protection & PROT_EXEC) && !(flags & MAP_ANONYMOUS))
        code_mapped(address, size, (int)arguments[4], arguments[5] * (guest.is_64_bit ? 1 : PAGE));
}

static void set_handler(uint64_t number, uint64_t address)
{
    signals_set_handler(number, address);
    changes_note_effect(EFFECT_SETTING);
}

/* The fields of siginfo_t: after three ints and any padding come the pid, the user and the status.
 */
static void after_waitid(const int32_t *info)
{
    const int32_t *child = info + (guest.is_64_bit ? 4 : 3);
    if (info[0] == SIGCHLD && (info[2] == CLD_KILLED || info[2] == CLD_DUMPED))
        crashes_after_wait(child[0], child[2]);
}

static void serve_agent(enum hypercall request, void *data)
{
    switch (request) {
    case HYPERCALL_BEGIN_RUN:
    case HYPERCALL_END_RUN:
        if (request == HYPERCALL_END_RUN)
            crashes_before_exit();
        packets_close(request == HYPERCALL_END_RUN);
        break;
    case HYPERCALL_THREADS:
        *(uint32_t *)data = threads;
        break;
    case HYPERCALL_NEXT_BLOCK:
        memcpy(data, &(uint64_t){warming_next_block()}, sizeof(uint64_t));
        break;
    case HYPERCALL_SAVE:
        changes_save(data);
        break;
    case HYPERCALL_CHANGES:
        changes_report(data);
        break;
    case HYPERCALL_RESTORE:
        changes_restore(*(int *)data);
        break;
    }
}

static void before_call(qemu_plugin_id_t id, unsigned cpu, int64_t number, uint64_t a1, uint64_t a2,
                        uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6, uint64_t a7,
                        uint64_t a8)
{
    (void)id, (void)cpu, (void)a7, (void)a8;
    packets_leave();
    const uint64_t given[] = {a1, a2, a3, a4, a5, a6};
    for (size_t i = 0; i < 6; i++)
        arguments[i] = guest_word(given[i]);

    enum call call = current = call_of(number);
    placement_want((call == CALL_MMAP && !a1) || call == CALL_MREMAP);
    if (number == HYPERCALL) {
        serve_agent((enum hypercall)a1, guest_memory(arguments[1]));
    } else if (call == CALL_CLONE && (a1 & CLONE_THREAD)) {
        changes_note_effect(EFFECT_THREAD);
        threads++;
    } else if (call == CALL_CLONE || call == CALL_FORK) {
        changes_note_effect(EFFECT_FORK);
        forking_process = getpid();
    } else if (call == CALL_MUNMAP && arguments[0] % PAGE == 0) {
        /* Now, as afterwards another thread may already have mapped the addresses again. */
        note_unmapped(arguments[0], whole_pages(arguments[1]));
    } else if (call == CALL_KILL || call == CALL_TGKILL || call == CALL_PIDFD_KILL) {
        crashes_before_kill(call == CALL_PIDFD_KILL ? 0 : (pid_t)a1,
                            arguments[call == CALL_TGKILL ? 2 : 1]);
    } else if (call == CALL_EXECVE) {
        crashes_before_exit();
        packets_close(false);
        trace_memory->execs++;
    } else if (call == CALL_EXIT) {
        packets_close(false);
        threads--;
    } else if (call == CALL_EXIT_GROUP) {
        crashes_before_exit();
        packets_close(false);
        if (threads == 1)
            trace_memory_log_exit(trace_memory, getpid());
        _exit((int)a1); /* QEMU would first free its translations, for a fifth of a fork's time */
    }
}

static void after_success(enum call call, uint64_t result)
{
    switch (call) {
    case CALL_CLONE:
    case CALL_FORK:
        if (result && (call == CALL_FORK || !(arguments[0] & CLONE_THREAD)))
            trace_memory_log_fork(trace_memory, forking_process, (pid_t)result);
        break;
    case CALL_MMAP:
        after_mmap(result);
        break;
    case CALL_MPROTECT:
        changes_note_altered(arguments[0], whole_pages(arguments[1]));
        if ((arguments[2] & PROT_WRITE) && arguments[3] != HYPERCALL &&
            code_is_known_traced(arguments[0]))
            trace_memory->writable_code = 1;
        break;
    case CALL_MREMAP:
        note_unmapped(arguments[0], whole_pages(arguments[1]));
        note_mapped(result, whole_pages(arguments[2]), arguments[3] & MREMAP_FIXED);
        break;
    case CALL_MADVISE:
        changes_note_advice(arguments[0], arguments[1]);
        break;
    case CALL_BRK:
        changes_note_break(result);
        break;
    case CALL_ODD_MAPPING:
        changes_note_lasting(LASTING_MAPPING);
        break;
    case CALL_SIGACTION:
        if (arguments[1])
            set_handler(arguments[0], guest_read_word(arguments[1]));
        break;
    case CALL_SIGNAL:
        set_handler(arguments[0], arguments[1]);
        break;
    case CALL_PRLIMIT:
        if (arguments[2])
            changes_note_effect(EFFECT_SETTING);
        break;
    case CALL_SETTING:
        changes_note_effect(EFFECT_SETTING);
        break;
    case CALL_SIGALTSTACK:
        if (!arguments[0])
            break;
        crashes_note_signal_stack(guest_read_word(arguments[0]),
                                  guest_read_word(arguments[0] + 2 * guest_word_size()));
        changes_note_effect(EFFECT_SETTING);
        break;
    case CALL_WAIT: /* also for a child that ran another program, without us */
        if (result && arguments[1])
            crashes_after_wait((pid_t)result, *(const int *)guest_memory(arguments[1]));
        break;
    case CALL_WAITID:
        if (arguments[2] && !packets_are_muted())
            after_waitid(guest_memory(arguments[2]));
        break;
    case CALL_UNSHARE:
    case CALL_CHROOT:
    case CALL_TIMER_CREATE:
        changes_note_lasting(LASTING_SETTING);
        break;
    default:
        break;
    }
}

static void after_call(qemu_plugin_id_t id, unsigned cpu, int64_t number, int64_t result)
{
    (void)id, (void)cpu;
    enum call call = call_of(number);
    placement_want(false);
    if (guest_word((uint64_t)result) < guest_word((uint64_t)-4095))
        after_success(call, guest_word((uint64_t)result));
    else if (call == CALL_EXECVE)
        trace_memory->execs--;
    else if (call == CALL_CLONE && (arguments[0] & CLONE_THREAD))
        threads--;
}

void syscalls_register(qemu_plugin_id_t id)
{
    qemu_plugin_register_vcpu_syscall_cb(id, before_call);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, after_call);
}

void syscalls_after_fork(void)
{
    threads = 1;
    trace_memory_log_fork(trace_memory, forking_process, getpid());
}
