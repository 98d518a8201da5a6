#include "harness/heap/heap.h"

#include <sys/mman.h>
#include <unwind.h>

#define MOST_WORDS (UINT32_C(1) << 23)

/* Each kept stack, up to and with its 0. */
static uintptr_t *words;
static uint32_t words_used = 1;

struct unwinding {
    struct allocator_stack *stack;
    uintptr_t first;
    size_t depth;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
    struct unwinding *unwinding = data;
    int was_interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
    if (address && (unwinding->depth || address == unwinding->first))
        unwinding->stack->frames[unwinding->depth++] = address - !was_interrupted;
    return unwinding->depth == HEAP_STACK_DEPTH ? _URC_END_OF_STACK : _URC_NO_REASON;
}

void stack_take(struct allocator_stack *stack, uintptr_t address, bool has_faulted)
{
    *stack = (struct allocator_stack){{address - !has_faulted}};
    if (shared->wants_stacks)
        _Unwind_Backtrace(add_frame, &(struct unwinding){.stack = stack, .first = address});
}

uint32_t stack_keep(const struct allocator_stack *stack)
{
    uint32_t number = words_used;
    if (!words)
        words = reserve(MOST_WORDS * sizeof *words, PROT_READ | PROT_WRITE);
    if (!words || MOST_WORDS - words_used <= HEAP_STACK_DEPTH)
        return 0;
    for (size_t i = 0; i < HEAP_STACK_DEPTH && stack->frames[i]; i++)
        words[words_used++] = stack->frames[i];
    words_used++;
    return number;
}

struct allocator_stack stack_kept(uint32_t number)
{
    struct allocator_stack stack = {{0}};
    for (size_t i = 0; number && i < HEAP_STACK_DEPTH && words[number + i]; i++)
        stack.frames[i] = words[number + i];
    return stack;
}
