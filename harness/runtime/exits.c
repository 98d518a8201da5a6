#include "harness/runtime/exits.h"

#include "harness/runtime/address_space.h"
#include "harness/runtime/cache.h"
#include "harness/runtime/channel.h"
#include "harness/runtime/signals.h"

#define RETURN MOST_EXITS
#define BREAKPOINT 0xf4 /* HLT, which faults, so the trace ends just before it */
#define NOWHERE 0x10    /* an address that is never mapped */

static uint64_t places[MOST_EXITS + 1];
static uint64_t return_slot; /* on the stack */
static uint8_t byte_at_return;
static bool is_armed, is_return_diverted;

void exits_add(const uint64_t addresses[MOST_EXITS])
{
    for (size_t i = 0; i < MOST_EXITS; i++)
        if (addresses[i])
            places[i] = addresses[i];
}

/* This changes no protection, which the kernel would report as new code. */
static void patch(uint64_t address, uint8_t byte)
{
    long memory = SYSCALL(open, "/proc/thread-self/mem", O_WRONLY | O_CLOEXEC);
    if (SYSCALL(pwrite64, memory, &byte, 1, address) != 1)
        fatal("ptedge's runtime cannot set a breakpoint through /proc; try --source native", NULL);
    SYSCALL(close, memory);
}

static void find_return(const struct guest *guest)
{
    uint64_t address = 0;
    return_slot = guest->registers[RSP];
    guest_read(&address, return_slot, sizeof address);
    const struct mapping *mapping = mapping_at(address);
    if (mapping && mapping->protection & PROT_EXEC && guest_read(&byte_at_return, address, 1))
        places[RETURN] = address;
}

void exits_save(const struct thread *thread)
{
    if (!watch.setup.has_exits)
        return;
    runtime_lock();
    if (watch.setup.fills_registers)
        find_return(&thread->guest);
    is_armed = true;
    cache_flush(); /* as start-up may have run through an exit */
    for (size_t i = 0; i < COUNT(places); i++)
        if (places[i] && runtime.flags & RUNTIME_IN_PLACE)
            patch(places[i], BREAKPOINT);
    runtime_unlock();
}

void exits_arm(void)
{
    if (is_return_diverted)
        patch(places[RETURN], BREAKPOINT);
    is_return_diverted = false;
    is_armed = true;
}

bool exit_lies_in(uint64_t start, uint64_t end)
{
    for (size_t i = 0; is_armed && i < COUNT(places); i++)
        if (places[i] && places[i] >= start && places[i] < end)
            return true;
    return false;
}

static bool is_exit(uint64_t address, uint64_t stack_pointer)
{
    for (size_t i = 0; i < MOST_EXITS; i++)
        if (places[i] == address)
            return true;
    return address == places[RETURN] && stack_pointer == return_slot + sizeof(uint64_t);
}

bool exit_is_reached(const struct guest *guest)
{
    return is_armed && guest->ip && is_exit(guest->ip, guest->registers[RSP]);
}

/* An inner call has returned to the same place, which must run. The outer one then returns to a
 * fault. That is not the way from the start, as no exception could pass such a frame. */
static void divert_return(void)
{
    uint64_t address = 0, nowhere = NOWHERE;
    patch(places[RETURN], byte_at_return);
    if (guest_read(&address, return_slot, sizeof address) && address == places[RETURN])
        guest_write(return_slot, &nowhere, sizeof nowhere);
    is_return_diverted = true;
}

void exits_catch(struct thread *thread)
{
    struct guest *guest = &thread->guest;
    const struct held_signal *held = &thread->held[MAX(thread->held_count, 1) - 1];
    if (!is_armed || !thread->held_count || !held->is_fault || held->info.si_signo != SIGSEGV)
        return;
    bool has_returned = is_return_diverted && guest->ip == NOWHERE &&
                        guest->registers[RSP] == return_slot + sizeof(uint64_t);
    bool is_breakpoint = held->info.si_code == SI_KERNEL &&
                         exit_lies_in(guest->ip, guest->ip + 1) &&
                         !(is_return_diverted && guest->ip == places[RETURN]);
    if (!has_returned && !is_breakpoint)
        return;
    thread->held_count--;
    signals_apply_mask(thread);
    if (has_returned || exit_is_reached(guest))
        watch_end_run(thread);
    else
        divert_return();
}
