/* A target's state, shared by the files at the top of this folder. */
#ifndef HARNESS_STATE_H
#define HARNESS_STATE_H

#include "base/array.h"
#include "base/clock.h"
#include "harness/keeper_link.h"
#include "harness/places.h"
#include "harness/source.h"

#include <sys/stat.h>
#include <sys/wait.h>

#define MOST_NOTICES 32
#define LOADER_FAILED W_EXITCODE(127, 0)

struct address_space {
    pid_t pid;
    ptedge_image *image;
    bool ended;
};

/* Between the source and the sink. */
struct source_host {
    const struct target_options *options;
    const struct program *program;
    struct target_counters *counters;
    struct target_sink sink;

    /* The root's comes first, and serves each root in turn. One that has ended stays until the next
     * run, so that a crash can be looked into. */
    ARRAY(struct address_space) spaces;

    char helpers[PATH_MAX]; /* the folder of our own files, which are never traced */
    bool *module_found;     /* for each --module */

    /* What the fork server has, and so each new worker. The paths are owned. */
    ARRAY(struct target_mapping) at_entry;
    bool starting;
    const char *entry; /* as root_command has it */
    bool entry_found;
    char exits[MOST_EXITS][PLACE_SIZE]; /* likewise; empty past the last */
    bool exit_found[MOST_EXITS];

    bool lost, sink_failed;
    char *notices[MOST_NOTICES];
    size_t notice_count, notices_told;
};

struct input_place {
    /* For "@@"; else empty. The folder holds nothing else when a run starts. */
    char folder[PATH_MAX], path[PATH_MAX];
    int folder_fd;
    ino_t inode;

    int fd;           /* of that file or of standard input; else -1 */
    uint64_t *shared; /* for a library, a socket or registers; else NULL */

    bool is_fixed; /* `path` is that of -f, and there is no folder */
    int earlier;   /* a copy of what was there, or -1 */
    int start;     /* the options' start_file, or -1 */
};

#define NO_INPUT_PLACE ((struct input_place){.fd = -1, .folder_fd = -1, .earlier = -1, .start = -1})

/* A file of the fork server's, as it was when that started. */
struct watched_file {
    const char *path;
    struct stat status;
};

/* A process, as the events tell of it. */
struct target_process {
    pid_t pid; /* 0 if there is none */
    bool ready, exited, is_worn;
    int status;
};

struct target {
    struct target_options options;
    struct target_info info;
    struct program program;
    char driver[PATH_MAX], entry[PLACE_SIZE];
    char function[PLACE_SIZE]; /* a library's, as place_resolve gives it */
    bool load_late;
    const struct launcher *launcher;
    struct root_command command;

    struct source_host host;
    struct input_place input;
    struct keeper keeper;
    struct source *source;
    struct watch_memory *watch;
    struct heap_link *heap; /* NULL unless the options have checks_heap */
    unsigned idle_checks;   /* since the run's threads last said that all wait; 0 if one is busy */
    bool tracing;
    bool prepared; /* target_prepare has given out the next run's pid */

    /* In exec mode the root is the worker, and `worker` is unused. */
    struct target_process root, worker;
    int start_errno;
    unsigned entry_threads, snapshot_mib;
    bool keeper_dead, run_done, run_forked;
    int run_status;
    pid_t run_pid;
    enum lasting_change lasting;
    int lasting_call;
    uint64_t waited_ns; /* in all, less any time for which we were stopped */

    /* What the run's processes have reported. */
    struct target_crash crash;
    bool awaits_fault; /* its words may follow */
    ARRAY(struct event) signals_sent;
    signed char is_rust; /* 0 until that matters, then 1 or -1 */

    struct stat program_status;
    ARRAY(struct watched_file) watched;
    uint64_t next_file_check_ns;

    uint64_t worker_runs;
    uint64_t worker_size;  /* resident, after its first runs */
    unsigned spoiled_runs; /* those that a snapshot could not undo, less those that it could */
    unsigned forks_left;   /* until snapshots are tried again; 0 for never */
    uint64_t cpu_limit;    /* the worker's, in seconds; 0 for none */
};

/* target.c */

/* Fails if the loader cannot find the program's libraries. */
bool target_check_loading(const struct target *target, struct error *error);

/* host.c */

bool host_open(struct source_host *host, struct error *error);
void host_close(struct source_host *host);

/* As source_notice, but also for a target that checks the heap. */
void host_notice(struct source_host *host, const char *text);

/* A new fork server's mappings are about to come. */
void host_forget_entry(struct source_host *host);

/* spaces.c */

/* The code of a living process. */
ptedge_image *spaces_image(struct source_host *host, pid_t pid);

/* The code of the last process with this pid, living or not; else the root's. */
ptedge_image *spaces_last_image(const struct source_host *host, pid_t pid);

/* Every process is dead but the root and `survivor`, which may be 0. */
void spaces_end_others(struct source_host *host, pid_t survivor);
void spaces_free_ended(struct source_host *host);

/* modules.c */

/* Also notes which --module it matches. */
bool modules_choose(struct source_host *host, const char *path);

/* Fails if a --module has matched nothing, and is no file that may be loaded later. */
bool modules_check(const struct source_host *host, struct error *error);

/* True if no file that is loaded from now on can be chosen. */
bool modules_complete(const struct source_host *host);

/* errors.c; these do nothing unless they are kept. */

bool errors_are_kept(const struct target *target);
void errors_clear(struct target *target);
void errors_trim(struct target *target);

/* crashes.c */

/* For EVENT_CRASHED, EVENT_FAULT_WORD and EVENT_SIGNAL_SENT. */
void crashes_note(struct target *target, const struct event *event);

/* Fills in `result->crash` from the rest of it, and from what was noted. */
void crashes_judge(struct target *target, struct target_result *result);

/* files.c */

/* Call it once a fork server has started. */
void files_watch(struct target *target);

/* Fails if the target's code has been written to. With `replaced`, also if another file has taken
 * the program's place, which only a new root would notice. */
bool files_check(struct target *target, bool replaced, struct error *error);

/* input.c */

bool input_open(struct target *target, struct error *error);
bool input_share(struct target *target, struct error *error);
bool input_put(struct target *target, const struct target_input *input, struct error *error);
void input_close(struct input_place *input);

/* What the target finds on its way to the entry. */
bool input_put_start(struct target *target, struct error *error);

/* fixed_file.c */

bool fixed_file_open(struct input_place *place, const char *path, struct error *error);
bool fixed_file_reopen(struct input_place *place);
void fixed_file_close(struct input_place *place);

/* Leaves `to` with the same bytes, and at its start. */
bool file_copy(int to, int from);

/* watching.c */

bool watching_open(struct target *target, struct error *error);
void watching_close(struct target *target);

/* Before each root. */
void watching_reset(struct target *target);

/* At the entry: tells of each --exit that has not been found. */
void watching_check_exits(struct target *target);

/* heap_link.c */

bool heap_link_open(struct target *target, struct error *error);
void heap_link_close(struct target *target);

/* The others are for a target that has a link. */
bool heap_link_preload(struct root_command *command, struct error *error);

/* Once the program has started: fails unless the checking allocator serves it. */
bool heap_link_check_start(const struct target *target, struct error *error);
void heap_link_begin_run(struct target *target);

/* Makes an error that was found the result's crash. */
bool heap_link_judge(struct target *target, struct target_result *result, struct error *error);

/* idleness.c */

/* Under --socket, ends a run whose threads are all asleep. Returns when to check again. */
int idleness_check(struct target *target, int longest_ms);

/* whereabouts.c */

/* Each returns `text`: the entry as it follows "reached"; and nothing, or "; " and a remedy. */
#define ADVICE_SIZE 160
const char *whereabouts_of_entry(const struct target *target, char text[PLACE_SIZE]);
const char *whereabouts_advice(const struct target *target, char text[ADVICE_SIZE]);

/* Warns that the entry has not been reached. */
void whereabouts_tell(const struct target *target, unsigned seconds);

/* launch.c */

/* Tells the keeper what the root is to execute, in the target's present mode. */
bool launch_write(struct target *target, bool keep_errors, struct error *error);
void launch_free(struct root_command *command);

/* Which arguments of a library's function get the input's address and size. */
bool launch_find_arguments(const struct target_options *options, uint8_t arguments[2]);

/* processes.c */

#define NO_LIMIT UINT64_MAX

/* Handles events and trace until `done` or the time limit; returns `done`'s last answer. */
bool processes_wait(struct target *target, bool (*done)(const struct target *target),
                    uint64_t limit_ns);

/* Forks the root, held before its execve. */
bool processes_spawn_root(struct target *target, struct error *error);
bool processes_release_root(struct target *target, struct error *error);
bool processes_start_server(struct target *target, struct error *error);
bool processes_start_worker(struct target *target, struct error *error);

/* Each kills what is still alive, and finishes its trace. */
void processes_end_worker(struct target *target);
void processes_end_root(struct target *target);

/* Kills the orphans, and finishes the trace of all but the fork server. `worker` lives on, or is 0.
 */
void processes_sweep(struct target *target, pid_t worker);

/* False if what the launcher put before the program has never got as far as starting it. */
bool processes_began_program(const struct target *target);

void processes_stop_tracing(struct target *target);

/* Starts the root again to learn why it failed. Returns false. */
bool processes_explain_failure(struct target *target, struct error *error);

#endif
