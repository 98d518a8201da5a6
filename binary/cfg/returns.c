/* Which calls never return. What follows such a call is padding or unrelated code. */
#include "binary/cfg/recovery.h"

#include <string.h>

/* Functions that never return are small and shallow; past these limits we assume that one does. */
#define MAX_PATHS 64
#define MAX_STEPS 1024
#define MAX_DEPTH 8

static bool name_never_returns(const char *name)
{
    static const char *const names[] = {
        "_Exit",
        "_Unwind_Resume",
        "_ZSt9terminatev",
        "__assert_fail",
        "__assert_perror_fail",
        "__chk_fail",
        "__cxa_bad_cast",
        "__cxa_bad_typeid",
        "__cxa_call_unexpected",
        "__cxa_rethrow",
        "__cxa_throw",
        "__cxa_throw_bad_array_new_length",
        "__fortify_fail",
        "__libc_start_main",
        "__longjmp_chk",
        "__stack_chk_fail",
        "_exit",
        "_longjmp",
        "abort",
        "err",
        "errx",
        "exit",
        "longjmp",
        "pthread_exit",
        "quick_exit",
        "siglongjmp",
        "verr",
        "verrx",
    };
    if (!name)
        return false;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return strncmp(name, "_ZSt", 4) == 0 && strstr(name, "__throw_");
}

struct paths {
    uint64_t starts[MAX_PATHS];
    unsigned count;
};

/* False if there are too many. */
static bool add_path(struct paths *paths, uint64_t start)
{
    for (unsigned i = 0; i < paths->count; i++)
        if (paths->starts[i] == start)
            return true;
    if (paths->count == MAX_PATHS)
        return false;
    paths->starts[paths->count++] = start;
    return true;
}

static bool slot_may_return(const struct recovery *recovery, uint64_t branch)
{
    const struct pointer_slot *slot = binary_branch_slot(recovery->binary, branch);
    return !slot || !name_never_returns(slot->name);
}

/* NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH */
static bool may_return(struct recovery *recovery, uint64_t function, unsigned depth);

static bool falls_through(struct recovery *recovery, uint64_t address, const uint8_t *bytes,
                          const struct x86_instruction *instruction, unsigned depth)
{
    if (instruction_ends_flow(bytes, instruction))
        return false;
    if (instruction->kind != PTEDGE_CLASS_CALL && instruction->kind != PTEDGE_CLASS_FAR_CALL)
        return true;
    uint64_t next = address + instruction->size;
    const struct symbol *caller = binary_symbol_around(recovery->binary, address);
    if (caller && next == caller->address + caller->size)
        return false;
    if (!instruction->direct)
        return slot_may_return(recovery, address);
    return instruction->target == next || may_return(recovery, instruction->target, depth + 1);
}

static bool find_return(struct recovery *recovery, uint64_t function, unsigned depth)
{
    struct paths paths = {.starts = {function}, .count = 1};
    unsigned steps = 0;
    for (unsigned i = 0; i < paths.count; i++) {
        struct x86_instruction instruction;
        for (uint64_t address = paths.starts[i];; address += instruction.size) {
            const uint8_t *bytes = binary_decode(recovery->binary, address, &instruction);
            if (!bytes || ++steps > MAX_STEPS || !spend(recovery, 1) ||
                instruction.kind == PTEDGE_CLASS_RETURN ||
                instruction.kind == PTEDGE_CLASS_FAR_JUMP ||
                instruction.kind == PTEDGE_CLASS_FAR_RETURN)
                return true;
            if (instruction.direct && instruction.kind != PTEDGE_CLASS_CALL &&
                !add_path(&paths, instruction.target))
                return true;
            if (!instruction.direct && instruction.kind == PTEDGE_CLASS_JUMP &&
                slot_may_return(recovery, address))
                return true;
            if (!falls_through(recovery, address, bytes, &instruction, depth))
                break;
        }
    }
    return false;
}

static bool may_return(struct recovery *recovery, uint64_t function, unsigned depth)
{
    uint8_t *mark = marks_at(recovery, function);
    if (!mark)
        return true;
    if (!(*mark & (MARK_RETURNS | MARK_NEVER_RETURNS)) && depth <= MAX_DEPTH) {
        const struct symbol *symbol = binary_symbol_around(recovery->binary, function);
        *mark |= MARK_RETURNS; /* for recursive calls */
        if ((symbol && symbol->address == function && name_never_returns(symbol->name)) ||
            !find_return(recovery, function, depth))
            *mark |= MARK_NEVER_RETURNS;
    }
    return !(*mark & MARK_NEVER_RETURNS);
}
/* NOLINTEND(misc-no-recursion) */

bool recovery_falls_through(struct recovery *recovery, uint64_t address, const uint8_t *bytes,
                            const struct x86_instruction *instruction)
{
    return falls_through(recovery, address, bytes, instruction, 0);
}
