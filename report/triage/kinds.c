/* The kinds of bug. A family's name enters the ids that users keep, and must never change. */
#include "report/triage/account.h"

#define CONTROL "control of the instruction pointer"

static const struct kind_facts kinds[] = {
    [BUG_RETURN_OVERWRITTEN] = {CONTROL, "branch", SEVERITY_HIGH,
                                "a return address on the stack was overwritten"},
    [BUG_WILD_BRANCH] = {CONTROL, "branch", SEVERITY_HIGH,
                         "a call or a jump follows a corrupt pointer"},
    [BUG_STACK_OVERFLOW] = {"stack buffer overflow", "stack", SEVERITY_HIGH,
                            "a check found that a buffer on the stack was overrun"},
    [BUG_BUFFER_OVERFLOW] = {"buffer overflow", "buffer", SEVERITY_HIGH,
                             "a check stopped an access past the end of a buffer"},
    [BUG_HEAP_OVERFLOW_WRITE] = {"heap overflow", "heap write", SEVERITY_HIGH,
                                 "it writes past the end of a block, into other data"},
    [BUG_HEAP_UNDERFLOW_WRITE] = {"heap underflow", "heap write", SEVERITY_HIGH,
                                  "it writes before the start of a block, into other data"},
    [BUG_USE_AFTER_FREE] = {"use after free", "freed", SEVERITY_HIGH,
                            "it uses a block that other data may have taken over"},
    [BUG_DOUBLE_FREE] = {"double free", "free", SEVERITY_HIGH,
                         "the allocator may then give one block to two users"},
    [BUG_INVALID_FREE] = {"invalid free", "free", SEVERITY_HIGH,
                          "it frees a pointer that the allocator never gave out"},
    [BUG_HEAP_CORRUPTION] = {"heap corruption", "free", SEVERITY_HIGH,
                             "the allocator found its records overwritten, by earlier code"},
    [BUG_WILD_WRITE] = {"wild write", "write", SEVERITY_HIGH,
                        "it writes through a bad pointer, which could as well hit other data"},
    [BUG_HEAP_OVERFLOW_READ] = {"heap overflow", "heap read", SEVERITY_MEDIUM,
                                "it reads past the end of a block, which may leak other data"},
    [BUG_HEAP_UNDERFLOW_READ] = {"heap underflow", "heap read", SEVERITY_MEDIUM,
                                 "it reads before the start of a block, which may leak other data"},
    [BUG_WILD_READ] = {"wild read", "read", SEVERITY_MEDIUM,
                       "it reads through a bad pointer, which may leak other data"},
    [BUG_BAD_WRITE] = {"bad write", "write", SEVERITY_MEDIUM, "it is not known where it writes"},
    [BUG_BAD_READ] = {"bad read", "read", SEVERITY_MEDIUM, "it is not known where it reads"},
    [BUG_BAD_ACCESS] = {"bad memory access", "access", SEVERITY_MEDIUM,
                        "it is not known whether it reads or writes"},
    [BUG_SANITIZER] = {"sanitizer report", "sanitizer", SEVERITY_MEDIUM,
                       "the program's own sanitizer found an error"},
    [BUG_ILLEGAL_INSTRUCTION] = {"illegal instruction", "illegal", SEVERITY_MEDIUM,
                                 "it may be running data, or need another CPU"},
    [BUG_NULL_CALL] = {"null call", "branch", SEVERITY_LOW,
                       "it calls a null pointer, where no code can be"},
    [BUG_NULL_WRITE] = {"null write", "write", SEVERITY_LOW,
                        "it writes close to address 0, where nothing can be mapped"},
    [BUG_NULL_READ] = {"null read", "read", SEVERITY_LOW,
                       "it reads close to address 0, where nothing can be mapped"},
    [BUG_STACK_EXHAUSTION] = {"stack exhaustion", "exhaustion", SEVERITY_LOW,
                              "the stack runs out, which stops the program"},
    [BUG_ARITHMETIC] = {"arithmetic error", "arithmetic", SEVERITY_LOW,
                        "a division by zero or one that overflows stops the program"},
    [BUG_TRAP] = {"trap", "trap", SEVERITY_LOW, "the program stops itself at a failed check"},
    [BUG_ABORT] = {"abort", "abort", SEVERITY_LOW, "the program stops itself"},
    [BUG_PANIC] = {"panic", "panic", SEVERITY_LOW, "the language's own check stops the program"},
    [BUG_EXIT] = {"exit", "exit", SEVERITY_LOW, "it exits with a status that counts as a crash"},
    [BUG_SIGNAL] = {"signal", "signal", SEVERITY_LOW, "it dies of a signal that is no fault"},
    [BUG_HANG] = {"hang", "hang", SEVERITY_LOW, "it does not end within the time limit"},
    [BUG_NONE] = {"none", "none", SEVERITY_LOW, "it ends normally"},
};

const struct kind_facts *kind_facts(enum bug_kind kind)
{
    return &kinds[kind];
}

const char *severity_name(enum severity severity)
{
    static const char *const names[] = {"low", "medium", "high"};
    return names[severity];
}
