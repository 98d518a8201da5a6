#include "harness/runtime/entry.h"

#include "harness/runtime/address_space.h"
#include "harness/runtime/exits.h"
#include "harness/runtime/syscalls.h"

static uint64_t entry, program_start;
static const uint64_t *first_stack;
static const char *program_path;
static bool has_started;

void entry_open(const char *path, uint64_t start, const uint64_t *stack)
{
    program_path = path;
    program_start = start;
    first_stack = stack;
    if (runtime.flags & RUNTIME_SERVE_AT_START)
        entry = start;
}

bool entry_is_awaited(void)
{
    return runtime.flags & RUNTIME_SERVES && this_thread()->process->pid == runtime.owner;
}

void entry_set(uint64_t address)
{
    if (entry_is_awaited())
        entry = address;
}

bool entry_lies_in(uint64_t start, uint64_t end)
{
    return (entry && entry >= start && entry < end) || exit_lies_in(start, end);
}

/* Every C library starts with a call of the form start(main, argc, argv), so this needs no symbols.
 * A preloaded library may intercept that call, and pass another main on. */
static bool passes_main(const struct guest *guest, const struct exit *exit)
{
    const uint64_t *registers = guest->registers;
    bool is_call =
        exit->kind == EXIT_INDIRECT ? exit->popped <= 0 : exit->kind == EXIT_JUMP && !entry;
    if (!is_call || (uint32_t)registers[RSI] != first_stack[0] ||
        registers[RDX] != (uintptr_t)&first_stack[1])
        return false;
    runtime_lock();
    const struct mapping *mapping = mapping_at(registers[RDI]);
    bool is_code = mapping && mapping->protection & PROT_EXEC;
    runtime_unlock();
    return is_code;
}

bool entry_is_reached(const struct guest *guest, const struct exit *exit)
{
    if (!entry_is_awaited())
        return false;
    has_started |= guest->ip == program_start;
    if (runtime.flags & RUNTIME_SERVE_AT_MAIN && has_started && exit && passes_main(guest, exit))
        entry = guest->registers[RDI];
    return entry && guest->ip == entry;
}

void entry_before_syscall(struct thread *thread)
{
    if (!(runtime.flags & RUNTIME_SERVE_AT_MAIN) || !has_started || entry)
        return;
    const uint64_t *arguments = first_stack + 1;
    exec_followed(
        thread, program_path, (uintptr_t)arguments, (uintptr_t)(arguments + first_stack[0] + 1),
        (runtime.flags & ~(unsigned)RUNTIME_SERVES) | RUNTIME_SERVE_AT_START | RUNTIME_AFTER_EXEC);
    fatal("cannot start ", program_path, " again", NULL);
}

void entry_close(void)
{
    runtime.flags &= ~(unsigned)RUNTIME_SERVES;
    entry = 0;
}
