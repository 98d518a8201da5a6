#include "harness/runtime/watch.h"

#include "harness/runtime/channel.h"
#include "harness/runtime/entry.h"
#include "harness/runtime/exits.h"
#include "harness/runtime/sightings.h"
#include "harness/runtime/sockets.h"
#include "harness/runtime/syscalls.h"
#include "harness/runtime/terminal.h"
#include "harness/runtime/waiters.h"

#include <sys/wait.h>

struct watch watch;

static void *map_channel(enum channel channel, bool is_written, uint64_t aside)
{
    struct stat file = {0};
    int descriptor = channel_open(channel, is_written ? O_RDWR : O_RDONLY);
    SYSCALL(fstat, descriptor, &file);
    long address = reserve_aside((size_t)file.st_size, PROT_NONE, aside);
    if (failed(address) ||
        failed(SYSCALL(mmap, address, file.st_size, is_written ? READ_WRITE : PROT_READ,
                       MAP_SHARED | MAP_FIXED, descriptor, 0)))
        fatal("ptedge's runtime cannot map what it shares; raise any memory limit", NULL);
    own_close(descriptor);
    return (void *)address;
}

static void choose_calls(void)
{
    const struct watch_setup *setup = &watch.setup;
    watch.sees_calls =
        setup->port || setup->looks || setup->is_terminal || runtime.flags & RUNTIME_SERVES;
}

void watch_open(struct thread *thread)
{
    watch.shared = map_channel(CHANNEL_WATCH, true, ASIDE_WATCH);
    watch.setup = watch.shared->setup;
    if (watch.setup.port || watch.setup.fills_registers)
        watch.input = map_channel(CHANNEL_INPUT, false, ASIDE_INPUT);
    if (watch.setup.port)
        sockets_open();
    choose_calls();
    if (!(runtime.flags & (RUNTIME_SERVES | RUNTIME_AFTER_EXEC)))
        watch_begin_run(thread);
    else if (watch.setup.port)
        waiter_set(thread, WAITER_BUSY);
}

void watch_save(const struct thread *thread)
{
    choose_calls();
    if (watch.setup.port)
        sockets_save();
    exits_save(thread);
}

/* The function gets a copy that it may write to, and a zero after it. */
static void fill_registers(struct guest *guest)
{
    uint64_t size = watch.input[0];
    long copy = memory_map(0, size + 1, READ_WRITE, PRIVATE_MEMORY, -1, 0);
    if (failed(copy))
        fatal("ptedge's runtime has no memory for the input; raise any memory limit", NULL);
    memcpy((void *)copy, watch.input + 1, size);
    guest->registers[watch.setup.address_register % REGISTERS] = (uint64_t)copy;
    guest->registers[watch.setup.size_register % REGISTERS] = size;
}

void watch_begin_run(struct thread *thread)
{
    thread->is_ending = false;
    if (watch.sees_calls)
        watch.shared->exchange = (struct exchange){.pid = thread->process->pid};
    if (watch.setup.port) {
        waiters_reset(thread);
        sockets_restore();
    }
    if (watch.setup.fills_registers)
        fill_registers(&thread->guest);
    if (watch.setup.has_exits)
        exits_arm();
}

long watch_call(struct thread *thread, long number, uint64_t *arguments)
{
    long result;
    sightings_before_call(thread, number, arguments);
    if (!watch.setup.is_terminal || !terminal_call(number, arguments, &result))
        result = watch.setup.port ? sockets_call(thread, number, arguments)
                                  : syscall_pass(thread, number, arguments);
    sightings_after_call(thread);
    return result;
}

long watch_end_run(struct thread *thread)
{
    if (watch.shared->exit_function && !thread->is_ending) {
        struct guest *guest = &thread->guest;
        thread->is_ending = true;
        guest->ip = watch.shared->exit_function;
        guest->registers[RDI] = 0;
        guest->registers[RSP] = (guest->registers[RSP] & ~UINT64_C(15)) - 8; /* as after a call */
        return SYSCALL_DONE;
    }
    /* A dead child that the target has yet to reap would cost the snapshot its worker. */
    while (SYSCALL(wait4, -1, NULL, WNOHANG | __WALL, NULL) > 0)
        continue;
    if (watch.setup.port)
        waiters_leave(thread, true);
    return call_exit(thread, SYS_exit_group, 0);
}
