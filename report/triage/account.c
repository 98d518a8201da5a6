/* Weighs the evidence of one run. */
#include "report/triage/account.h"

#include "report/triage/fault.h"
#include "report/triage/frames.h"
#include "report/triage/history.h"
#include "report/triage/message.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#define FRAMES_OF_A_BUG 3
/* In a stripped program the frames of an abort or a panic have no names to be known by. */
#define FRAMES_WITH_RUNTIME 12

#define DEEP_STACK 5000
#define LEAST_TURNS 3

/* A crash within this many blocks of a stray return is put down to that. */
#define BLOCKS_AFTER_STRAY 16

struct inquiry {
    struct account *account;
    const struct evidence *evidence;
    const struct target_crash *crash;
    struct code_files *files;
    ptedge_image *image;
    const struct call_stack *stack;
};

static uint64_t family_hash(const struct account *account)
{
    const char *family = kind_facts(account->kind)->family;

    return XXH3_64bits(family, strlen(family));
}

static struct faulting_instruction instruction_at(const struct inquiry *inquiry, uint64_t address)
{
    return (struct faulting_instruction){inquiry->image, address,
                                         target_info(inquiry->evidence->target)->bits};
}

static bool take_frames(const struct inquiry *inquiry, struct stack_view view)
{
    inquiry->account->frames.count = 0;
    return frames_of_stack(&inquiry->account->frames, view, inquiry->files, inquiry->image);
}

static struct stack_view whole_stack(const struct call_stack *stack)
{
    return (struct stack_view){stack->activations.items, stack->activations.count, stack->last, 0};
}

static struct departure stopped_at(uint64_t address)
{
    return (struct departure){.kind = PTEDGE_CLASS_OTHER, .from = address};
}

/* The stack less the program's own handler of the fault. */
static struct stack_view stack_at_fault(const struct inquiry *inquiry)
{
    const struct target_crash *crash = inquiry->crash;
    struct stack_view view = whole_stack(inquiry->stack);

    for (uint32_t i = view.depth; crash->address && view.at.from != crash->address && i--;) {
        const struct activation *it = &view.activations[i];
        if (it->is_callback &&
            (it->caller.from == crash->address || it->entry == crash->fault.handler)) {
            view.depth = i;
            view.at = it->caller;
            break;
        }
    }
    if (view.at.kind == PTEDGE_CLASS_FAR_CALL && view.at.resume == crash->address)
        return view;
    if (inquiry->stack->is_inside && view.depth == inquiry->stack->activations.count)
        view.at = stopped_at(crash->address ? crash->address : view.at.from);
    else if (view.at.from != crash->address)
        view.outside = crash->address;
    return view;
}

static bool has_code(ptedge_image *image, uint64_t address)
{
    return ptedge_image_read(image, NULL, address, &(uint8_t){0}, 1);
}

static bool blame_branch(const struct inquiry *inquiry, struct stack_view view, uint64_t to)
{
    struct account *account = inquiry->account;
    uint64_t from = view.at.from;

    account->kind = view.at.kind == PTEDGE_CLASS_RETURN ? BUG_RETURN_OVERWRITTEN
                    : to < NULL_PAGE_END                ? BUG_NULL_CALL
                                                        : BUG_WILD_BRANCH;
    account->has_address = true;
    account->address = to;
    view.at = stopped_at(from);
    if (!take_frames(inquiry, view))
        return false;
    fault_describe(account, instruction_at(inquiry, from));
    return true;
}

/* The branch into nowhere that the crash came of, or all zero. A handler may have run since. */
static struct stack_view find_wild_branch(const struct inquiry *inquiry, uint64_t *to)
{
    const struct call_stack *stack = inquiry->stack;
    const struct earlier_stack *stray = &stack->stray_return;
    const struct transfer *wild = &stack->transfer;
    uint64_t stop = inquiry->crash->address ? inquiry->crash->address : stack->last.from;
    bool is_known = inquiry->crash->fault.known || inquiry->crash->address;

    if (stack->stray_is_overwritten ||
        (stray->tick && (stack->tick - stray->tick < BLOCKS_AFTER_STRAY ||
                         (stray->to == stop && !has_code(inquiry->image, stop))))) {
        *to = stray->to;
        return (struct stack_view){stray->top.items, stray->top.count, stray->left, 0};
    }
    *to = wild->to;
    if (wild->branch.from && inquiry->account->signal == SIGSEGV &&
        (!is_known || wild->to == inquiry->crash->address) && !has_code(inquiry->image, wild->to))
        return (struct stack_view){stack->activations.items, wild->depth, wild->branch, 0};

    struct stack_view view = stack_at_fault(inquiry);
    const struct activation *top = view.depth ? &view.activations[view.depth - 1] : NULL;
    *to = inquiry->crash->address;
    if (is_known && top && top->entry == *to && !has_code(inquiry->image, *to))
        return (struct stack_view){view.activations, view.depth - 1, top->caller, 0};
    return (struct stack_view){0};
}

static bool explain_fault(const struct inquiry *inquiry)
{
    const struct fault *fault = &inquiry->crash->fault;
    struct account *account = inquiry->account;
    uint64_t to;
    struct stack_view view = find_wild_branch(inquiry, &to);

    if (view.at.from)
        return blame_branch(inquiry, view, to);
    view = stack_at_fault(inquiry);
    if (!take_frames(inquiry, view))
        return false;
    uint64_t address = inquiry->crash->address;
    if (!address && view.at.kind == PTEDGE_CLASS_OTHER)
        address = view.at.from;
    account->kind = fault_judge(account, instruction_at(inquiry, address), fault,
                                view.depth + inquiry->stack->dropped > DEEP_STACK);
    return true;
}

static enum bug_kind kind_of_import(const frame_list *frames)
{
    const char *import = frames->count ? frames->items[0].import : NULL;

    return import && strcmp(import, "__stack_chk_fail") == 0 ? BUG_STACK_OVERFLOW : BUG_ABORT;
}

static bool explain_giving_up(const struct inquiry *inquiry)
{
    const struct earlier_stack *thrown = &inquiry->stack->first_unwinding;
    struct account *account = inquiry->account;
    enum bug_kind said = message_read(inquiry->evidence->errors, account->message);
    bool has_unwound = inquiry->crash->kind == CRASH_PANIC && thrown->tick;

    if (!take_frames(inquiry, has_unwound ? (struct stack_view){thrown->top.items,
                                                                thrown->top.count, thrown->left, 0}
                                          : stack_at_fault(inquiry)))
        return false;
    if (strstr(account->message, "Sanitizer: "))
        frames_mark_sanitizer(&account->frames);
    account->kind = inquiry->crash->kind == CRASH_PANIC  ? BUG_PANIC
                    : said != BUG_ABORT                  ? said
                    : inquiry->crash->kind == CRASH_EXIT ? BUG_EXIT
                    : account->signal == SIGABRT         ? kind_of_import(&account->frames)
                                                         : BUG_SIGNAL;
    return true;
}

/* Where a Rust panic says that it was, which tells two in one inlined function apart. */
static uint64_t hash_panic_place(const char *message, uint64_t seed)
{
    static const char start[] = "panicked at ";
    const char *place = strncmp(message, start, strlen(start)) == 0 ? message + strlen(start) : "";

    if (*place == '\'') /* before Rust 1.73, it came last */
        place = strrchr(place, ' ') ? strrchr(place, ' ') + 1 : "";
    return XXH3_64bits_withSeed(place, strcspn(place, " "), seed);
}

static void set_crash_id(struct account *account, bool gave_up)
{
    const struct frame *first = account->frames.count ? account->frames.items : NULL;
    uint64_t seed = family_hash(account);
    unsigned count = FRAMES_OF_A_BUG;

    for (uint32_t i = 0; gave_up && i < account->frames.count && i < 2; i++) {
        const struct symbol *function = place_function(first[i].place);
        bool is_nameless = frame_is_own(&first[i]) && !(function && function->name);
        if (is_nameless && (!i || account->kind == BUG_PANIC))
            count = FRAMES_WITH_RUNTIME;
    }
    if (account->kind == BUG_PANIC)
        seed = hash_panic_place(account->message, seed);
    account->id =
        account->kind == BUG_STACK_EXHAUSTION ? frames_hash_recursion(&account->frames, seed) : 0;
    if (!account->id)
        account->id = frames_hash(&account->frames, count, seed);
}

static void take_registers(const struct inquiry *inquiry)
{
    const struct fault *fault = &inquiry->crash->fault;
    struct account *account = inquiry->account;

    if (!(fault->known & FAULT_REGISTERS))
        return;
    account->register_count = target_info(inquiry->evidence->target)->bits == 32 ? 8 : 16;
    memcpy(account->registers, fault->registers, sizeof fault->registers);
    account->registers[account->register_count] = inquiry->crash->address;
}

static bool explain_crash(const struct inquiry *inquiry)
{
    const struct fault *fault = &inquiry->crash->fault;
    struct account *account = inquiry->account;

    /* A handler may end a fault by an abort. */
    account->signal = fault->signal ? (int)fault->signal : inquiry->crash->signal;
    bool gave_up = account->signal != SIGSEGV && account->signal != SIGBUS &&
                   account->signal != SIGFPE && account->signal != SIGILL &&
                   account->signal != SIGTRAP;
    take_registers(inquiry);
    if (!(gave_up ? explain_giving_up(inquiry) : explain_fault(inquiry)))
        return false;
    set_crash_id(account, gave_up);
    return true;
}

static enum bug_kind kind_of_heap_error(const struct heap_error *error)
{
    bool reads = error->access == HEAP_READ;

    switch (error->kind) {
    case HEAP_OVERFLOW:
        return reads ? BUG_HEAP_OVERFLOW_READ : BUG_HEAP_OVERFLOW_WRITE;
    case HEAP_UNDERFLOW:
        return reads ? BUG_HEAP_UNDERFLOW_READ : BUG_HEAP_UNDERFLOW_WRITE;
    case HEAP_USE_AFTER_FREE:
        return BUG_USE_AFTER_FREE;
    default:
        return error->kind == HEAP_DOUBLE_FREE ? BUG_DOUBLE_FREE : BUG_INVALID_FREE;
    }
}

static uint32_t first_own_frame(const frame_list *frames)
{
    for (uint32_t i = 0; i < frames->count; i++)
        if (frame_is_own(&frames->items[i]))
            return i;
    return 0;
}

static const struct symbol *first_own_function(const frame_list *frames)
{
    return frames->count ? place_function(frames->items[first_own_frame(frames)].place) : NULL;
}

static void describe_heap_instruction(const struct inquiry *inquiry, struct code_place place)
{
    struct ptedge_code code;

    for (uint64_t at = 0; place.file && ptedge_image_next_code(inquiry->image, NULL, at, &code) &&
                          (at = code.start.address + code.size);)
        if (code.start.module && code.start.module->identity == place.file->identity &&
            place.address - code.start.offset < code.size)
            fault_describe(
                inquiry->account,
                instruction_at(inquiry, code.start.address + place.address - code.start.offset));
}

/* An error of the heap is the cause of a crash that follows, and so takes its place. A read beside
 * a block changes nothing, and must not hide a crash elsewhere. */
static bool explain_heap_error(const struct inquiry *inquiry, const struct heap_error *error)
{
    struct account *account = inquiry->account;
    enum bug_kind kind = kind_of_heap_error(error);
    bool is_at_access = error->access == HEAP_READ || error->access == HEAP_WRITE;
    frame_list found = {0};
    bool fine =
        frames_of_heap(&found, &error->found, !is_at_access, inquiry->files, inquiry->image);

    if (!fine || (account->kind != BUG_NONE && kind_facts(kind)->severity != SEVERITY_HIGH &&
                  first_own_function(&found) != first_own_function(&account->frames))) {
        ARRAY_FREE(found);
        return fine;
    }
    ARRAY_FREE(account->frames);
    account->frames = found;
    account->kind = kind;
    account->is_from_heap_check = true;
    account->instruction[0] = '\0';
    account->register_count = 0;
    account->has_address = account->is_partial = false;
    heap_error_summary(error, account->message);
    if (is_at_access && found.count)
        describe_heap_instruction(inquiry, found.items[0].place);
    fine = frames_of_heap(&account->allocated, &error->allocated, true, inquiry->files,
                          inquiry->image) &&
           frames_of_heap(&account->freed, &error->freed, true, inquiry->files, inquiry->image);
    /* A write that is found only later says nothing of itself but its block. */
    account->id = frames_hash(error->access == HEAP_EARLIER_WRITE ? &account->allocated : &found,
                              FRAMES_OF_A_BUG, family_hash(account));
    return fine;
}

/* The depth of the outermost function with a loop that still turns; 0 if there is none. */
static uint32_t find_loop(const struct call_stack *stack)
{
    for (uint32_t i = 0; i < stack->activations.count; i++) {
        const struct loop *loop = &stack->activations.items[i].loop;
        if (loop->turns >= LEAST_TURNS && loop->last_tick > stack->tick - stack->tick / 4)
            return i + 1;
    }
    return 0;
}

static bool explain_hang(const struct inquiry *inquiry)
{
    struct account *account = inquiry->account;
    struct stack_view view = whole_stack(inquiry->stack);
    bool waits = inquiry->evidence->is_stuck && !inquiry->stack->is_inside;
    uint32_t depth = waits ? 0 : find_loop(inquiry->stack);

    account->kind = BUG_HANG;
    if (depth) {
        view.depth = depth;
        view.at = stopped_at(view.activations[depth - 1].loop.head);
    } else if (inquiry->stack->is_inside) {
        view.at = stopped_at(view.at.from);
    }
    if (!take_frames(inquiry, view))
        return false;
    uint64_t seed = family_hash(account);
    account->id = depth || waits ? 0 : frames_hash_recursion(&account->frames, seed);
    snprintf(account->message, MESSAGE_SIZE, "%s",
             depth         ? "it stays in the loop that begins at the first frame"
             : waits       ? "it waits, or stays in code that is not traced"
             : account->id ? "it stays in a recursion"
                           : "it was still running, in no one loop");
    if (!account->id)
        account->id = frames_hash(&account->frames, waits ? FRAMES_OF_A_BUG : 1, seed);
    if (depth)
        fault_describe(account, instruction_at(inquiry, view.at.from));
    return true;
}

bool account_make(struct account *account, const struct evidence *evidence,
                  struct code_files *files)
{
    static const struct call_stack no_stack;
    const struct target_crash *crash = &evidence->run->crash;
    const struct thread_history *thread = history_culprit(evidence->history, evidence->run);
    struct inquiry inquiry = {account,
                              evidence,
                              crash,
                              files,
                              thread ? thread->image : target_image(evidence->target),
                              thread ? &thread->stack : &no_stack};
    bool fine = true;

    *account = (struct account){
        .kind = BUG_NONE, .how = crash->kind, .is_partial = thread && thread->lacks_start};
    target_describe_ending(evidence->run, account->ending);
    if (evidence->run->timed_out)
        fine = explain_hang(&inquiry);
    else if (crash->kind && crash->kind != CRASH_HEAP)
        fine = explain_crash(&inquiry);
    fine = fine && (!crash->heap || explain_heap_error(&inquiry, crash->heap));
    frames_fold(&account->frames);
    account->own_frame = first_own_frame(&account->frames);
    return fine;
}

void account_free(struct account *account)
{
    ARRAY_FREE(account->frames);
    ARRAY_FREE(account->allocated);
    ARRAY_FREE(account->freed);
}

const char *account_register_name(const struct account *account, unsigned number)
{
    static const char *const wide[] = {"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8",
                                       "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "rip"};
    static const char *const narrow[] = {"eax", "ecx", "edx", "ebx", "esp",
                                         "ebp", "esi", "edi", "eip"};

    return account->register_count == 8 ? narrow[number] : wide[number];
}
