/* ptedge's side of the checking allocator. See heap/shared.h. */
#include "harness/heap/shared.h"
#include "harness/state.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define OWN_ALLOCATOR "the target has its own allocator, or a sanitizer"

struct heap_link {
    struct heap_memory *memory;
    struct heap_error error;
    char modules[HEAP_MODULES][HEAP_PATH_SIZE];
};

/* A program that has the allocator in it may not even start with ours. */
static bool check_program(const struct program *program, struct error *error)
{
    const char *obstacle = preload_obstacle(program);
    if (obstacle)
        return error_set(error, "the target %s", obstacle);
    return (!file_has_symbol(program->path, "malloc", true) &&
            !file_has_symbol(program->path, "__asan_init", false)) ||
           error_set(error, OWN_ALLOCATOR);
}

static bool uses_any(const struct program *program, const char *const *names)
{
    while (*names && !file_has_symbol(program->path, *names, false))
        names++;
    return *names != NULL;
}

/* One under other names shows only in that the program takes memory from the kernel alone. */
static bool may_have_own_allocator(const struct program *program)
{
    static const char *const from_kernel[] = {"mmap", "mmap64", "sbrk", "brk", NULL};
    static const char *const from_library[] = {"malloc", "calloc", "realloc", "free", "_Znwm",
                                               "_Znwj",  "_Znam",  "_Znaj",   NULL};
    return uses_any(program, from_kernel) && !uses_any(program, from_library);
}

bool heap_link_open(struct target *target, struct error *error)
{
    if (!target->options.checks_heap)
        return true;
    if (!target->options.library && !check_program(&target->program, error))
        return false;
    if (may_have_own_allocator(&target->program))
        host_notice(&target->host, "the target maps memory and calls no malloc; if it has its own "
                                   "allocator, that heap is not checked");
    if (!(target->heap = calloc(1, sizeof *target->heap)))
        return error_no_memory(error);
    struct heap_memory *memory = channel_map(keeper_fd(&target->keeper, CHANNEL_HEAP),
                                             sizeof *memory, "the checking allocator", error);
    if (memory)
        memory->wants_stacks = true; /* start-up comes only once */
    target->heap->memory = memory;
    return memory != NULL;
}

void heap_link_close(struct target *target)
{
    if (target->heap && target->heap->memory)
        munmap(target->heap->memory, sizeof *target->heap->memory);
    free(target->heap);
    target->heap = NULL;
}

bool heap_link_preload(struct root_command *command, struct error *error)
{
    char path[64];
    if (!command_hold_helper(command, command->program->bits == 64 ? "heap64.so" : "heap32.so",
                             path, error))
        return false;
    command_preload(command, path);
    strings_add(&command->variables, HEAP_VARIABLE "=%d " CHANNEL_PATH,
                command->options->follow_exec, command->keeper, CHANNEL_HEAP);
    return true;
}

bool heap_link_check_start(const struct target *target, struct error *error)
{
    uint32_t state = target->heap->memory->state;
    return state == HEAP_CHECKING ||
           error_set(error, "%s",
                     state == HEAP_OTHER_ALLOCATOR ? OWN_ALLOCATOR
                     : state == HEAP_NO_ROOM ? "the target's memory limit leaves no room for that"
                                             : "the target does not load the checking allocator");
}

void heap_link_begin_run(struct target *target)
{
    struct heap_memory *memory = target->heap->memory;
    memory->is_running = true;
    memory->is_light = target->options.heap_effort == HEAP_EFFORT_LIGHT;
    memory->wants_stacks = target->options.heap_effort == HEAP_EFFORT_STACKS;
    memory->is_claimed = memory->is_written = false;
    /* A program that starts within the run has it at another address. */
    if (target->info.mode != TARGET_MODE_EXEC && !target->options.follow_exec)
        target->watch->exit_function = memory->exit_function;
}

static void read_stack(struct heap_link *link, const struct shared_stack *from,
                       struct heap_stack *stack)
{
    uint32_t depth = from->depth;
    stack->depth = depth <= HEAP_STACK_DEPTH ? depth : 0;
    for (unsigned i = 0; i < stack->depth; i++) {
        uint8_t module = from->modules[i];
        stack->frames[i] = (struct heap_frame){module < HEAP_MODULES ? link->modules[module] : NULL,
                                               from->addresses[i]};
    }
}

/* They say nothing of the target. */
static void drop_own_frames(const struct target *target, struct heap_stack *stack)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < stack->depth; i++) {
        const char *module = stack->frames[i].module;
        if (i == 0 || !module ||
            (strncmp(module, "/proc/", strlen("/proc/")) != 0 &&
             strcmp(module, target->driver) != 0))
            stack->frames[kept++] = stack->frames[i];
    }
    stack->depth = kept;
}

static bool read_error(struct target *target)
{
    struct heap_link *link = target->heap;
    const struct shared_error *from = &link->memory->error;
    struct heap_error *error = &link->error;
    uint32_t kind = from->kind, access = from->access;
    if (!link->memory->is_written || kind >= HEAP_ERROR_KINDS || access >= HEAP_ACCESSES)
        return false;
    *error = (struct heap_error){
        .kind = kind, .access = access, .size = from->size, .offset = from->offset};
    for (size_t i = 0; i < HEAP_MODULES; i++)
        memcpy(link->modules[i], from->modules[i], HEAP_PATH_SIZE - 1);
    read_stack(link, &from->found, &error->found);
    read_stack(link, &from->allocated, &error->allocated);
    read_stack(link, &from->freed, &error->freed);
    drop_own_frames(target, &error->found);
    drop_own_frames(target, &error->allocated);
    drop_own_frames(target, &error->freed);
    return true;
}

bool heap_link_judge(struct target *target, struct target_result *result, struct error *error)
{
    struct heap_memory *memory = target->heap->memory;
    memory->is_running = false;
    if (memory->shortfalls & HEAP_SOME_UNGUARDED)
        host_notice(&target->host, "a run had more heap blocks than can have guard pages; in the "
                                   "others, only wrong writes are found");
    if (memory->shortfalls & HEAP_SOME_UNCHECKED)
        host_notice(&target->host, "a run had more heap blocks than can be checked");
    if (read_error(target)) {
        result->timed_out = false;
        result->crash = (struct target_crash){.kind = CRASH_HEAP,
                                              .signal = SIGABRT,
                                              .pid = memory->error.pid,
                                              .tid = memory->error.tid,
                                              .heap = &target->heap->error};
    }
    return target->info.mode != TARGET_MODE_EXEC || result->timed_out ||
           heap_link_check_start(target, error);
}

void target_set_heap_effort(struct target *target, enum heap_effort effort)
{
    target->options.heap_effort = effort;
}
