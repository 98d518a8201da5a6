/* All that is known of one crash or hang. See docs/triage.md. */
#ifndef REPORT_TRIAGE_ACCOUNT_H
#define REPORT_TRIAGE_ACCOUNT_H

#include "base/text.h"
#include "harness/target.h"
#include "report/triage/code_files.h"

enum severity {
    SEVERITY_LOW,
    SEVERITY_MEDIUM,
    SEVERITY_HIGH,
};

/* The worst first, within each severity. */
enum bug_kind {
    BUG_RETURN_OVERWRITTEN,
    BUG_WILD_BRANCH,
    BUG_STACK_OVERFLOW,
    BUG_BUFFER_OVERFLOW,
    BUG_HEAP_OVERFLOW_WRITE,
    BUG_HEAP_UNDERFLOW_WRITE,
    BUG_USE_AFTER_FREE,
    BUG_DOUBLE_FREE,
    BUG_INVALID_FREE,
    BUG_HEAP_CORRUPTION,
    BUG_WILD_WRITE,
    BUG_HEAP_OVERFLOW_READ,
    BUG_HEAP_UNDERFLOW_READ,
    BUG_WILD_READ,
    BUG_BAD_WRITE,
    BUG_BAD_READ,
    BUG_BAD_ACCESS,
    BUG_SANITIZER,
    BUG_ILLEGAL_INSTRUCTION,
    BUG_NULL_CALL,
    BUG_NULL_WRITE,
    BUG_NULL_READ,
    BUG_STACK_EXHAUSTION,
    BUG_ARITHMETIC,
    BUG_TRAP,
    BUG_ABORT,
    BUG_PANIC,
    BUG_EXIT,
    BUG_SIGNAL,
    BUG_HANG,
    BUG_NONE,
};

struct kind_facts {
    const char *name;
    /* One bug may show as any kind of a family, as its pointer is null or not. It enters the id. */
    const char *family;
    enum severity severity;
    const char *reason;
};

const struct kind_facts *kind_facts(enum bug_kind kind);
const char *severity_name(enum severity severity);

/* An instruction that runs, or a call that has not returned. */
struct frame {
    struct code_place place; /* all zero if only the import is known */
    const char *import;      /* the name by which traced code called it, or NULL */
    bool is_entry;           /* only the function is known: it went on by a tail call */
    bool is_in_sanitizer;    /* though it has no name to show that */
    uint32_t span, repeats;  /* this many frames from here on come that often; or both are 0 */
};

/* The innermost first. */
typedef ARRAY(struct frame) frame_list;

enum repeat {
    REPEAT_UNTRIED,
    REPEAT_YES,
    REPEAT_NO,
    REPEAT_HIDDEN, /* a handler or a parent would hide it */
};

#define INSTRUCTION_SIZE 200
#define MESSAGE_SIZE 512

/* Its frames live as long as the code files. */
struct account {
    enum bug_kind kind;
    uint64_t id; /* equal for the inputs of one bug, in every run */
    char ending[TARGET_ENDING_SIZE];
    enum crash_kind how;
    int signal;
    bool is_from_heap_check;
    char message[MESSAGE_SIZE]; /* or empty */

    frame_list frames, allocated, freed;
    uint32_t own_frame; /* the first in the target's own code; else 0 */
    bool is_partial;    /* outer frames may be missing */

    char instruction[INSTRUCTION_SIZE]; /* of the first frame; or empty */
    bool has_address;
    uint64_t address;        /* that it touched or went to */
    unsigned register_count; /* 16, 8 for a 32-bit target, or 0 if they are unknown */
    uint64_t registers[17];  /* as instructions number them, and then the instruction pointer */

    enum repeat alone;                     /* whether it also happens with no ptedge */
    char alone_ending[TARGET_ENDING_SIZE]; /* of that run, or why there was none */
};

struct history;

/* What an account is made from. */
struct evidence {
    const struct target_result *run;
    struct target *target;
    const struct history *history;
    const char *errors; /* the end of its standard error; may be empty */
    bool is_stuck;      /* a hang that ran no more traced code however long it was given */
};

/* The kind is BUG_NONE if the run ended well. False if out of memory. Free it in either case. */
bool account_make(struct account *account, const struct evidence *evidence,
                  struct code_files *files);
void account_free(struct account *account);

/* Each writes printable text of at most TEXT_SIZE bytes, and is NULL if there is none. */
char *frame_function(const struct frame *frame, char *text);
char *frame_place(const struct frame *frame, char *text); /* such as "libz.so.1+0x1a2b" */
char *frame_source(const struct frame *frame, char *text);

const char *account_register_name(const struct account *account, unsigned number);

#endif
