/* Decides whether a run crashed. */
#include "harness/state.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#define RUST_PANIC_STATUS 101
#define MOST_SIGNALS_SENT 4096

static bool was_sent(const struct target *target, const struct event *about)
{
    for (uint32_t i = 0; i < target->signals_sent.count; i++) {
        const struct event *sent = &target->signals_sent.items[i];
        if (sent->value == about->value && (sent->pid <= 0 || sent->pid == about->pid))
            return true;
    }
    return false;
}

static void note_fault_word(struct target *target, const struct event *event)
{
    if (target->awaits_fault && event->tid == target->crash.tid &&
        (uint32_t)event->value < FAULT_WORDS)
        memcpy((char *)&target->crash.fault + (size_t)event->value * sizeof event->address,
               &event->address, sizeof event->address);
}

void crashes_note(struct target *target, const struct event *event)
{
    if (event->type == EVENT_FAULT_WORD) {
        note_fault_word(target, event);
        return;
    }
    target->awaits_fault &= event->tid != target->crash.tid;
    if (!is_crash_signal(event->value) || was_sent(target, event))
        return;
    if (event->type == EVENT_SIGNAL_SENT) {
        if (target->signals_sent.count < MOST_SIGNALS_SENT &&
            ARRAY_RESERVE(target->signals_sent, 1))
            target->signals_sent.items[target->signals_sent.count++] = *event;
    } else if (!target->crash.kind) {
        target->crash = (struct target_crash){CRASH_CHILD, event->value, event->pid, event->tid,
                                              .address = event->address};
        target->awaits_fault = true;
    }
}

static bool is_rust(struct target *target)
{
    if (!target->is_rust)
        target->is_rust = program_is_rust(&target->program) ? 1 : -1;
    return target->is_rust > 0;
}

static enum crash_kind judge_exit(struct target *target, int status)
{
    if (target->options.crash_exits[status])
        return CRASH_EXIT;
    return status == RUST_PANIC_STATUS && is_rust(target) ? CRASH_PANIC : CRASH_NONE;
}

void crashes_judge(struct target *target, struct target_result *result)
{
    struct target_crash *crash = &result->crash;
    bool died = WIFSIGNALED(result->status);
    *crash = target->crash;
    if (crash->kind) {
        if (crash->pid == result->pid)
            crash->kind = died ? CRASH_SIGNAL : CRASH_HANDLED;
        result->timed_out = false; /* a parent may wait for ever for a child that has crashed */
    } else if (died && !result->timed_out) {
        *crash = (struct target_crash){CRASH_SIGNAL, WTERMSIG(result->status), .pid = result->pid};
    } else if (!died && (crash->kind = judge_exit(target, WEXITSTATUS(result->status)))) {
        crash->signal = SIGABRT;
        crash->pid = result->pid;
    }
}

const char *target_describe_ending(const struct target_result *result,
                                   char text[TARGET_ENDING_SIZE])
{
    static const char *const details[] = {
        [CRASH_SIGNAL] = "",
        [CRASH_CHILD] = " in a child process",
        [CRASH_HANDLED] = ", and its handler exited",
        [CRASH_PANIC] = ", that of a Rust panic",
        [CRASH_EXIT] = "",
    };
    const struct target_crash *crash = &result->crash;
    int status = WEXITSTATUS(result->status);
    if (result->timed_out)
        snprintf(text, TARGET_ENDING_SIZE, "timed out");
    else if (!crash->kind)
        snprintf(text, TARGET_ENDING_SIZE, "exited with status %d", status);
    else if (crash->kind == CRASH_HEAP)
        snprintf(text, TARGET_ENDING_SIZE, "crashed with %s",
                 heap_error_summary(crash->heap, (char[HEAP_SUMMARY_SIZE]){0}));
    else if (crash->kind == CRASH_PANIC || crash->kind == CRASH_EXIT)
        snprintf(text, TARGET_ENDING_SIZE, "crashed with exit status %d%s", status,
                 details[crash->kind]);
    else
        snprintf(text, TARGET_ENDING_SIZE, "crashed with signal %d (%s)%s", crash->signal,
                 strsignal(crash->signal), details[crash->kind]);
    return text;
}
