/* What ptedge's own commands need of libdecode beyond its public API. This header is not installed,
 * and may change with any release. */
#ifndef LIBDECODE_TOOLS_H
#define LIBDECODE_TOOLS_H

#include "libdecode/packet/opcodes.h"
#include "ptedge.h"

#include <linux/perf_event.h>
#include <stdio.h>

/* The path of a module that is this machine's own vdso begins so. */
#define OWN_VDSO_FOLDER "/proc/self/fd/"

/* ---- Packets */

/* These workarounds change nothing on a CPU without the fault. */
#define HARMLESS_ERRATA (PTEDGE_BDM70 | PTEDGE_SKD010 | PTEDGE_SKL014)

/* Parses the packet at `bytes`. PTEDGE_END means that more bytes are needed; that is never so with
 * PTEDGE_PACKET_MAX_SIZE of them. The result depends on no byte past the packet's end, except
 * under SKD007, where a CYC may look at the next one. `item_bytes` is the one piece of context
 * that packets have: the size of a BIP's payload inside a BBP block, else 0. It is updated. */
enum ptedge_status packet_parse(const uint8_t *bytes, size_t size, uint32_t errata,
                                uint8_t *item_bytes, struct ptedge_packet *packet);

/* The offset of the first whole PSB in `bytes`, or `size` if there is none. In a longer run of the
 * PSB pattern, whose start may be another packet's payload, the PSB is the last 16 bytes. */
size_t packet_find_psb(const uint8_t *bytes, size_t size);

/* The address that an IP packet stands for, given the one before it. */
static inline uint64_t packet_expand_ip(const struct ptedge_packet *packet, uint64_t last_ip)
{
    uint64_t bits = packet->ip.bits;

    switch (packet->ip.form) {
    case PTEDGE_IP_UPDATE_16:
        return (last_ip & ~UINT64_C(0xffff)) | bits;
    case PTEDGE_IP_UPDATE_32:
        return (last_ip & ~UINT64_C(0xffffffff)) | bits;
    case PTEDGE_IP_UPDATE_48:
        return (last_ip & UINT64_C(0xffff) << 48) | bits;
    case PTEDGE_IP_SIGNED_48:
        return bits >> 47 ? bits | UINT64_C(0xffff) << 48 : bits;
    case PTEDGE_IP_FULL:
        return bits;
    case PTEDGE_IP_SUPPRESSED:
        break;
    }
    return last_ip;
}

/* Why a packet was of no use to a clock. The clock stays valid. */
enum clock_fault {
    CLOCK_FINE,
    CLOCK_UNCONFIGURED, /* the configuration lacks the crystal's ratio */
    CLOCK_UNCALIBRATED, /* cycles cannot be turned into time yet */
    CLOCK_STRAY_TMA,
    CLOCK_ZERO_CBR,
};

struct clock_reading {
    enum clock_fault calibration_fault, time_fault;
    uint64_t tsc; /* without `has_tsc`, it counts from the clock's first packet */
    double ticks_per_cycle;
    bool has_tsc, has_rate;
};

/* The time along a trace. Returns NULL if out of memory; free() frees it. */
struct trace_clock *clock_new(void);

/* Takes the next packet, of any type. */
struct clock_reading clock_read(struct trace_clock *clock, const struct ptedge_config *config,
                                const struct ptedge_packet *packet, bool calibrates);

/* ---- A flow whose trace comes in pieces */

/* After PTEDGE_END: the bytes that were used. The others are the start of a packet. */
size_t flow_bytes_read(const ptedge_flow *flow);

/* Goes on in `trace`, which begins with those others. Offsets then count from there. */
void flow_continue(ptedge_flow *flow, const void *trace, size_t size);

/* ---- Code */

/* The part of a PT_LOAD segment that the file holds. */
struct image_segment {
    uint64_t offset, size, address;
    bool executable;
};

const struct image_segment *image_module_segments(const struct ptedge_module *module,
                                                  size_t *count);

/* Whether the file lacks some of its executable segments: it is cut short, or is a debug file. */
bool image_module_lacks_code(const struct ptedge_module *module);

/* The module and offset of an address in any space. With no code there, it has no module. */
struct ptedge_location image_locate(ptedge_image *image, uint64_t address);

/* Whether ptedge_coverage_edges would visit anything, at a fraction of its cost. */
bool decoder_has_counts(ptedge_coverage *coverage);

/* ---- Sideband: the kernel's perf_event records, in a perf.data or in files beside a raw trace */

#define PERF_BUILD_ID_MAX 20

/* What the kernel appends to a record. Only the fields that `type` names are valid. */
struct perf_sample {
    uint64_t type; /* of PERF_SAMPLE_* */
    uint32_t pid, tid, cpu;
    uint64_t time, id, stream_id, identifier;
};

/* The fixed part of each record, laid out as in the file. */
union perf_body {
    struct {
        uint32_t pid, tid;
        uint64_t address, size, offset;
        /* MMAP2 goes on. Without PERF_RECORD_MISC_MMAP_BUILD_ID, an inode is in place of the id. */
        uint8_t build_id_size, unused[3], build_id[PERF_BUILD_ID_MAX];
        uint32_t protection, flags;
    } mmap;
    struct {
        uint32_t pid, tid;
    } thread; /* COMM, ITRACE_START, and the other thread of SWITCH_CPU_WIDE */
    struct {
        uint32_t pid, parent_pid, tid, parent_tid;
        uint64_t time;
    } task; /* FORK, EXIT */
    struct {
        uint64_t offset, size, flags;
    } aux;
    uint8_t bytes[64];
};

struct perf_record {
    struct perf_event_header header;
    union perf_body body;
    const char *name; /* of MMAP, MMAP2 and COMM, else NULL; points into the parsed bytes */
    struct perf_sample sample;
    bool has_slack; /* it holds more than its type and the sample type account for */
};

struct sideband_listener {
    void *context;
    void (*record)(void *context, const char *path, uint64_t offset, uint64_t tsc,
                   const struct perf_record *record);
    /* These are for sideband files alone. What is no error is a loss of records, trace or code. */
    void (*fault)(void *context, const char *path, uint64_t offset, bool is_error,
                  const char *text);
    void (*switched)(void *context, uint32_t pid);
};

struct file_range {
    const char *path;
    bool is_partial;
    uint64_t from, to; /* if so; `to` is past the last byte, or UINT64_MAX for the file's end */
};

/* The settings of a sideband file that are numbers. */
enum pevent_number {
    PEVENT_SAMPLE_TYPE,
    PEVENT_TIME_ZERO,
    PEVENT_TIME_SHIFT,
    PEVENT_TIME_MULT,
    PEVENT_TSC_OFFSET,
    PEVENT_KERNEL_START,
    PEVENT_NUMBERS
};

/* ... and those that are paths. */
enum pevent_path {
    PEVENT_SYSROOT,
    PEVENT_VDSO_X64,
    PEVENT_VDSO_X32,
    PEVENT_VDSO_IA32,
    PEVENT_PATHS
};

struct pevent_settings {
    uint64_t numbers[PEVENT_NUMBERS];
    bool has_number[PEVENT_NUMBERS];
    const char *paths[PEVENT_PATHS];
};

struct sideband_file {
    struct file_range range;
    bool primary; /* it is the traced CPU's */
    struct pevent_settings settings;
};

struct sample_config {
    uint64_t identifier, sample_type;
};

/* What the pointers refer to must outlive the sideband. */
struct sideband_setup {
    const struct sideband_file *files;
    const struct sample_config *sample_configs;
    uint32_t file_count, sample_config_count;
    const ptedge_image *kernel; /* the code that a process starts with, or NULL */
    const struct sideband_listener *listener;
    void (*message)(void *context, const char *text); /* why a file cannot be read; no context */
};

/* Sideband files, merged by time. With none, every call does nothing. */
struct sideband;

/* Close it in any case. That frees its images too, so free the flow first. */
enum ptedge_status sideband_open(const struct sideband_setup *setup, struct sideband **sideband);
void sideband_close(struct sideband *sideband);

/* Gives the listener the records up to a time; UINT64_MAX gives all that are left. */
void sideband_list_until(struct sideband *sideband, uint64_t tsc);

/* Lists and applies the records up to an event of the flow. If the process changes, this sets
 * `image` to the one to go on with. False if out of memory. */
bool sideband_follow(struct sideband *sideband, const struct ptedge_event *event,
                     ptedge_image **image);

/* ---- Reading recordings */

#define RECORDING_MAX_THREADS 256

/* All zero is the default. What the pointers refer to must outlive the recording. */
struct recording_extras {
    const struct file_range *range; /* the bytes of a raw trace that ptedge_recording_next gives */
    const char *vdso, *vdso32;      /* files to try first */
    const struct sideband_listener *listener;
    /* Gets each piece of generated code once, before `image` has it, and may put another module of
     * the same identity into `start`. */
    void (*code)(void *context, ptedge_image *image, struct ptedge_location *start,
                 const uint8_t *bytes, size_t size);
    void *code_context;
    bool has_filters; /* the user gave the address filters */
    unsigned threads; /* for ptedge_recording_decode to split a raw trace file over */
};

/* ptedge_recording_open, with extras. */
enum ptedge_status recording_open(const char *path, ptedge_image *image,
                                  const struct ptedge_recording_options *options,
                                  const struct recording_extras *extras,
                                  ptedge_recording **recording);

/* Lets the memory go that holds the current part before `offset`, as ptedge_recording_image does.
 */
void recording_release(ptedge_recording *recording, uint64_t offset);

/* ---- Writing a perf.data, with a stream for each thread and no timestamps. A failure shows in the
 * results of recording_write_trace and recording_writer_close. */

struct recording_writer;

/* `out` must be seekable, and `path` is where perf will find it. `is_hardware` says that this
 * machine's CPU made the trace. Returns NULL if out of memory. */
struct recording_writer *recording_writer_new(FILE *out, const char *path,
                                              const struct ptedge_config *config, bool is_hardware);

/* Begins a thread's stream, in place of any that had this small number. */
void recording_write_thread(struct recording_writer *writer, unsigned stream, uint32_t pid,
                            uint32_t tid, const char *program);

/* Each takes a stream that has begun. That of a CPU may go on in another process. */
bool recording_write_trace(struct recording_writer *writer, unsigned stream, uint32_t pid,
                           const void *bytes, size_t size);
void recording_write_gap(struct recording_writer *writer, unsigned stream);

/* These change a process's code for the trace that follows. `path` is as in /proc/PID/maps, and
 * `start` has a module. */
void recording_write_fork(struct recording_writer *writer, uint32_t parent, uint32_t child);
void recording_write_exec(struct recording_writer *writer, uint32_t pid);
void recording_write_mapping(struct recording_writer *writer, uint32_t pid, uint64_t address,
                             uint64_t size, uint64_t offset, const char *path);
void recording_write_code(struct recording_writer *writer, uint32_t pid,
                          struct ptedge_location start, const uint8_t *bytes, size_t size);

/* Notes the build-id of a mapping's file, unless it has one already. */
void recording_write_build_id(struct recording_writer *writer, const char *path,
                              const struct ptedge_module *module);

/* The vdso is no file, so this leaves a copy in perf's build-id cache, and notes its build-id.
 * Returns NULL, or a warning for the user. */
const char *recording_write_vdso(struct recording_writer *writer, ptedge_image *image,
                                 uint64_t address, uint64_t size);

/* Finishes the file and frees the writer. False, with errno set, if any of it was not written. */
bool recording_writer_close(struct recording_writer *writer);

#endif
