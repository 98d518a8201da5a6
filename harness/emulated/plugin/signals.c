/* QEMU 7 tells plugins nothing of signals. We notice one at the first block of its handler, or when
 * QEMU kills itself with it, and read from the registers where the thread was stopped. */
#include "harness/emulated/plugin/plugin.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LAST_SIGNAL 64

/* QEMU's registers, in the order of their encoding. The instruction pointer follows them. */
enum {
    RDX = 2,
    RSP = 4,
    RSI = 6,
    RDI = 7,
    EIP = 8,
    RIP = 16,
};

/* The kernel's signal frames, in words from the stack pointer at the handler's start. */
enum {
    FRAME_64_UCONTEXT = 1,
    FRAME_64_REGISTERS = 6,
    FRAME_64_INFO = 39,
    SAVED_RDI = 8,
    SAVED_RSI = 9,
    SAVED_RDX = 12,
    SAVED_RSP = 15,
    SAVED_RIP = 16,
    SAVED_SEGMENTS = 18,

    FRAME_32_SIGNAL = 1,
    FRAME_32_OLD_REGISTERS = 2,
    FRAME_32_INFO = 4,
    FRAME_32_UCONTEXT = 36,
    FRAME_32_REGISTERS = 41,
    SAVED_ESP = 7,
    SAVED_EIP = 14,
    SAVED_CS = 15,
    SAVED_ESP_AGAIN = 17,
};

#define USER_CS_32 0x23
#define SAVED_GS_BIT (UINT64_C(1) << 16)

struct position {
    uint64_t ip, sp, di, si, dx;
};

static _Atomic uint64_t handlers[LAST_SIGNAL + 1];

/* Those that were ever handlers, as long as there is room: a block's callback outlasts a change. */
static _Atomic uint64_t known_handlers[1024];
static _Atomic size_t known_count;
#define KNOWN_CAPACITY (sizeof known_handlers / sizeof *known_handlers)

bool signals_is_handler(uint64_t address)
{
    size_t count = known_count;
    for (size_t i = 0; i < count && i < KNOWN_CAPACITY; i++)
        if (known_handlers[i] == address)
            return true;
    return false;
}

uint64_t signals_handler(int number)
{
    return handlers[number];
}

void signals_set_handler(uint64_t number, uint64_t address)
{
    if (number > LAST_SIGNAL)
        return;
    handlers[number] = address;
    if (address <= (uintptr_t)SIG_IGN || signals_is_handler(address))
        return;
    known_handlers[known_count++ % KNOWN_CAPACITY] = address;
    if (warming_has_seen(address))
        plugin_retranslate();
}

static struct position position_of(const void *registers)
{
    const uint64_t *wide = registers;
    const uint32_t *narrow = registers;
    if (guest.is_64_bit)
        return (struct position){wide[RIP], wide[RSP], wide[RDI], wide[RSI], wide[RDX]};
    return (struct position){.ip = narrow[EIP], .sp = narrow[RSP]};
}

uint64_t signals_instruction_pointer(const void *registers)
{
    return position_of(registers).ip;
}

uint64_t signals_stack_pointer(const void *registers)
{
    return position_of(registers).sp;
}

static bool handles(uint64_t number, uint64_t address)
{
    return number <= LAST_SIGNAL && address > (uintptr_t)SIG_IGN && handlers[number] == address;
}

/* A handler can also be called, or loop to its start. So these two check that a frame is on the
 * stack, and mark it as seen in a field that sigreturn ignores. Each returns the signal, or 0. */

static int unwind_64(struct position *at)
{
    if (!handles(at->di, at->ip) || at->dx != at->sp + 8 * FRAME_64_UCONTEXT ||
        at->si != at->sp + 8 * FRAME_64_INFO)
        return 0;
    uint64_t *saved = guest_memory(at->sp + 8 * FRAME_64_REGISTERS);
    if (saved[SAVED_SEGMENTS] & SAVED_GS_BIT)
        return 0;
    saved[SAVED_SEGMENTS] |= SAVED_GS_BIT;
    int number = (int)at->di;
    *at = (struct position){saved[SAVED_RIP], saved[SAVED_RSP], saved[SAVED_RDI], saved[SAVED_RSI],
                            saved[SAVED_RDX]};
    return number;
}

static int unwind_32(struct position *at)
{
    if (!signals_is_handler(at->ip))
        return 0;
    uint32_t *frame = guest_memory(at->sp);
    if (!handles(frame[FRAME_32_SIGNAL], at->ip))
        return 0;
    bool with_info = frame[FRAME_32_SIGNAL + 1] == at->sp + 4 * FRAME_32_INFO &&
                     frame[FRAME_32_SIGNAL + 2] == at->sp + 4 * FRAME_32_UCONTEXT;
    uint32_t *saved = frame + (with_info ? FRAME_32_REGISTERS : FRAME_32_OLD_REGISTERS);
    if (saved[SAVED_CS] != USER_CS_32 || saved[SAVED_ESP] != saved[SAVED_ESP_AGAIN])
        return 0;
    saved[SAVED_ESP_AGAIN] = 0;
    *at = (struct position){.ip = saved[SAVED_EIP], .sp = saved[SAVED_ESP]};
    return (int)frame[FRAME_32_SIGNAL];
}

struct interruption {
    int number;       /* 0 if there was none */
    uint64_t address; /* where the thread stopped */
    uint64_t frame;
};

/* Several signals can be delivered before any handler starts; the first stopped the thread. */
static struct interruption interrupt_at(struct position at, int number)
{
    uint64_t frame = 0, next_frame = at.sp;
    for (int earlier; (earlier = guest.is_64_bit ? unwind_64(&at) : unwind_32(&at));) {
        number = earlier;
        frame = next_frame;
        next_frame = at.sp;
    }
    if (number)
        at.ip = packets_interrupt(at.ip, number == SIGSEGV || number == SIGBUS ||
                                             number == SIGFPE || number == SIGILL);
    return (struct interruption){number, at.ip, frame};
}

void signals_on_handler_block(unsigned cpu, void *data)
{
    (void)cpu;
    packed_block block = (packed_block)data;
    const void *registers = GUEST_REGISTERS();
    struct position at = position_of(registers);
    at.ip = block_start(block);
    struct interruption first = interrupt_at(at, 0);
    crashes_enter_handler(first.number, first.address, first.frame, registers);
    packets_enter(block, registers);
}

static struct fault fault_of(const void *registers)
{
    struct fault fault = {.known = registers ? FAULT_REGISTERS : 0};
    for (size_t i = 0; registers && i < (guest.is_64_bit ? RIP : EIP); i++)
        fault.registers[i] =
            guest.is_64_bit ? ((const uint64_t *)registers)[i] : ((const uint32_t *)registers)[i];
    return fault;
}

/* The plugin is also preloaded into QEMU, which ends with this call on a fatal signal, the guest's
 * registers being exact. The guest's own kill goes another way. */
EXPORTED int kill(pid_t pid, int number)
{
    const void *registers = packets_registers();
    struct fault fault = fault_of(registers);
    if (number != SIGSTOP && pid == getpid())
        crashes_before_death(
            number, registers ? interrupt_at(position_of(registers), number).address : 0, &fault);
    return (int)syscall(SYS_kill, pid, number);
}
