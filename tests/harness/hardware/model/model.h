/* A model of Intel PT and its Linux driver, behind the system calls that the hardware source makes.
 *
 * The target runs natively and is single-stepped, and each step becomes the packets that a CPU
 * would write. Records of mappings and processes are the real kernel's. Where the kernel has a
 * choice, the model makes the awkward one: it swaps events whenever it may, publishes trace as late
 * as it may, and leaves the reader asleep while a timer will stop the target. It never waits for
 * the reader. Its clock is the trace, which it writes at 1.5 GB/s.
 *
 * Variables set it up:
 *     MODEL_FILTERS   how many address filters the CPU has
 *     MODEL_KERNEL    517 takes only filters by file, and 0 none at all
 *     MODEL_CPUS      how many are online
 *     MODEL_FAST_CPUS the list of a hybrid CPU's fast cores
 *     MODEL_MLOCK_KB  kernel.perf_event_mlock_kb; enough for the smallest ring by default
 *     MODEL_RLIMIT_KB 'ulimit -l'
 *     MODEL_LOCKED    a file in which processes count the memory that they lock
 *     MODEL_REFUSE    an errno for perf_event_open to fail with
 *     MODEL_PARANOID  kernel.perf_event_paranoid
 *     MODEL_PADDING   bytes of padding before a packet, which make a short run a long one
 *     MODEL_PATH      records name a mapped file by this folder and its last name
 *     MODEL_PREFIX    or by this and its whole path
 *     MODEL_MAIN      how far main is from the entry point. Stepping is slow, so it starts there if
 *                     the program has the agent, or by default once start-up is over; and for any
 *                     other program at its entry point
 *     MODEL_LOSS      what goes wrong: truncated, full, partial, records, late or bits
 *     MODEL_LOSS_AT   it does so in the run that follows this many stops; or in every "start-up",
 *                     or "always"
 *     MODEL_LOG       a file to which the model appends what it met
 */
#ifndef TESTS_HARDWARE_MODEL_MODEL_H
#define TESTS_HARDWARE_MODEL_MODEL_H

#include "harness/step/tracer.h"
#include "ptedge/config.h"

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#define MODEL_PAGE ((size_t)4096)
#define PATIENCE_MS 20000
#define MODEL_BYTES_PER_US 1500
#define MODEL_MLOCK_KB 300
#define MODEL_PMU_TYPE 77
#define MODEL_PSB_PERIODS 0x23 /* as a decimal number it would offer period 2 */

/* Declares a function that the linker diverts with --wrap. */
#define MODEL_WRAP(type, name, ...)                                                                \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

/* system.c: the files under /sys and /proc. */

long model_setting(const char *name, long fallback);
void model_log(const char *text);

/* locking.c: the kernel's accounts of locked memory. False if there is too little left. */

bool locking_charge(size_t size);
void locking_refund_all(void);

/* buffer.c: the rings. */

void buffer_open(int wakeups, size_t watermark);
void buffer_close(void);
void *buffer_map(size_t size, int access, uint64_t offset);
void buffer_put_record(const void *record);
void buffer_flood_records(void);

/* Keeps new records from the reader, as if it were not scheduled. */
void buffer_withhold(bool withhold);

/* While set, a slice's record does not wake the reader. */
void buffer_let_reader_sleep(bool sleeps);

/* Drops what there was no room for when PT last started. */
void buffer_write(const void *bytes, size_t size);

/* Pads, so that the ring wraps often and always inside a packet. */
void buffer_pad(void);
void buffer_set_padding(bool pads);
void buffer_fill(void);
void buffer_start(void);
void buffer_publish(pid_t pid, pid_t tid, uint64_t flags);
bool buffer_wants_interrupt(void);
bool buffer_overflowed(void);
uint64_t buffer_written(void);

/* filtering.c: address filters. */

struct address_ranges {
    size_t count;
    struct address_range {
        uint64_t start, size;
    } items[PTEDGE_FILTERS];
};

/* Returns 0 or an errno. */
int filtering_parse(const char *text);

/* The addresses that the last filters mean in a task. */
struct address_ranges filtering_resolve(pid_t tid);

/* What is left of them after an execve. */
void filtering_execute(struct address_ranges *ranges);

/* tracing.c: the CPU. */

void tracing_reset(uint64_t config);
void tracing_set_filters(const struct address_ranges *ranges);
void tracing_restart_psb(void);
void tracing_execute(const struct tracee *thread, uint64_t next_ip);
void tracing_interrupt(void);

/* Writes a part of a packet, and loses the rest. */
void tracing_cut_packet(void);
void tracing_flip_bits(void);

/* driver.c: the kernel. Each function takes the model's lock. */

void driver_open(const struct perf_event_attr *attributes, pid_t pid, int wakeups);
void driver_close(void);
void driver_note_dummy(const struct perf_event_attr *attributes, pid_t pid);
void driver_take_sideband(int fd);
void driver_switch(bool on);
void driver_switch_timer(int fd, uint64_t period_ns);
int driver_set_filters(const char *text);

/* Another task has run on the CPU. */
void driver_preempt(void);

void driver_step(const struct tracee *thread, uint64_t next_ip);

/* To save time, the thread's process is not stepped again until the event has been off. */
void driver_overlook(const struct tracee *thread);
bool driver_traces(const struct tracee *thread);
void driver_divert(const struct tracee *thread);

/* True until the source has reacted to a root's execve. */
bool driver_awaits_split(pid_t root);

/* stepper.c */

void stepper_follow(pid_t keeper);

#endif
