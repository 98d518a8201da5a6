#include "harness/runtime/signals.h"

#include "harness/runtime/cache.h"
#include "harness/runtime/trace.h"

#define SA_RESTORER 0x04000000
#define CAUGHT_BY_DISPATCH 2 /* SYS_USER_DISPATCH */
#define ALIGNMENT_FLAG 0x40000
#define POKE_SIGNAL SIGBUS
#define USER_SEGMENTS (0x33 | UINT64_C(0x2b) << 48)
#define CONTEXT_FLAGS 7 /* it has the extended state, and the stack segment */

enum {
    TRAP_BREAKPOINT = 3,
    TRAP_PROTECTION = 13,
    TRAP_PAGE = 14
};
#define USER_FETCH 0x14

static const uint8_t context_index[REGISTERS] = {
    REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
    REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};

void context_from_guest(struct signal_context *context, const struct guest *guest)
{
    *context = (struct signal_context){
        .flags = CONTEXT_FLAGS, .stack = guest->signal_stack, .mask = guest->signal_mask};
    greg_t *registers = context->machine.gregs;
    for (size_t i = 0; i < REGISTERS; i++)
        registers[context_index[i]] = (greg_t)guest->registers[i];
    registers[REG_RIP] = (greg_t)guest->ip;
    registers[REG_EFL] = (greg_t)guest->flags;
    registers[REG_CSGSFS] = (greg_t)USER_SEGMENTS;
    registers[REG_OLDMASK] = (greg_t)guest->signal_mask;
}

void context_to_guest(const struct signal_context *context, struct guest *guest)
{
    const greg_t *registers = context->machine.gregs;
    for (size_t i = 0; i < REGISTERS; i++)
        guest->registers[i] = (uint64_t)registers[context_index[i]];
    guest->ip = (uint64_t)registers[REG_RIP];
    guest->flags = (uint64_t)registers[REG_EFL];
}

static void hold(struct thread *thread, const struct held_signal *held)
{
    /* Like the kernel, we keep one of each ordinary signal. */
    for (uint32_t i = 0; i < thread->held_count; i++)
        if (!held->is_fault && held->info.si_signo < __SIGRTMIN &&
            thread->held[i].info.si_signo == held->info.si_signo)
            return;
    if (thread->held_count < MOST_HELD_SIGNALS) {
        /* A fault goes first, while the guest is still at its instruction. */
        uint32_t place = held->is_fault ? 0 : thread->held_count;
        memmove(&thread->held[place + 1], &thread->held[place],
                (thread->held_count++ - place) * sizeof *held);
        thread->held[place] = *held;
    }
    thread->attention = 1;
}

void signals_raise_fault(struct thread *thread, int number, int code, uint64_t address)
{
    struct held_signal held = {.info = {.si_signo = number, .si_code = code}, .is_fault = true};
    held.info.si_addr = (void *)address;
    held.trap = number == SIGTRAP   ? TRAP_BREAKPOINT
                : code == SI_KERNEL ? TRAP_PROTECTION
                                    : TRAP_PAGE;
    if (held.trap == TRAP_PAGE)
        held.error_code = USER_FETCH | (code == SEGV_ACCERR);
    hold(thread, &held);
}

static void recover(struct thread *thread, const struct point *point,
                    const struct signal_context *context)
{
    uint64_t *registers = thread->guest.registers;
    uint64_t guests_r11 = registers[R11], borrowed = registers[point->borrowed];

    context_to_guest(context, &thread->guest);
    thread->guest.ip = point->address + (thread->guest.ip - (uintptr_t)cache.code - point->code);
    if (point->borrowed)
        registers[point->borrowed] = borrowed;
    if (!(point->flags & POINT_R11_IS_GUESTS)) {
        thread->cursor = (uint8_t *)registers[R11];
        registers[R11] = guests_r11;
    }
    if (point->flags & POINT_R10_IS_SPILT)
        __builtin_memcpy(&registers[R10], thread->cursor + SCRATCH_SECOND, sizeof *registers);
    thread->tracing = point->flags & POINT_TRACED;
    if (point->not_taken)
        trace_tnt(thread, tnt_packet(point->not_taken, false));
}

static bool lies_in(uint64_t address, const char *start, const char *end)
{
    return address >= (uintptr_t)start && address < (uintptr_t)end;
}

/* Makes the interrupted thread come to the dispatcher soon. False if it is no place for a fault. */
static bool summon(struct thread *thread, struct signal_context *context)
{
    greg_t *ip = &context->machine.gregs[REG_RIP], *flags = &context->machine.gregs[REG_EFL];
    uint64_t address = (uint64_t)*ip;
    bool is_ours = lies_in(address, runtime_code_start, runtime_code_end);
    const struct point *point = cache_holds(address) ? cache_find_point(address) : NULL;

    thread->attention = 1;
    thread->steps_itself |= *flags & TRAP_FLAG && !thread->stepping;
    /* Between two points the guest's state is spread about, and the next is a few steps away. */
    thread->stepping = cache_holds(address) && !point;
    *flags = thread->stepping ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
    if (thread->stepping)
        return false;
    if (is_ours) {
        if (lies_in(address, gate_entering, gate_entered))
            *ip = (greg_t)gate_interrupted;
        else if (lies_in(address, gate_syscall_check, gate_syscall_done))
            *ip = (greg_t)gate_syscall_restart;
        return false;
    }
    if (point)
        recover(thread, point, context);
    else
        context_to_guest(context, &thread->guest);
    *ip = (greg_t)gate_interrupted;
    return true;
}

static bool met_guard_page(const struct thread *thread, const siginfo_t *info, const greg_t *regs)
{
    uintptr_t end = (uintptr_t)thread->packets + STREAM_SIZE;
    return info->si_signo == SIGSEGV && (uintptr_t)info->si_addr - end < SCRATCH_END &&
           end - (uintptr_t)regs[REG_R11] <= SCRATCH_END && cache_holds((uint64_t)regs[REG_RIP]);
}

/* Handles what is only our own business. */
static bool absorb_fault(struct thread *thread, const siginfo_t *info,
                         struct signal_context *context)
{
    greg_t *registers = context->machine.gregs;
    if (info->si_signo == SIGTRAP && thread->stepping) {
        summon(thread, context);
    } else if (info->si_signo == SIGSYS && info->si_code == CAUGHT_BY_DISPATCH) {
        context_to_guest(context, &thread->guest);
        registers[REG_RIP] = (greg_t)gate_caught_syscall;
    } else if (registers[REG_RIP] == (greg_t)gate_copying) {
        registers[REG_RIP] = (greg_t)gate_copied;
    } else if (met_guard_page(thread, info, registers)) {
        thread->cursor = (uint8_t *)registers[REG_R11];
        trace_make_room(thread);
        registers[REG_R11] = (greg_t)thread->cursor;
    } else {
        return false;
    }
    return true;
}

/* Packets are not aligned, so an instruction that the alignment check stops runs without it. Java
 * sets that flag to tell a 386 from a 486. Returns whether the signal was for this alone. */
static bool skip_alignment_check(struct thread *thread, const siginfo_t *info, greg_t *flags)
{
    if (thread->is_unaligned) {
        thread->is_unaligned = false;
        *flags = (*flags | ALIGNMENT_FLAG) & ~(thread->stepping ? 0 : TRAP_FLAG);
        return info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE && !thread->stepping;
    }
    if (runtime.in_place || info->si_signo != SIGBUS || info->si_code != BUS_ADRALN ||
        !(*flags & ALIGNMENT_FLAG))
        return false;
    *flags = (*flags & ~ALIGNMENT_FLAG) | TRAP_FLAG;
    return thread->is_unaligned = true;
}

void signals_receive(int number, siginfo_t *info, struct signal_context *context)
{
    struct thread *thread = this_thread();
    const greg_t *registers = context->machine.gregs;
    struct held_signal held = {.info = *info,
                               .trap = (uint64_t)registers[REG_TRAPNO],
                               .error_code = (uint64_t)registers[REG_ERR],
                               .is_fault =
                                   RESERVED_SIGNALS & SIGNAL_BIT(number) && info->si_code > 0};
    bool names_instruction = held.is_fault && info->si_addr == (void *)registers[REG_RIP];

    if (skip_alignment_check(thread, info, &context->machine.gregs[REG_EFL]) ||
        (held.is_fault && absorb_fault(thread, info, context)))
        return;
    bool at_guest = summon(thread, context);
    if (number == POKE_SIGNAL && info->si_code == SI_QUEUE && info->si_int == POKE_VALUE) {
        thread->poked = true;
        return;
    }
    /* Traps and seccomp's signals come after their instruction. Else our own memory is damaged. */
    if (held.is_fault && !at_guest && number != SIGTRAP && number != SIGSYS)
        signals_die(thread, number, false);
    if (names_instruction)
        held.info.si_addr = (void *)thread->guest.ip;
    hold(thread, &held);
    context->mask = ~RESERVED_SIGNALS;
}

void signals_install(const struct process *process, int number)
{
    const struct signal_action *guests = &process->actions[number];
    struct signal_action action = {guests->handler, guests->flags & (SA_NOCLDSTOP | SA_NOCLDWAIT),
                                   (uintptr_t)gate_restorer, ALL_SIGNALS};
    bool is_handled = guests->handler > HANDLER_IGNORE;
    if (is_handled || RESERVED_SIGNALS & SIGNAL_BIT(number) ||
        (number == SIGABRT && guests->handler == HANDLER_DEFAULT)) {
        action.handler = (uintptr_t)gate_signal;
        action.flags |= SA_SIGINFO | SA_ONSTACK | SA_RESTORER |
                        (is_handled ? guests->flags & SA_RESTART : SA_RESTART);
    }
    SYSCALL(rt_sigaction, number, &action, NULL, sizeof action.mask);
}

void signals_uninstall(const struct process *process, uint64_t signals)
{
    for (int number = 1; number <= SIGNAL_COUNT; number++)
        if (signals & SIGNAL_BIT(number))
            SYSCALL(rt_sigaction, number, &process->actions[number], NULL, sizeof signals);
}

void signals_open(struct process *process)
{
    for (int number = 1; number <= SIGNAL_COUNT; number++) {
        SYSCALL(rt_sigaction, number, NULL, &process->actions[number], sizeof(uint64_t));
        if (CRASH_SIGNALS & SIGNAL_BIT(number))
            signals_install(process, number);
    }
}

void signals_clear_handlers(struct thread *thread)
{
    for (int number = 1; number <= SIGNAL_COUNT; number++) {
        if (thread->process->actions[number].handler > HANDLER_IGNORE) {
            thread->process->actions[number] = (struct signal_action){0};
            signals_install(thread->process, number);
        }
    }
}

void signals_block(uint64_t mask)
{
    SYSCALL(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

void signals_apply_mask(struct thread *thread)
{
    signals_block(thread->guest.signal_mask & ~RESERVED_SIGNALS);
    if (thread->held_count)
        thread->attention = 1;
}

void signals_poke(const struct thread *thread)
{
    siginfo_t info = {.si_signo = POKE_SIGNAL, .si_code = SI_QUEUE};
    info.si_int = POKE_VALUE;
    SYSCALL(rt_tgsigqueueinfo, thread->process->pid, thread->tid, POKE_SIGNAL, &info);
}
