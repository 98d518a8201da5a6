/* The system calls that can cost a snapshot its worker, so that the notice can name them. */
#ifndef HARNESS_COMMON_LASTING_CALLS_H
#define HARNESS_COMMON_LASTING_CALLS_H

#include <sys/syscall.h>

/* clang-format off */

/* Whatever their arguments are. */
#define ALWAYS_LASTING_CALLS(X)                                                                    \
    X(setuid) X(setgid) X(setreuid) X(setregid) X(setresuid) X(setresgid) X(setfsuid) X(setfsgid)  \
    X(setgroups) X(capset) X(setsid) X(setpgid) X(chroot) X(pivot_root) X(unshare) X(setns)        \
    X(seccomp) X(landlock_restrict_self) X(setpriority) X(ioprio_set) X(sched_setaffinity)         \
    X(sched_setscheduler) X(sched_setparam) X(sched_setattr) X(set_mempolicy) X(mlockall)          \
    X(pkey_alloc) X(pkey_free) X(modify_ldt) X(remap_file_pages) X(userfaultfd) X(timer_create)    \
    X(io_setup) X(io_uring_setup) X(ptrace) X(iopl) X(ioperm)

#define SOMETIMES_LASTING_CALLS(X)                                                                 \
    X(prctl) X(personality) X(setrlimit) X(prlimit64) X(execve) X(execveat) X(exit) X(mmap)        \
    X(munmap) X(mprotect) X(pkey_mprotect) X(mremap) X(madvise) X(brk) X(shmat) X(shmdt)              \
    X(arch_prctl)

/* clang-format on */

#endif
