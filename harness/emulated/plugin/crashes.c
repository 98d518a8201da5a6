/* Reports the crashes that the worker's wait status does not show, and where each happened. */
#include "harness/emulated/plugin/plugin.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

/* A stack pointer further than this below a handler's frame is on another stack. */
#define DEEPEST_HANDLER (UINT64_C(1) << 20)

static THREAD_LOCAL struct range signal_stack;

/* The fault whose handler this thread is in. */
static THREAD_LOCAL struct {
    int signal; /* 0 if there is none */
    uint64_t address, handler;
    uint64_t lowest, highest; /* the stack pointer, as long as the handler runs */
    const void *registers;
} handling;

static void report(int number, uint64_t address, const struct fault *fault)
{
    struct event crash = {.pid = getpid(), .value = number, .address = address, .tid = gettid()};
    send_crash(slots_send, crash, fault);
}

void crashes_note_signal_stack(uint64_t start, uint64_t size)
{
    signal_stack = (struct range){start, start + size};
}

void crashes_enter_handler(int number, uint64_t address, uint64_t frame, const void *registers)
{
    if (!is_fault_signal(number) || handling.signal)
        return;
    bool on_signal_stack = frame >= signal_stack.start && frame < signal_stack.end;
    handling.signal = number;
    handling.address = address;
    handling.handler = signals_handler(number);
    handling.lowest = on_signal_stack ? signal_stack.start : frame - MIN(frame, DEEPEST_HANDLER);
    handling.highest = frame;
    handling.registers = registers;
    packets_watch(true);
}

void crashes_forget_handler(void)
{
    handling.signal = 0;
    packets_watch(false);
}

void crashes_watch_handler(void)
{
    uint64_t stack = signals_stack_pointer(handling.registers);
    if (stack < handling.lowest || stack > handling.highest)
        crashes_forget_handler();
}

void crashes_before_exit(void)
{
    if (handling.signal)
        report(handling.signal, handling.address, &(struct fault){.handler = handling.handler});
    crashes_forget_handler();
}

void crashes_before_death(int number, uint64_t address, const struct fault *fault)
{
    crashes_before_exit(); /* the first fault is the one that matters */
    if (is_crash_signal(number))
        report(number, address, fault);
}

void crashes_before_kill(pid_t victim, uint64_t number)
{
    if (is_crash_signal((int64_t)number) && victim != getpid())
        slots_send((struct event){.type = EVENT_SIGNAL_SENT, .pid = victim, .value = (int)number});
}

void crashes_after_wait(pid_t child, int status)
{
    if (WIFSIGNALED(status) && is_crash_signal(WTERMSIG(status)))
        slots_send((struct event){.type = EVENT_CRASHED, .pid = child, .value = WTERMSIG(status)});
}
