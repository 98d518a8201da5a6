/* Takes the guest into its signal handlers and out of them, as the kernel would. */
#include "harness/runtime/channel.h"
#include "harness/runtime/signals.h"
#include "harness/runtime/snapshot.h"
#include "harness/runtime/trace.h"
#include "harness/runtime/vector_state.h"
#include "harness/runtime/waiters.h"

#define RED_ZONE 128
#define DIRECTION_FLAG 0x400
#define RESUME_FLAG 0x10000
#define EDITABLE_FLAGS 0x40dd5

/* In a reserved field of the frame, to tell whether that has been overwritten since. */
#define FRAME_MARK UINT64_C(0x7074656467657366)

struct signal_frame {
    uint64_t return_address;
    struct signal_context context;
    siginfo_t info;
};

void signals_die(struct thread *thread, int number, bool is_crash)
{
    static const struct signal_action by_default = {HANDLER_DEFAULT};
    if (is_crash) {
        channel_send_crash(number,
                           signals_in_crash_handler(thread) ? thread->crash.ip : thread->guest.ip);
        trace_close(thread);
    }
    if (watch.setup.port)
        waiters_leave(thread, true);
    SYSCALL(rt_sigaction, number, &by_default, NULL, sizeof by_default.mask);
    signals_block(~SIGNAL_BIT(number));
    for (;;)
        SYSCALL(tgkill, thread->process->pid, thread->tid, number);
}

bool is_on_signal_stack(const stack_t *stack, uint64_t stack_pointer)
{
    return !((unsigned)stack->ss_flags & SS_AUTODISARM) &&
           stack_pointer - 1 - (uintptr_t)stack->ss_sp < stack->ss_size;
}

/* A handler that is left by longjmp leaves no sign but where the stack pointer is. */
bool signals_in_crash_handler(struct thread *thread)
{
    const stack_t *stack = &thread->guest.signal_stack;
    uint64_t stack_pointer = thread->guest.registers[RSP], address = thread->crash.frame;
    struct signal_frame frame;
    if (thread->crash.signal &&
        (stack_pointer > address + sizeof frame.return_address ||
         is_on_signal_stack(stack, address) != is_on_signal_stack(stack, stack_pointer) ||
         !guest_read(&frame, address, sizeof frame) ||
         frame.context.machine.__reserved1[0] != FRAME_MARK ||
         frame.return_address != thread->crash.restorer))
        thread->crash.signal = 0;
    return thread->crash.signal != 0;
}

/* Returns the frame's address, or 0 if there is no room for it. */
static uint64_t push_frame(struct thread *thread, const struct held_signal *held,
                           const struct signal_action *action)
{
    stack_t *stack = &thread->guest.signal_stack;
    uint64_t top = thread->guest.registers[RSP] - RED_ZONE, lowest = 0;
    bool is_nested = is_on_signal_stack(stack, top);
    if (is_nested || (action->flags & SA_ONSTACK && stack->ss_size))
        lowest = (uintptr_t)stack->ss_sp;
    if (lowest && !is_nested)
        top = lowest + stack->ss_size;
    uint64_t vectors = (top - vector_state_size) & ~UINT64_C(63);
    uint64_t address = ((vectors - sizeof(struct signal_frame)) & ~UINT64_C(15)) - 8;

    struct signal_frame frame = {.return_address = action->restorer, .info = held->info};
    mcontext_t *machine = &frame.context.machine;
    context_from_guest(&frame.context, &thread->guest);
    machine->gregs[REG_TRAPNO] = (greg_t)held->trap;
    machine->gregs[REG_ERR] = (greg_t)held->error_code;
    if (held->is_fault && (held->info.si_signo == SIGSEGV || held->info.si_signo == SIGBUS))
        machine->gregs[REG_CR2] = (greg_t)held->info.si_addr;
    machine->fpregs = (fpregset_t)vectors;
    machine->__reserved1[0] = FRAME_MARK;
    vector_state_save(thread->vector_state);
    if (address <= lowest || !guest_write(vectors, thread->vector_state, vector_state_size) ||
        !guest_write(address, &frame, sizeof frame))
        return 0;
    if ((unsigned)stack->ss_flags & SS_AUTODISARM)
        *stack = (stack_t){.ss_flags = SS_DISABLE};
    return address;
}

static bool is_crash(const struct thread *thread, const struct held_signal *held)
{
    return held->is_fault || (CRASH_SIGNALS & SIGNAL_BIT(held->info.si_signo) &&
                              held->info.si_pid == thread->process->pid);
}

static void enter_handler(struct thread *thread, const struct held_signal *held, uint64_t mask)
{
    int number = held->info.si_signo;
    struct signal_action *action = &thread->process->actions[number];
    struct guest *guest = &thread->guest;
    uint64_t frame = push_frame(thread, held, action);
    if (!frame) {
        if (number == SIGSEGV)
            signals_die(thread, SIGSEGV, true);
        signals_raise_fault(thread, SIGSEGV, SI_KERNEL, 0);
        return;
    }
    if (is_crash(thread, held) && is_fault_signal(number) && !signals_in_crash_handler(thread))
        thread->crash = (struct handled_crash){number, guest->ip, frame, action->restorer};
    guest->registers[RAX] = 0;
    guest->registers[RDI] = (uint64_t)number;
    guest->registers[RSI] = frame + offsetof(struct signal_frame, info);
    guest->registers[RDX] = frame + offsetof(struct signal_frame, context);
    guest->registers[RSP] = frame;
    guest->ip = action->handler;
    guest->flags &= ~(uint64_t)(TRAP_FLAG | DIRECTION_FLAG | RESUME_FLAG);
    mask |= action->mask | (action->flags & SA_NODEFER ? 0 : SIGNAL_BIT(number));
    guest->signal_mask = mask & ~UNBLOCKABLE;
    thread->has_waiting_mask = false;
    vector_state_reset();
    if (action->flags & SA_RESETHAND) {
        action->handler = HANDLER_DEFAULT;
        snapshot_note_action(number);
        signals_install(thread->process, number);
    }
}

static void note_fault(struct thread *thread, const struct held_signal *held, uint64_t handler)
{
    struct fault *fault = &thread->fault;
    *fault = (struct fault){.known = FAULT_REGISTERS,
                            .signal = (uint64_t)held->info.si_signo,
                            .handler = handler > HANDLER_IGNORE ? handler : 0,
                            .target = thread->refused_target};
    thread->refused_target = 0;
    memcpy(fault->registers, thread->guest.registers, sizeof fault->registers);
    if (!held->is_fault)
        return;
    fault->known |= FAULT_CAUSE | (held->trap == PAGE_FAULT_TRAP ? FAULT_PAGE_ERROR : 0);
    fault->code = (uint64_t)held->info.si_code;
    fault->address = (uintptr_t)held->info.si_addr;
    fault->page_error = held->error_code;
}

static void deliver(struct thread *thread, const struct held_signal *held, uint64_t mask)
{
    int number = held->info.si_signo;
    uint64_t handler = thread->process->actions[number].handler;
    if (is_crash(thread, held) && !signals_in_crash_handler(thread))
        note_fault(thread, held, handler);
    if (handler > HANDLER_IGNORE && !(mask & SIGNAL_BIT(number))) {
        trace_interrupt(thread);
        enter_handler(thread, held, mask);
    } else if (held->is_fault ||
               (handler == HANDLER_DEFAULT && CRASH_SIGNALS & SIGNAL_BIT(number))) {
        trace_interrupt(thread);
        signals_die(thread, number, is_crash(thread, held));
    } else if (handler == HANDLER_DEFAULT) { /* since it came; the kernel knows what that means */
        SYSCALL(tgkill, thread->process->pid, thread->tid, number);
    }
}

struct held_signal signals_release(struct thread *thread, uint32_t index)
{
    struct held_signal *place = &thread->held[index], held = *place;
    memmove(place, place + 1, (--thread->held_count - index) * sizeof held);
    return held;
}

void signals_deliver(struct thread *thread)
{
    if (!thread->held_count)
        return;
    signals_block(~RESERVED_SIGNALS);
    for (uint32_t i = 0; i < thread->held_count;) {
        uint64_t mask = thread->has_waiting_mask ? thread->waiting_mask : thread->guest.signal_mask;
        if (!thread->held[i].is_fault && mask & SIGNAL_BIT(thread->held[i].info.si_signo)) {
            i++;
            continue;
        }
        struct held_signal held = signals_release(thread, i);
        deliver(thread, &held, mask);
    }
    thread->has_waiting_mask = false;
    signals_block(thread->guest.signal_mask & ~RESERVED_SIGNALS);
}

void signals_return(struct thread *thread)
{
    struct guest *guest = &thread->guest;
    struct signal_context context;
    uint64_t flags = guest->flags, address = guest->registers[RSP];
    if (!guest_read(&context, address, sizeof context) ||
        (context.machine.fpregs &&
         !guest_read(thread->vector_state, (uintptr_t)context.machine.fpregs, vector_state_size))) {
        signals_raise_fault(thread, SIGSEGV, SI_KERNEL, 0);
        return;
    }
    if (address == thread->crash.frame + sizeof(uint64_t))
        thread->crash.signal = 0;
    if (context.machine.fpregs)
        vector_state_load(thread->vector_state);
    else
        vector_state_reset();
    context_to_guest(&context, guest);
    guest->flags = (flags & ~(uint64_t)EDITABLE_FLAGS) | (guest->flags & EDITABLE_FLAGS);
    guest->signal_mask = context.mask & ~UNBLOCKABLE;
    set_signal_stack(guest, &context.stack);
    signals_apply_mask(thread);
}
