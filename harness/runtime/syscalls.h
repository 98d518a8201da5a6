/* The guest's system calls. Most go to the kernel as they are. Each call_ function takes the
 * arguments, and returns what the guest is to get. */
#ifndef HARNESS_RUNTIME_SYSCALLS_H
#define HARNESS_RUNTIME_SYSCALLS_H

#include "harness/runtime/thread.h"

/* A result that says that the guest's registers are already as they should be. */
#define SYSCALL_DONE (-513)

#define SYSCALL_SIZE 2

/* Makes the call that the guest's registers give. guest.ip is past its instruction. */
void syscall_make(struct thread *thread);

/* The same for any call, with nothing of watch.h. */
long syscall_pass(struct thread *thread, long number, uint64_t *arguments);

/* memory_calls.c; these take the lock */

long memory_map(uint64_t address, uint64_t size, unsigned protection, unsigned flags,
                int descriptor, uint64_t offset);
long memory_unmap(uint64_t address, uint64_t size);
long call_mprotect(long number, const uint64_t *arguments);
long call_mremap(const uint64_t *arguments);
long call_madvise(const uint64_t *arguments);
long call_brk(uint64_t wanted);
long call_shmat(const uint64_t *arguments);
long call_shmdt(uint64_t address);

/* With the lock held: a range is about to be written, whatever its protection. */
void memory_note_forced_write(uint64_t address, uint64_t size, long number);

/* children.c */

/* fork, vfork, clone and clone3. */
long call_clone(struct thread *thread, long number, const uint64_t *arguments);
long call_exit(struct thread *thread, long number, int exit_code);

/* wait4 and waitid. */
long call_wait(long number, uint64_t *arguments);

/* kill, tkill and tgkill. */
long call_kill(struct thread *thread, long number, uint64_t *arguments);

/* Starts a thread from a snapshot. False if there are no means. */
bool thread_revive(struct thread *parent, const struct thread *parked);

/* exec.c */

/* execve and execveat. */
long call_execve(struct thread *thread, long number, uint64_t *arguments);

/* Starts the interpreter of a script in the runtime. Returns -errno. */
long exec_followed(struct thread *thread, const char *path, uint64_t argv, uint64_t envp,
                   unsigned flags);

/* proc_files.c */

/* `index` is the argument with the path. */
long call_readlink(struct thread *thread, long number, uint64_t *arguments, size_t index);
long call_with_path(struct thread *thread, long number, uint64_t *arguments, size_t index);

/* write and pwrite64, on the process's `own_memory`. */
long call_write_own_memory(long number, const uint64_t *arguments);

/* Whether the guest's path is /proc/self/exe, which the kernel has as the runtime's. */
bool names_own_program(const struct thread *thread, uint64_t path);

/* For a call that needs nothing but to be noted for the snapshot. */
long call_plainly(long number, const uint64_t *arguments);

/* As detach, so that the guest makes its current call by itself. */
_Noreturn void detach_before_call(struct thread *thread, const char *reason);

/* defences.c */
long call_ptrace(struct thread *thread, const uint64_t *arguments);
long call_seccomp(struct thread *thread, long number, const uint64_t *arguments);

#endif
