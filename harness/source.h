/* Where a target's packets come from.
 *
 * Every process of a target descends from its keeper, a small program of ours that lives as long
 * as the target and is idle whenever target code runs. The keeper forks the root, which executes
 * the program: once a run in exec mode, and otherwise once, to become the fork server.
 *
 * A source has a folder, and a line in the table in sources.c. The calls come
 * in this order, with `drain` at any time between a start and a stop:
 *
 *     open
 *     exec mode:    { spawned, start(SOURCE_EXEC), stop } for each run
 *     other modes:  spawned, start(SOURCE_SERVE), stop, filter      up to the entry
 *                   { start(SOURCE_RESUME), stop } for each run
 *                   ... and from `spawned` again if the fork server dies
 *     close
 *
 * Between a stop and a start only our own code runs: the agent forks, or waits. That code and the
 * C library's may also be in the trace, as they are never chosen by default.
 */
#ifndef HARNESS_SOURCE_H
#define HARNESS_SOURCE_H

#include "harness/common/watch.h"
#include "harness/keeper_link.h"
#include "harness/launcher.h"

/* What a source reports to. It does so only from inside `drain` and `stop`. */
struct source_host;

/* The next piece of a stream, which ran in the code of the process `stream->pid`. The bytes are not
 * kept. */
void source_trace(struct source_host *host, const struct target_stream *stream, const void *bytes,
                  size_t size);

/* Bytes were lost here. This marks the run as lost. */
void source_gap(struct source_host *host, const struct target_stream *stream);

/* No later packet depends on an earlier one. A source whose streams go on never calls it. */
void source_end(struct source_host *host);

/* New executable memory, reported before any trace that runs in it. `traced` is ignored; the result
 * says whether it is. Leave out the mappings of a program that the target started by execve. */
bool source_mapping(struct source_host *host, const struct target_mapping *mapping);

/* Where in this mapping of the root's the entry is, or 0. It is given once for each root. */
uint64_t source_entry_in(struct source_host *host, const struct target_mapping *mapping);

/* Where in this mapping each --exit is, or 0. */
void source_exits_in(struct source_host *host, const struct target_mapping *mapping,
                     uint64_t addresses[MOST_EXITS]);

/* Bytes that no file has, reported before any trace that runs in them. */
struct source_code {
    pid_t pid;
    uint64_t address, offset;
    uint32_t region; /* numbered from 1, whatever its address; 0 where a file's code is rewritten */
    const uint8_t *bytes;
    size_t size;
};

void source_code(struct source_host *host, const struct source_code *code);

/* Whether the process has some code at that address, with the same module and offset. */
bool source_has_place(struct source_host *host, const struct source_code *code);

/* Whether generated code is among the chosen modules. */
bool modules_choose_generated(const struct target_options *options);

/* Each process has its own view of the code. Report a fork before anything of the child, and before
 * the parent's next mapping; a repeat is ignored. A process that comes unannounced, as a worker
 * may, is taken for a child of the root. */
void source_fork(struct source_host *host, pid_t parent, pid_t child);

/* The process has dropped all of its code. Not for the execve that starts the root. */
void source_execve(struct source_host *host, pid_t pid);

/* After the last of a process's trace. Those that the harness kills need no report. */
void source_exit(struct source_host *host, pid_t pid);

/* Tells the user of a limit that was met. The text is copied, and a repeat is dropped. */
void source_notice(struct source_host *host, const char *text);

#define SOURCE_NOTICE_EXECVE                                                                       \
    "the target started another program with execve, which is not traced; --follow-exec traces it"

struct source_setup {
    struct source_host *host;
    /* Waits, and has forked nothing yet: pin it, and open the one inherited event on it, disabled
     * and with enable_on_exec. Its own mappings are not in the image. */
    struct keeper *keeper;
    const struct target_options *options;
    const struct launcher *launcher; /* the one that `launcher_for` gave */
    const char *program;             /* absolute */
    unsigned bits;
    int trace_memory; /* CHANNEL_TRACE, still empty */
};

enum source_start {
    SOURCE_EXEC,   /* the root is about to call execve, which is where its trace must begin */
    SOURCE_SERVE,  /* the same, to become the fork server; no run counts what it does on the way */
    SOURCE_RESUME, /* a worker that waits in the agent is about to run */
};

struct source;

struct source_ops {
    /* Optional. The root has been forked, and is held before its execve. Any other execve is the
     * target's doing. */
    void (*spawned)(struct source *source, pid_t root);

    /* Optional. The chosen modules' mappings at the entry; filters only save work. `complete` says
     * that no other file can be chosen later, as one that dlopen loads otherwise may be. */
    void (*filter)(struct source *source, const struct target_mapping *chosen, size_t count,
                   bool complete);

    /* `group` is the process that will run, and leads a group; 0 if the server has yet to fork it.
     */
    bool (*start)(struct source *source, enum source_start how, pid_t group, struct error *error);

    /* Reports what is ready, while the target runs. Called when `fd` is readable, and at least
     * every 50 ms. It must return in bounded time. With `all`, the target waits in dlclose: report
     * all that it did so far, and go on tracing. */
    void (*drain)(struct source *source, bool all);

    /* The run is over: its processes are dead, or wait in the agent. Reports all that is left. */
    void (*stop)(struct source *source);

    /* Optional, after a stop: every process of the target is dead but `survivor`, which may be 0.
     */
    void (*reaped)(struct source *source, pid_t survivor);

    /* Optional. False if no root has yet got as far as the program's first instruction. */
    bool (*has_started)(const struct source *source);

    void (*close)(struct source *source);
};

/* The first member of each source's own state. */
struct source {
    const struct source_ops *ops;
    int fd;                      /* to poll for POLLIN, or -1 */
    struct ptedge_config config; /* for the decoder; fixed once open */
    bool needs_new_root;         /* after a stop: a loss would spoil this root's later runs too */
};

struct source_type {
    const char *name;
    bool from_cpu; /* the packets are a real CPU's, and tell of code outside the chosen modules */

    /* How it starts this program. NULL if it cannot trace it on this machine, as `why` says. */
    const struct launcher *(*launcher_for)(const struct program *program,
                                           const struct target_options *options, struct error *why);

    /* Returns NULL and fills `error` on failure. */
    struct source *(*open)(const struct source_setup *setup, struct error *error);

    /* Optional. The environment has settings that only this source follows, so auto picks it. */
    bool (*is_asked_for)(void);

    /* Optional. */
    void (*describe)(const struct target_options *options, struct source_facts *facts);
};

extern const struct source_type hardware_source, native_source, emulated_source;

/* It yields no packets, so it is not in the table. */
extern const struct source_type untraced_source;

#endif
