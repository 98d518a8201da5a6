/* The system calls that set handlers, masks and signal stacks. */
#include "harness/runtime/signals.h"
#include "harness/runtime/snapshot.h"

#define SMALLEST_SIGNAL_STACK 2048

long call_sigaction(struct thread *thread, const uint64_t *arguments)
{
    int number = (int)arguments[0];
    struct signal_action action;
    if (arguments[1] && !guest_read(&action, arguments[1], sizeof action))
        return -EFAULT;
    if (arguments[3] != sizeof action.mask || number < 1 || number > SIGNAL_COUNT ||
        (arguments[1] && UNBLOCKABLE & SIGNAL_BIT(number)))
        return -EINVAL;

    runtime_lock();
    struct signal_action *current = &thread->process->actions[number], earlier = *current;
    if (arguments[1]) {
        *current = action;
        current->mask &= ~UNBLOCKABLE;
        snapshot_note_action(number);
        signals_install(thread->process, number);
    }
    runtime_unlock();
    return !arguments[2] || guest_write(arguments[2], &earlier, sizeof earlier) ? 0 : -EFAULT;
}

long call_sigprocmask(struct thread *thread, const uint64_t *arguments)
{
    uint64_t earlier = thread->guest.signal_mask, mask;
    int how = (int)arguments[0];
    if (arguments[3] != sizeof mask)
        return -EINVAL;
    if (arguments[1]) {
        if (!guest_read(&mask, arguments[1], sizeof mask))
            return -EFAULT;
        if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
            return -EINVAL;
        mask = how == SIG_BLOCK ? earlier | mask : how == SIG_UNBLOCK ? earlier & ~mask : mask;
        uint64_t real = mask & ~RESERVED_SIGNALS;
        if (mask != earlier &&
            gate_syscall(SYS_rt_sigprocmask,
                         (uint64_t[6]){SIG_SETMASK, (uintptr_t)&real, 0, sizeof real}))
            return SYSCALL_RESTART;
        thread->guest.signal_mask = mask & ~UNBLOCKABLE;
        if (thread->held_count)
            thread->attention = 1;
    }
    return !arguments[2] || guest_write(arguments[2], &earlier, sizeof earlier) ? 0 : -EFAULT;
}

long call_sigpending(const struct thread *thread, const uint64_t *arguments)
{
    uint64_t pending = 0;
    long result = SYSCALL(rt_sigpending, &pending, arguments[1]);
    for (uint32_t i = 0; i < thread->held_count; i++)
        pending |= SIGNAL_BIT(thread->held[i].info.si_signo) & thread->guest.signal_mask;
    return result || guest_write(arguments[0], &pending, arguments[1]) ? result : -EFAULT;
}

long call_sigtimedwait(struct thread *thread, const uint64_t *arguments)
{
    uint64_t wanted = 0;
    guest_read(&wanted, arguments[0], sizeof wanted);
    for (uint32_t i = 0; i < thread->held_count && !thread->attention; i++) {
        if (wanted & SIGNAL_BIT(thread->held[i].info.si_signo)) {
            siginfo_t info = signals_release(thread, i).info;
            return !arguments[1] || guest_write(arguments[1], &info, sizeof info) ? info.si_signo
                                                                                  : -EFAULT;
        }
    }
    return gate_syscall(SYS_rt_sigtimedwait, arguments);
}

long set_signal_stack(struct guest *guest, const stack_t *stack)
{
    unsigned mode = (unsigned)stack->ss_flags & ~SS_AUTODISARM;
    if (is_on_signal_stack(&guest->signal_stack, guest->registers[RSP]))
        return -EPERM;
    if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE)
        return -EINVAL;
    if (mode != SS_DISABLE && stack->ss_size < SMALLEST_SIGNAL_STACK)
        return -ENOMEM;
    guest->signal_stack = mode == SS_DISABLE ? (stack_t){.ss_flags = stack->ss_flags} : *stack;
    return 0;
}

long call_sigaltstack(struct thread *thread, const uint64_t *arguments)
{
    struct guest *guest = &thread->guest;
    stack_t earlier = guest->signal_stack, stack;
    bool is_on_it = is_on_signal_stack(&earlier, guest->registers[RSP]);
    earlier.ss_flags =
        (int)((unsigned)earlier.ss_flags & SS_AUTODISARM) | (is_on_it          ? SS_ONSTACK
                                                             : earlier.ss_size ? 0
                                                                               : SS_DISABLE);
    if (arguments[0]) {
        long result = guest_read(&stack, arguments[0], sizeof stack)
                          ? set_signal_stack(guest, &stack)
                          : -EFAULT;
        if (result)
            return result;
    }
    return !arguments[1] || guest_write(arguments[1], &earlier, sizeof earlier) ? 0 : -EFAULT;
}

/* `pointer` is the argument, or the field of one, that points at the mask. */
static long wait_with_mask(struct thread *thread, long number, const uint64_t *arguments,
                           uint64_t *pointer)
{
    uint64_t real;
    if (!*pointer || !guest_read(&thread->waiting_mask, *pointer, sizeof real))
        return gate_syscall(number, arguments);
    real = thread->waiting_mask & ~RESERVED_SIGNALS;
    *pointer = (uintptr_t)&real;
    long result = 0;
    for (uint32_t i = 0; i < thread->held_count && !thread->attention; i++)
        if (!(thread->waiting_mask & SIGNAL_BIT(thread->held[i].info.si_signo)))
            result = -EINTR;
    if (result)
        thread->attention = 1;
    else
        result = gate_syscall(number, arguments);
    thread->has_waiting_mask = result == -EINTR && thread->held_count;
    *pointer = 0;
    return result;
}

long call_with_mask(struct thread *thread, long number, uint64_t *arguments, size_t index)
{
    return wait_with_mask(thread, number, arguments, &arguments[index]);
}

long call_pselect(struct thread *thread, uint64_t *arguments)
{
    uint64_t mask_and_size[2] = {0};
    if (arguments[5] && !guest_read(mask_and_size, arguments[5], sizeof mask_and_size))
        return -EFAULT;
    arguments[5] = (uintptr_t)mask_and_size;
    long result = wait_with_mask(thread, SYS_pselect6, arguments, mask_and_size);
    arguments[5] = 0;
    return result;
}
