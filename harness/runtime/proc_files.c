/* The files of /proc/self that would show the runtime, or change code behind its back. */
#include "harness/runtime/syscalls.h"

#include <unistd.h>

static bool is_text(const char *text, const char *wanted)
{
    return memcmp(text, wanted, strlen(wanted) + 1) == 0;
}

static bool names_own_file(const struct thread *thread, uint64_t path, const char *name)
{
    static const char proc[] = "/proc/";
    char text[32] = "", own[32];
    if (!path || !guest_read(text, path, 2) || text[0] != proc[0] || text[1] != proc[1])
        return false;
    gate_copy(text, (const void *)path, sizeof text - 1);
    if (memcmp(text, proc, sizeof proc - 1) != 0)
        return false;
    char *folder = text + sizeof proc - 1, *slash = folder;
    while (*slash && *slash != '/')
        slash++;
    if (!*slash || !is_text(slash + 1, name))
        return false;
    *slash = '\0';
    put_number(own, (uint64_t)thread->process->pid);
    return is_text(folder, "self") || is_text(folder, "thread-self") || is_text(folder, own);
}

bool names_own_program(const struct thread *thread, uint64_t path)
{
    return names_own_file(thread, path, "exe");
}

long call_readlink(struct thread *thread, long number, uint64_t *arguments, size_t index)
{
    if (!names_own_program(thread, arguments[index]) || (int)arguments[index + 2] <= 0)
        return gate_syscall(number, arguments);
    size_t size = MIN(strlen(runtime.program), (uint32_t)arguments[index + 2]);
    return guest_write(arguments[index + 1], runtime.program, size) ? (long)size : -EFAULT;
}

long call_with_path(struct thread *thread, long number, uint64_t *arguments, size_t index)
{
    if (names_own_program(thread, arguments[index]))
        arguments[index] = (uintptr_t)runtime.program;
    long result = gate_syscall(number, arguments);
    if ((number == SYS_open || number == SYS_openat) && result > 0 &&
        arguments[index + 1] & O_ACCMODE && names_own_file(thread, arguments[index], "mem"))
        thread->process->own_memory = (int)result;
    return result;
}

long call_write_own_memory(long number, const uint64_t *arguments)
{
    uint64_t start =
        number == SYS_pwrite64 ? arguments[3] : (uint64_t)SYSCALL(lseek, arguments[0], 0, SEEK_CUR);
    runtime_lock();
    memory_note_forced_write(start, arguments[2], number);
    long result = gate_syscall(number, arguments);
    runtime_unlock();
    return result;
}
