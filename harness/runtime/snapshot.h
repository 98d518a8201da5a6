/* The fork server (server.c), and the workers' way from one run to the next (snapshot.c). */
#ifndef HARNESS_RUNTIME_SNAPSHOT_H
#define HARNESS_RUNTIME_SNAPSHOT_H

#include "harness/common/protocol.h"
#include "harness/runtime/thread.h"

/* server.c */

/* Before the program starts, as it may then give up the right to open the channels. */
void server_connect(void);

/* Makes the process the fork server. Returns in each worker, as its first run starts. */
void server_begin(struct thread *thread);

/* Waits until the next run is to start. */
void server_await_run(void);

/* Waits until ptedge has read all that the hardware has traced so far. */
void server_await_drain(void);

/* In loop mode, ends this run and returns true as the next starts. */
bool server_next_loop(struct thread *thread);

/* snapshot.c */

/* In the fork server, whose other threads are parked. */
void snapshot_take(struct thread *thread);

/* In the fork server: what only a worker that is put back needs. False if that cannot be. */
bool snapshot_complete(void);

/* In a new worker. */
void snapshot_adopt(struct thread *thread, bool is_put_back);

/* Sets all threads going as they were at the entry. */
void snapshot_begin_run(struct thread *thread);

/* In a fork that the guest made. */
void snapshot_disown(void);

/* Whether the calling thread's process is put back after the run; and whether its memory is. */
bool snapshot_is_worker(void);
bool snapshot_keeps_pages(void);

/* The guest is exiting. Returns true as the next run starts, or false if it has to exit for real.
 */
bool snapshot_end_run(struct thread *thread, int exit_code);

/* For a thread that finds ORDER_END_RUN. Only the first returns, as the next run starts. */
void snapshot_obey_end(struct thread *thread);

/* This run will end the worker, because of this system call. */
void snapshot_spoil(enum lasting_change change, long number);

void snapshot_note_action(int signal);
void snapshot_note_child(void);

/* Memory is given a protection key, which a snapshot does not keep track of. */
void snapshot_note_key(void);

/* The guest may still use the ids that it had before the entry. This is the process's, or -1. */
pid_t snapshot_former_pid(void);

/* The id now of the thread that was `former`; or `former`, if none was. */
pid_t snapshot_current_id(pid_t former);

#endif
