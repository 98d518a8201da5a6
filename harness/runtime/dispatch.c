/* A thread's main loop: find the block for the guest's address, run until something needs the
 * runtime, and do that. */
#include "harness/runtime/entry.h"
#include "harness/runtime/exits.h"
#include "harness/runtime/instruction.h"
#include "harness/runtime/lessons.h"
#include "harness/runtime/links.h"
#include "harness/runtime/modules.h"
#include "harness/runtime/probing.h"
#include "harness/runtime/signals.h"
#include "harness/runtime/snapshot.h"
#include "harness/runtime/syscalls.h"
#include "harness/runtime/trace.h"

#define INT_0X80 0x80cd
#define VSYSCALL_PAGE UINT64_C(0xffffffffff600000)

/* The exit by which the guest came to guest.ip. It is a copy, as the cache may be flushed. */
struct taken_exit {
    uint32_t number; /* 0 if it came by none, and all packets up to here are written */
    uint32_t generation;
    struct exit exit;
};

static void leave_traced_code(struct thread *thread, const struct taken_exit *arrival)
{
    if (!thread->tracing || !arrival->number || arrival->exit.kind == EXIT_FALL_THROUGH) {
        trace_interrupt(thread);
        return;
    }
    if (arrival->exit.kind == EXIT_BRANCH || arrival->exit.kind == EXIT_CONDITIONAL)
        trace_retract_bit(thread);
    trace_ip(thread, OPCODE_TIP_PGD, thread->guest.ip);
    thread->tracing = false;
}

static void enter_traced_code(struct thread *thread, struct translated_block *block,
                              const struct way *way)
{
    if (way->kind == WAY_FROM_TRACED)
        trace_ip(thread, OPCODE_TIP, block->address);
    if (scope_is_generated(&block->scope))
        module_report_block(block);
    if (!thread->tracing)
        trace_ip(thread, OPCODE_TIP_PGE, block->address);
    thread->tracing = true;
}

static struct way way_of(const struct thread *thread, const struct taken_exit *arrival)
{
    if (!arrival->number)
        return (struct way){.kind = WAY_NONE};
    if (arrival->exit.kind == EXIT_INDIRECT)
        return (struct way){.kind = thread->tracing ? WAY_FROM_TRACED : WAY_FROM_UNTRACED};
    return (struct way){WAY_DIRECT, &cache.exits[arrival->number], arrival->generation};
}

static void raise_fetch_fault(struct thread *thread, uint64_t address)
{
    const struct mapping *mapping = mapping_at(address);
    if (mapping && mapping->protection & PROT_EXEC)
        signals_raise_fault(thread, SIGBUS, BUS_ADRERR, address);
    else
        signals_raise_fault(thread, SIGSEGV, mapping ? SEGV_ACCERR : SEGV_MAPERR, address);
}

/* Readies the thread to enter the block at guest.ip, or to take the fault for that. */
static void arrive(struct thread *thread, const struct taken_exit *arrival)
{
    struct way way = way_of(thread, arrival), first_way = way;
    uint64_t fault;

    runtime_lock();
    uint32_t written = cache.hot;
    struct translated_block *block = lookup_block(thread->guest.ip, &way, &fault);
    if (block && block->is_traced)
        enter_traced_code(thread, block, &way);
    else
        leave_traced_code(thread, arrival);
    if (block) {
        if (arrival->number || cache.hot != written)
            lessons_record(block->address, &first_way);
        lookup_link(&way, block);
        thread->jump = cache.code + block->code;
        atomic_store_explicit(&thread->translated, true, memory_order_relaxed);
    } else if (page_down(fault) != VSYSCALL_PAGE) {
        raise_fetch_fault(thread, fault);
    }
    runtime_unlock();
    if (!block && page_down(fault) == VSYSCALL_PAGE)
        detach(thread, "calls the vsyscall page");
}

/* Readies the thread to go on in the block that it left for a probe, if that is still there. */
static bool pass_probe(struct thread *thread, const struct taken_exit *arrival)
{
    if (!arrival->number || arrival->exit.kind != EXIT_PROBE)
        return false;
    probe_take_reading(&thread->guest, arrival->exit.probe);
    runtime_lock();
    bool is_there = arrival->generation == cache.generation;
    thread->jump = cache.code + arrival->exit.stub;
    atomic_store_explicit(&thread->translated, is_there, memory_order_relaxed);
    runtime_unlock();
    return is_there;
}

static uint64_t scratch(const struct thread *thread, size_t offset)
{
    uint64_t value;
    __builtin_memcpy(&value, thread->cursor + offset, sizeof value);
    return value;
}

static void note_exit(struct thread *thread, struct taken_exit *arrival)
{
    uint32_t number = thread->exit ? thread->exit : (uint32_t)scratch(thread, SCRATCH_EXIT);
    if (number >= cache.exit_count)
        signals_die(thread, SIGSEGV, false); /* the guest has written over our memory */
    *arrival = (struct taken_exit){number, cache.generation, cache.exits[number]};
    thread->tracing = cache.blocks[arrival->exit.block].is_traced;
    thread->guest.ip = arrival->exit.address;
}

/* Returns false if the branch faults, as it does for a target that is not canonical. */
static bool finish_indirect(struct thread *thread, const struct exit *exit)
{
    uint64_t *registers = thread->guest.registers, target = registers[R10];
    registers[RCX] = scratch(thread, SCRATCH_FIRST);
    registers[R10] = scratch(thread, SCRATCH_SECOND);
    if ((int64_t)(target << 16) >> 16 == (int64_t)target) {
        thread->guest.ip = target;
        return true;
    }
    registers[RSP] -= (uint64_t)exit->popped;
    thread->refused_target = target;
    signals_raise_fault(thread, SIGSEGV, SI_KERNEL, 0);
    return false;
}

static void meet_obstacle(struct thread *thread)
{
    uint8_t bytes[2 * PTEDGE_INSTRUCTION_MAX_SIZE] = {0};
    struct instruction instruction;
    gate_copy(bytes, (const void *)thread->guest.ip, sizeof bytes);
    if (instruction_decode(&instruction, bytes, sizeof bytes, thread->guest.ip) == PTEDGE_OK &&
        instruction_obstacle(&instruction))
        detach(thread, instruction_obstacle(&instruction));
}

/* Returns whether the exit is a branch to guest.ip whose packets and link are still to come. */
static bool take_exit(struct thread *thread, const struct taken_exit *arrival)
{
    switch (arrival->exit.kind) {
    case EXIT_INDIRECT:
        return finish_indirect(thread, &arrival->exit);
    case EXIT_BRANCH:
        trace_tnt(thread, arrival->exit.packet);
        return true;
    case EXIT_SYSCALL:
        syscall_make(thread);
        return false;
    case EXIT_BREAKPOINT:
        trace_enter_kernel(thread);
        signals_raise_fault(thread, SIGTRAP, SI_KERNEL, 0);
        return false;
    case EXIT_STALE:
        runtime_lock();
        if (arrival->generation == cache.generation)
            links_revoke_block(&cache.blocks[arrival->exit.block]);
        runtime_unlock();
        return false;
    case EXIT_STACK_SWITCH:
        signals_in_crash_handler(thread);
        return false;
    case EXIT_OBSTACLE:
        meet_obstacle(thread);
        return false;
    default:
        return true;
    }
}

static void attend(struct thread *thread)
{
    thread->attention = 0;
    if (thread->steps_itself)
        thread->guest.flags |= TRAP_FLAG;
    thread->steps_itself = false;
    if (thread->process->order == ORDER_END_RUN)
        snapshot_obey_end(thread);
    else if (thread->process->order != ORDER_NONE)
        thread_park(thread);
    if (runtime.in_place)
        exits_catch(thread);
    signals_deliver(thread);
}

static void run_in_place(struct thread *thread)
{
    thread->jump = (const void *)thread->guest.ip;
    thread->cursor = (uint8_t *)thread->guest.registers[R11]; /* which gate_enter loads from here */
    if (gate_enter() != GATE_SYSCALL)
        return;
    /* The hardware goes on tracing a process that we leave. */
    uint16_t instruction = 0;
    guest_read(&instruction, thread->guest.ip - sizeof instruction, sizeof instruction);
    if (instruction == INT_0X80) {
        thread->guest.ip -= sizeof instruction;
        detach(thread, NULL);
    }
    syscall_make(thread);
    if (thread->guest.gs_base)
        detach(thread, NULL);
}

void dispatch(struct thread *thread)
{
    for (struct taken_exit arrival = {0};;) {
        if (!arrival.number && thread->attention)
            attend(thread);
        if (runtime.in_place) {
            run_in_place(thread);
            continue;
        }
        if (!arrival.number && thread->guest.flags & TRAP_FLAG)
            detach(thread, "single-steps itself");
        if (entry_is_reached(&thread->guest, arrival.number ? &arrival.exit : NULL)) {
            leave_traced_code(thread, &arrival);
            server_begin(thread);
            arrival.number = 0;
            continue;
        }
        if (!pass_probe(thread, &arrival))
            arrive(thread, &arrival);
        arrival.number = thread->exit = 0;
        if (exit_is_reached(&thread->guest)) {
            thread->translated = false;
            watch_end_run(thread);
            continue;
        }
        if (gate_enter() == GATE_EXIT)
            note_exit(thread, &arrival);
        atomic_store_explicit(&thread->translated, false, memory_order_release);
        if (arrival.number && !take_exit(thread, &arrival))
            arrival.number = 0;
    }
}
