/* The part of ptedge that runs inside the target: the fork server and the snapshot. It is preloaded
 * into a program (preload.c), or linked into the caller of a library's function (caller.c). */
#ifndef HARNESS_AGENT_AGENT_H
#define HARNESS_AGENT_AGENT_H

#include "harness/common/hypercall.h"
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

/* channel.c */

struct agent {
    int keeper;
    bool emulated;
    bool load_late; /* a library starts threads, which a fork would lose: load it in the worker */
    char entry[256];
};

extern struct agent agent;

/* Takes our variables out of the environment. False if ptedge did not start this process. */
bool agent_configure(void);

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
void agent_send(enum event_type type, int value);
void agent_send_about(pid_t pid, enum event_type type, int value);
void agent_wait(void);

/* Does nothing unless emulated. */
void agent_hypercall(enum hypercall request, void *data);

/* The target's threads; and those with the emulator's own. */
unsigned agent_count_threads(void);
unsigned agent_count_tasks(void);

/* server.c */

/* Becomes the fork server, and returns in each worker. */
enum worker_kind server_fork_workers(void);

/* In a worker: returns when a run is to start. In snapshot mode it does so once for each run. */
void server_start_runs(enum worker_kind kind);

/* warming.c */

void warming_start(void);

/* For the fork server, which has one thread, and all signals blocked. */
void warming_translate_new_blocks(void);

/* snapshot.c */

/* Takes the snapshot, and returns at the start of each run. Without one it returns once. */
void snapshot_start_runs(void);

/* Ends the run with this exit code. Returns only if the process has to exit in earnest. */
void snapshot_end_run(int exit_code);

/* This run will end the process, and say why. Does nothing without a snapshot. */
void snapshot_give_up(enum lasting_change reason);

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
    } identity;
    mode_t umask;
    int directory, last_timer;
};

bool settings_save(struct settings *saved);
bool settings_restore(struct settings *saved);

/* mappings.c: for a native worker; the plugin does this for an emulated one. */

struct mappings {
    struct ranges saved, writable;
    struct ranges present, present_writable;
    int statm; /* /proc/self/statm, opened before the descriptors are saved */
    uint64_t sizes[2];
};

bool mappings_list_writable(struct ranges *writable);

bool mappings_save(struct mappings *mappings);

/* Unmaps what is new. False if some of the saved memory is gone. */
bool mappings_restore(struct mappings *mappings);

void mappings_unmap(const struct ranges *ranges);

#endif
