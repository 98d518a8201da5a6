/* Turns stacks into frames, and finds what in them tells one bug from another. */
#ifndef REPORT_TRIAGE_FRAMES_H
#define REPORT_TRIAGE_FRAMES_H

#include "report/triage/account.h"
#include "report/triage/call_stack.h"

/* The outermost `depth` activations, and where the innermost of them stands. */
struct stack_view {
    const struct activation *activations;
    uint32_t depth;
    struct departure at;
    uint64_t outside; /* the instruction in untraced code that it led to, or 0 */
};

/* Each appends, and is false if out of memory. */
bool frames_of_stack(frame_list *frames, struct stack_view stack, struct code_files *files,
                     ptedge_image *image);
bool frames_of_heap(frame_list *frames, const struct heap_stack *stack, bool starts_at_call,
                    struct code_files *files, ptedge_image *image);

/* For the stack of a sanitizer's report: marks the nameless frames of one that is linked in. */
void frames_mark_sanitizer(frame_list *frames);

/* Whether it is in the target's own code, and not in a language's runtime or the allocator. */
bool frame_is_own(const struct frame *frame);

/* Of the first `count` own frames, less any round of a recursion. */
uint64_t frames_hash(const frame_list *frames, unsigned count, uint64_t seed);

/* Of the functions that recur, whichever of them was running; 0 if none does. */
uint64_t frames_hash_recursion(const frame_list *frames, uint64_t seed);

uint64_t place_hash(struct code_place place, uint64_t seed);

/* Replaces repeats by their counts, and keeps only the inner end of what is still long. */
void frames_fold(frame_list *frames);

#endif
