/* The guest starts another program: natively, or in a new runtime. */
#include "harness/runtime/channel.h"
#include "harness/runtime/entry.h"
#include "harness/runtime/loader.h"
#include "harness/runtime/signals.h"
#include "harness/runtime/snapshot.h"
#include "harness/runtime/syscalls.h"
#include "harness/runtime/trace.h"

#include <sys/personality.h>
#include <unistd.h>

#define MOST_STRINGS (1u << 19)
#define MOST_INTERPRETERS 4
#define SCRIPT_HEAD 256
#define NOT_FOLLOWED 1

/* What a new runtime is started with. */
struct exec_command {
    char path[PATH_MAX], variable[PATH_MAX + 64];
    char heads[MOST_INTERPRETERS + 1][SCRIPT_HEAD + 1];
    char *strings[MOST_STRINGS]; /* room for the interpreters, the arguments, the environment */
};

/* Returns only if it fails. */
static long leave_by(struct thread *thread, long number, const uint64_t *arguments)
{
    uint64_t ignored = 0;
    for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
        if (thread->process->actions[signal].handler == HANDLER_IGNORE)
            ignored |= SIGNAL_BIT(signal) & RESERVED_SIGNALS;
    snapshot_spoil(LASTING_EXIT, number);
    trace_close(thread);
    signals_uninstall(thread->process, ignored);
    signals_block(thread->guest.signal_mask);
    long result = gate_syscall(number, arguments);
    for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
        if (ignored & SIGNAL_BIT(signal))
            signals_install(thread->process, signal);
    signals_apply_mask(thread);
    trace_open(thread, NULL);
    return result;
}

/* Returns where the list's NULL is, or NULL. */
static char **copy_list(struct exec_command *command, char **to, uint64_t list)
{
    for (; to < command->strings + MOST_STRINGS - 2; to++, list += sizeof *to) {
        *to = NULL;
        if (list && !guest_read((void *)to, list, sizeof *to))
            return NULL;
        if (!*to)
            return to;
    }
    return NULL;
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

/* Puts a script's interpreter, and its one argument, before `*arguments`. */
static const char *take_interpreter(char *head, const char *script, char ***arguments)
{
    char *end = head, *name = head + 2;
    while (*end && *end != '\n')
        end++;
    while (is_blank(end[-1]))
        end--;
    *end = '\0';
    while (is_blank(*name))
        name++;
    char *rest = name;
    while (*rest && !is_blank(*rest))
        rest++;
    while (is_blank(*rest))
        *rest++ = '\0';
    *arguments -= !**arguments;
    **arguments = (char *)script;
    if (*rest)
        *--*arguments = rest;
    return *--*arguments = name;
}

/* Follows scripts to an ELF file. Returns 0, NOT_FOLLOWED to leave it to the kernel, or -errno. */
static long find_program(struct exec_command *command, const char **path, char ***arguments)
{
    for (size_t depth = 0; depth <= MOST_INTERPRETERS; depth++) {
        char *head = memset(command->heads[depth], 0, sizeof *command->heads);
        long result = SYSCALL(access, *path, X_OK);
        if (result)
            return result;
        long file = SYSCALL(open, *path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        SYSCALL(read, file, head, SCRIPT_HEAD);
        SYSCALL(close, file);
        if (head[0] != '#' || head[1] != '!')
            return loader_takes(head) ? 0 : NOT_FOLLOWED;
        *path = take_interpreter(head, *path, arguments);
    }
    return -ELOOP;
}

long exec_followed(struct thread *thread, const char *path, uint64_t argv, uint64_t envp,
                   unsigned flags)
{
    if (!thread->exec_room) {
        long room = reserve_aside(sizeof(struct exec_command), READ_WRITE, ASIDE_COMMAND);
        if (failed(room))
            return room;
        thread->exec_room = (void *)room;
    }
    struct exec_command *command = thread->exec_room;
    char **arguments = command->strings + 2 * MOST_INTERPRETERS + 3;
    char **end = copy_list(command, arguments, argv), **variables = end + 1;
    if (!end || !(end = copy_list(command, variables, envp)))
        return -EFAULT;
    put_text(command->path, path);
    path = command->path;
    long result = find_program(command, &path, &arguments);
    if (result)
        return result;

    char *at = put_text(command->variable, RUNTIME_VARIABLE "=");
    const uint32_t numbers[] = {(uint32_t)runtime.keeper, flags, runtime.cache_kib};
    for (size_t i = 0; i < COUNT(numbers); i++)
        at = put_text(put_number(at, numbers[i]), " ");
    put_text(at, path);
    end[0] = command->variable;
    end[1] = NULL;
    /* So that what the decoder has learnt serves the next run. */
    long persona = SYSCALL(personality, UINT32_MAX);
    SYSCALL(personality, persona | ADDR_NO_RANDOMIZE);
    result = leave_by(
        thread, SYS_execve,
        (uint64_t[6]){(uintptr_t)runtime.own_file, (uintptr_t)arguments, (uintptr_t)variables});
    SYSCALL(personality, persona);
    return result;
}

/* False if it cannot be told, which the kernel will then complain of. */
static bool read_path(char path[PATH_MAX], long number, const uint64_t *arguments)
{
    bool is_at = number == SYS_execveat;
    size_t size = PATH_MAX - gate_copy(path, (const void *)arguments[is_at], PATH_MAX), length = 0;
    while (length < size && path[length])
        length++;
    if (length == size)
        return false;
    if (is_at && !length)
        descriptor_path((int)arguments[0], path);
    return !is_at || path[0] == '/' || (int)arguments[0] == AT_FDCWD;
}

long call_execve(struct thread *thread, long number, uint64_t *arguments)
{
    char path[PATH_MAX];
    bool is_at = number == SYS_execveat;
    if (names_own_program(thread, arguments[is_at]))
        arguments[is_at] = (uintptr_t)runtime.program;
    bool is_known = read_path(path, number, arguments);
    long result = is_known ? SYSCALL(access, path, X_OK) : 0;
    if (result && !is_at)
        return result;
    if (is_known && !result && runtime.flags & RUNTIME_FOLLOW_EXEC) {
        /* A wrapper that becomes the program hands the entry on to it. */
        unsigned flags = runtime.flags & (RUNTIME_FOLLOW_EXEC | RUNTIME_TRACE_GENERATED |
                                          (entry_is_awaited() ? RUNTIME_SERVES : 0));
        result = exec_followed(thread, path, arguments[is_at + 1], arguments[is_at + 2],
                               flags | RUNTIME_AFTER_EXEC);
        if (result != NOT_FOLLOWED)
            return result;
    }
    runtime.shared->unfollowed++;
    result = leave_by(thread, number, arguments);
    runtime.shared->unfollowed--;
    return result;
}
