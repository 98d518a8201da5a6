/* Runs a program, or a function of a library, and yields its trace. See docs/targets.md.
 *
 * A target is used by one thread at a time. Any number may be open, in threads or in processes
 * (open after the fork). Nothing here prints, installs a signal handler or waits for a child that
 * it did not start. However this process ends, none of the target's processes outlives it.
 */
#ifndef HARNESS_TARGET_H
#define HARNESS_TARGET_H

#include "base/error.h"
#include "harness/common/fault.h"
#include "harness/heap_error.h"
#include "ptedge.h"

#include <limits.h>
#include <sys/types.h>

struct source_type;

enum target_mode {
    TARGET_MODE_AUTO,
    TARGET_MODE_EXEC,     /* a new process for each run, traced from its first instruction */
    TARGET_MODE_FORK,     /* a fork at main, or at the entry, for each run */
    TARGET_MODE_SNAPSHOT, /* one worker, put back after each run */
    TARGET_MODE_LOOP,     /* one worker that calls a function; what auto picks for a library */
};

/* Which inputs a runner tries again with the checking allocator. */
enum heap_check {
    HEAP_CHECK_DEFAULT, /* none, unless the command chooses */
    HEAP_CHECK_OFF,
    HEAP_CHECK_NEW,
    HEAP_CHECK_ALL,
};

enum heap_effort {
    HEAP_EFFORT_FULL,
    HEAP_EFFORT_LIGHT,  /* few blocks get guard pages, so most wrong reads go unseen */
    HEAP_EFFORT_STACKS, /* full, and an error has whole call stacks, not just their first frames */
};

struct target_names {
    const char **items;
    size_t count;
};

#define TARGET_MAX_INPUT ((size_t)256 << 20)

struct target_input {
    const void *data;
    size_t size;
};

struct target_socket {
    uint16_t port; /* 0 for none */
    bool is_udp;
};

/* All zero is the default. What the pointers refer to must outlive the target. */
struct target_options {
    char **argv;                      /* ends with NULL; argv[0] is looked up in PATH */
    const char *library, *function;   /* in place of argv; LLVMFuzzerTestOneInput by default */
    const struct source_type *source; /* NULL for the first that can run the program */
    bool fall_back;                   /* it may be left for another, as that first one may */
    enum target_mode mode;
    struct target_names modules, excludes;
    struct target_names environment; /* NAME=VALUE, or a NAME to unset */
    const char *entry;               /* [MODULE:]SYMBOL, or [MODULE:]ADDRESS as objdump shows it */
    struct target_names exits;       /* places, like the entry, where a run ends */
    const char *qemu;
    bool follow_exec;         /* trace the programs that the target starts; it may be a script */
    size_t translation_cache; /* the native source's, in bytes; 0 for the default */
    unsigned timeout_ms;      /* 0 for no limit */
    bool crash_exits[256];    /* the exit statuses that mean a crash */
    bool stateless;           /* under --mode auto, a library too starts each run afresh */
    bool end_after_crash; /* a run does not go on for long once one of its processes has crashed */
    unsigned jobs;        /* how many targets this process has open at once; 0 for one */
    bool single_run;      /* a run that loses trace will not be repeated */
    bool probe;           /* with the native source: yield operands, and no trace; see probes.h */
    bool looks;           /* fill in all of target_sightings, which slows the runs */

    /* Keep standard error for target_errors, and have `auto` prefer the native source, which knows
     * most of a crash and tells threads apart. */
    bool explains_crashes;
    bool is_alone; /* with exec mode: nothing of ours is in the process, and there is no trace */

    /* Run with the checking allocator, a fresh process each time, and yield no trace. The source is
     * then ours to choose. Opening or running fails if the target cannot be checked. */
    bool checks_heap;

    /* True: each run is given a struct target_input. It reaches the program in a file of ours that
     * replaces "@@" in argv, or else on standard input. Always true if target_takes_input.
     * False: argv stays as it is, and the program shares our standard input, which is rewound
     * before each run where it can be. This suits AFL++, which writes the input itself. */
    bool pass_input;
    bool show_output; /* share our standard output and error, in place of /dev/null */

    const char *input_extension; /* of the file that replaces "@@", without its dot */
    const char *input_parent;    /* where the folder of that file is made; else TMPDIR or /tmp */

    enum heap_check heap_check;
    enum heap_effort heap_effort; /* with checks_heap */

    /* Other ways in for the input. A `function` with no library is an entry with "rdi,rsi". */
    struct target_socket socket;
    bool terminal;          /* standard input seems a terminal, and serves for /dev/tty */
    const char *input_in;   /* the registers for its address and its size at the entry */
    const char *input_file; /* a fixed path, which gets its earlier bytes back at the end */

    /* What the program finds as its input before the entry: the file if given, else the bytes. */
    const char *start_file;
    struct target_input start_input;

    /* Optional. For what cannot wait until a call returns: that the entry is slow to come. */
    __attribute__((format(printf, 1, 2))) void (*warn)(const char *format, ...);
};

/* Whether the options name a way in that only we can serve, so that each run needs its input. */
bool target_takes_input(const struct target_options *options);

/* An option that only a launcher with the runtime can serve, or NULL. */
const char *target_runtime_option(const struct target_options *options);

static inline bool target_starts_at_socket(const struct target_options *options)
{
    return options->socket.port && !options->entry;
}

/* Reads "REGISTER,REGISTER", and numbers them as instructions do. */
bool target_parse_registers(const char *text, uint8_t numbers[2]);

/* Such as "tcp:80". Returns `text`. */
#define TARGET_SOCKET_SIZE 16
const char *target_describe_socket(struct target_socket socket, char text[TARGET_SOCKET_SIZE]);

/* Executable memory. In its process, it replaces whatever was at its addresses. */
struct target_mapping {
    pid_t pid;
    uint64_t address, size, offset;
    const char *path;    /* as in /proc/PID/maps: a file, "[vdso]", or "" for anonymous memory */
    bool traced;         /* one of the chosen modules */
    ptedge_image *image; /* for a sink: the code of `pid`, with this mapping */
};

/* A thread's packets, or those of the one CPU that the hardware source pins the target to, whose
 * `tid` is always the root's. Numbers are small, and are used again once a thread has ended. */
struct target_stream {
    unsigned number;
    pid_t pid, tid;
    ptedge_image
        *image; /* the code of `pid`, until the next run begins; a source leaves it unset */
};

/* Generated code, or a patch of a file's. In its process, it replaces what was at its addresses. */
struct target_code {
    pid_t pid;
    /* Other bytes at the same place have the same module. A sink may put in another of the same
     * identity, to tell them apart. */
    struct ptedge_location start;
    const uint8_t *bytes;
    size_t size;
    ptedge_image *image; /* the code of `pid`, without this yet */
};

/* Gets what happens, in order, from inside the calls below. Any function may be NULL. */
struct target_sink {
    void *context;
    /* First of all. The image lives until target_close, and each process's is a copy of it. */
    bool (*open)(void *context, ptedge_image *image, const struct ptedge_config *config);
    /* A run starts. What came before was start-up or another run: decode it, as later packets may
     * depend on it, but do not count it. */
    void (*begin)(void *context);
    /* The next piece of a stream. False fails the run: the sink is out of memory or of space. */
    bool (*trace)(void *context, const struct target_stream *stream, const void *bytes,
                  size_t size);
    void (*gap)(void *context, const struct target_stream *stream);
    /* All streams end: no later packet depends on an earlier one. */
    void (*end)(void *context);
    void (*mapping)(void *context, const struct target_mapping *mapping);
    void (*code)(void *context, struct target_code *code);
    /* A new process, with the mappings that its parent has now. */
    void (*fork)(void *context, pid_t parent, pid_t child);
    /* A process starts another program, and has no code left. */
    void (*exec)(void *context, pid_t pid);
};

enum crash_kind {
    CRASH_NONE,
    CRASH_SIGNAL,  /* the process that ran died of it */
    CRASH_CHILD,   /* another of the target's processes did, or exited in its handler */
    CRASH_HANDLED, /* the process exited from inside the handler of a fault */
    CRASH_PANIC,   /* a Rust program's exit status says so */
    CRASH_EXIT,    /* one of the options' crash_exits */
    CRASH_HEAP,    /* only the checking allocator has found something wrong */
};

struct target_crash {
    enum crash_kind kind;
    int signal;       /* SIGABRT where an exit status stands for the crash */
    pid_t pid, tid;   /* the thread is 0 if unknown */
    uint64_t address; /* of the instruction that faulted; 0 if unknown */
    /* What the checking allocator found, or NULL; it lives until the next run. A runner adds it to
     * a crash of another kind too. */
    const struct heap_error *heap;
    struct fault fault;
};

struct target_result {
    int status; /* of the process that ran, as waitpid gives it */
    pid_t pid;
    struct target_crash crash;
    uint64_t duration_ns; /* less any time for which we were stopped */
    bool timed_out; /* we killed it at the time limit; a kill by AFL++ shows only in `status` */
    bool lost;      /* the source lost trace; see also the decoder's count of overflows */
    bool fresh;     /* the process had run no input before, so a crash needs no confirming */
};

/* How the run ended, such as "exited with status 1". Returns `text`. */
#define TARGET_ENDING_SIZE 192
const char *target_describe_ending(const struct target_result *result,
                                   char text[TARGET_ENDING_SIZE]);

struct target_counters {
    uint64_t runs, trace_bytes, lost_runs, timeouts;
    uint64_t workers;  /* processes started to run inputs */
    uint64_t restarts; /* long-lived workers and fork servers that had to be replaced */
    uint64_t sink_ns;  /* time spent in the sink's `trace` */
};

struct target_info {
    const struct source_type *source;
    bool from_cpu; /* the packets are a real CPU's, and tell of code outside the chosen modules */
    enum target_mode mode; /* never auto; it can change between snapshot and fork later */
    const char *path;      /* the program or the library, absolute */
    unsigned bits;         /* 32 or 64 */
    struct ptedge_config config;
    struct target_counters counters;
};

struct target;

/* Checks the options, and starts the target as far as its entry (in exec mode, not at all).
 * `sink` is copied, and may be NULL. Returns NULL and fills `error` on failure. */
struct target *target_open(const struct target_options *options, const struct target_sink *sink,
                           struct error *error);

/* Ends all of the target's processes. Takes NULL. */
void target_close(struct target *target);

/* Optional, before target_run: readies the process for the next run, and returns its pid, or -1.
 * Anyone may kill that pid to end the run. */
pid_t target_prepare(struct target *target, struct error *error);

/* After target_prepare: the process is to serve many runs, and has made none, so it will be slow.
 */
bool target_is_cold(const struct target *target);

/* Runs one input, and returns when the sink has all of its trace. A crash or a hang is a result;
 * false means that no run could be made. The trace of a run that faults ends at the very
 * instruction, with any source and at no cost. */
bool target_run(struct target *target, const struct target_input *input,
                struct target_result *result, struct error *error);

/* Ends the worker, so that the next run is in a fresh process. Call it before repeating a crash
 * that was not `fresh`, and when AFL++ says that it killed the last pid, perhaps too late. */
void target_retire_worker(struct target *target);

/* The source to turn to if the hardware keeps losing trace. NULL if the options allow none. */
const struct source_type *target_next_source(const struct target *target);

/* Starts the target anew on that source, with the same sink. After a failure, only close it. */
bool target_change_source(struct target *target, const struct source_type *source,
                          struct error *error);

/* Replaces the options' time limit from the next run on. */
void target_set_timeout(struct target *target, unsigned timeout_ms);

/* Replaces the options' heap_effort likewise. */
void target_set_heap_effort(struct target *target, enum heap_effort effort);

/* The next thing to tell the user, or NULL: a limit that the target met, or a fall-back. Each comes
 * once. The text lives as long as the target. */
const char *target_next_notice(struct target *target);

/* It changes with the target, and lives as long. */
const struct target_info *target_info(const struct target *target);

#define TARGET_PLACE_SIZE 1024

/* What the runtime has seen since the target last started. */
struct target_sightings {
    bool read, read_before_entry; /* the input */
    bool read_standard_input;     /* though the input is elsewhere */
    bool wants_terminal;
    struct target_socket socket; /* one that it listens on or, if `is_client`, calls */
    bool is_client;
    char other_reader[256]; /* the program that read the input, unless that is the target */
    /* The last code that ran for the first time before the input was touched; or empty. */
    char place_before_input[TARGET_PLACE_SIZE];
};

void target_sightings(const struct target *target, struct target_sightings *sightings);

/* The code of the process that made the last run, until the next one begins. */
ptedge_image *target_image(struct target *target);

/* Under explains_crashes: the end of what the last run wrote to standard error. Returns `text`. */
const char *target_errors(struct target *target, char *text, size_t size);

/* For a library: a command that calls its function once with standard input, with no ptedge around
 * it. It ends with NULL, and is NULL if out of memory. */
char **target_driver_command(const struct target *target);
void target_driver_command_free(char **command);

/* Of a target that was opened with `probe`; it lives as long. */
struct probe_memory *target_probes(struct target *target);

/* The target's own LD_PRELOAD, or NULL if it has none. */
const char *target_preload_list(const struct target_options *options);

/* Whether a name, as --module and --exclude take it, means the file at `path`. */
bool target_name_matches(const char *name, const char *path);

/* Whether the file is a part of the C or C++ runtime, which is not traced by default. */
bool target_is_runtime(const char *path);

/* NULL past the last source, and for any other name. */
const struct source_type *target_source_at(size_t index);
const struct source_type *target_source_named(const char *name);

/* Returns `text`, filled with the names as a sentence lists them, "auto" first. */
#define TARGET_SOURCE_LIST_SIZE 64
const char *target_source_list(char text[TARGET_SOURCE_LIST_SIZE]);

/* What `ptedge doctor` says of a source. */
struct source_facts {
    const char *subject; /* what it rests on */
    char text[256];      /* these three mean something only if the source works */
    bool limited;        /* the text is worth the user's attention */
    char tool[PATH_MAX]; /* another's program that it uses, or empty */
};

struct source_facts target_source_facts(const struct source_type *source,
                                        const struct target_options *options);

/* As the options spell them. */
const char *target_source_name(const struct source_type *source);
const char *target_mode_name(enum target_mode mode);

/* A sink that decodes. Set `cache_size`, and pass target_coverage_sink(&it) to target_open, which
 * makes `decoder`. After each target_run the decoder holds that run's counts and summary alone.
 * Free it with ptedge_coverage_free before target_close, and also if target_open fails. */
struct target_coverage {
    size_t cache_size;
    /* If set, given to ptedge_coverage_set_slots before the first packet. */
    uint32_t (*slot)(void *context, const struct ptedge_edge *edge);
    void *slot_context;
    ptedge_coverage *decoder;
};

struct target_sink target_coverage_sink(struct target_coverage *coverage);

/* A sink that passes all on to two others, which must outlive it. */
struct target_sink target_tee_sink(struct target_sink both[2]);

#endif
