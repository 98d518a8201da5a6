/* The part of ptedge that runs inside the target: the fork server and the snapshot. It is preloaded
 * into a program (preload.c), or linked into the driver of a library's function (driver.c). */
#ifndef HARNESS_AGENT_AGENT_H
#define HARNESS_AGENT_AGENT_H

#include "harness/common/hypercall.h"
#include "harness/common/memory_copy.h"
#include "harness/common/protocol.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/types.h>

#define EXPORTED __attribute__((visibility("default")))

#ifdef __x86_64__
#define INSTRUCTION_POINTER REG_RIP
#else
#define INSTRUCTION_POINTER REG_EIP
#endif

struct restorer;

/* What is done one way on the CPU (direct.c), and another where the emulator's plugin sees each
 * system call and answers hypercalls (assisted.c). */
struct platform {
    void (*start)(void);
    /* In the fork server, which has one thread, and all signals blocked. */
    void (*before_fork)(void);
    void (*set_tracing)(bool on);
    unsigned (*count_threads)(void);
    void (*after_dlclose)(void);
    /* The kernel numbers a process's timers in order, so a gap shows that the run made one. */
    int (*use_timer_number)(void);

    /* For a snapshot. The file is kept open for the other three. */
    const char *memory_file;
    bool (*save_memory)(struct restorer *restorer);
    void (*find_changes)(struct restorer *restorer);
    bool (*restore_memory)(struct restorer *restorer);
};

extern const struct platform direct_platform, assisted_platform;

/* channel.c */

struct agent {
    int keeper;
    const struct platform *platform;
    bool load_late; /* a library starts threads, which a fork would lose: load it in the worker */
    char entry[256];
};

extern struct agent agent;

/* Takes our variable out of the environment. False if ptedge did not start this process. */
bool agent_configure(void);
void agent_leave_preload_list(void);

/* Each gives a descriptor out of the target's way, or -1. */
int agent_open(enum channel channel, int flags);
int agent_open_aside(const char *path, int flags);
int agent_duplicate(int fd);

/* For the descriptors that those give. The next is UINT_MAX if there is none from `first` on. */
void agent_close(int fd);
bool agent_owns(int fd);
unsigned agent_next_owned(unsigned first);

/* Opens the channels that the next two use. */
void agent_connect(void);
void agent_send_event(struct event event);
void agent_send(enum event_type type, int value);
void agent_send_about(pid_t pid, enum event_type type, int value);
void agent_wait(void);

/* The threads of the process, an emulator's own included. */
unsigned agent_count_tasks(void);

/* interposed.c */

/* Sets the pointer at `function` to the C library's function of that name, unless it is set. */
void find_next(void *function, const char *name);

/* Has `exit` end the run, after all of the target's own handlers. */
void interposed_hook_exit(void);

/* faults.c */

/* From now on, reports the crashes that the worker's wait status does not show. */
void faults_watch(void);
void faults_start_runs(void);
void faults_before_exit(void);

/* cpu_time.c */

/* Hides the CPU time of the worker's earlier runs from the one that starts now. */
void cpu_time_start_run(void);

/* server.c */

/* Becomes the fork server, and returns in each worker. */
enum worker_kind server_fork_workers(void);

/* In a worker: returns when a run is to start. In snapshot mode it does so once for each run. */
void server_start_runs(enum worker_kind kind);

/* assisted.c */

void hypercall(enum hypercall request, void *data);

/* warming.c */

void warming_start(void);
void warming_translate_new_blocks(void);

/* snapshot.c */

/* Takes the snapshot, and returns at the start of each run. Without one it returns once. */
void snapshot_start_runs(void);

/* Ends the run with this exit code. Returns only if the process has to exit in earnest. */
void snapshot_end_run(int exit_code);

/* This run will end the process, and say why; `call` is as in struct event. Does nothing without a
 * snapshot.
 */
void snapshot_give_up(enum lasting_change reason, int call);

/* descriptors.c */

#define MOST_DESCRIPTORS 64

struct descriptors {
    size_t count;
    bool complete;
    struct descriptor {
        int fd, copy, fd_flags, status_flags;
        off_t offset; /* -1 to leave it */
    } items[MOST_DESCRIPTORS];
    size_t kept_count;
    int kept[2 * MOST_DESCRIPTORS + 4]; /* sorted: all that must stay open */
};

/* Notes what is open, and the offsets. */
void descriptors_list(struct descriptors *saved);
void descriptors_rewind(const struct descriptors *saved);

/* Lists them, and copies each so that it can be restored. */
bool descriptors_save(struct descriptors *saved);
bool descriptors_restore(const struct descriptors *saved);

/* settings.c */

struct settings {
    struct sigaction actions[NSIG];
    stack_t signal_stack;
    struct rlimit limits[RLIM_NLIMITS];
    struct identity {
        uid_t users[3];
        gid_t groups[3];
        pid_t session;
        int priority;
        unsigned group_count, group_hash;
    } identity;
    mode_t umask;
    int directory, last_timer;
    unsigned long gs_base;
};

bool settings_save(struct settings *saved);
bool settings_restore(struct settings *saved);

/* An instruction can change it, so this is for every run. */
void settings_restore_gs_base(const struct settings *saved);

/* mappings.c */

struct mappings {
    struct ranges saved, writable;
    struct ranges present, present_writable;
    int statm; /* /proc/self/statm, opened before the descriptors are saved */
    uint64_t sizes[2];
};

bool mappings_list_writable(struct save_request *request);

bool mappings_save(struct mappings *mappings);

/* Unmaps what is new. Maps again what is gone of `anonymous`; false if other saved memory is. */
bool mappings_restore(struct mappings *mappings, const struct ranges *anonymous);

void mappings_unmap(const struct ranges *ranges);
bool mappings_refill(const struct ranges *ranges);

/* What a platform works with to put memory back. It lies outside the snapshot. */
struct restorer {
    int memory_file;
    struct save_request request;
    struct run_changes changes;
    struct mappings mappings;
    struct memory_copy memory;
    long faults_of_children;
};

#endif
