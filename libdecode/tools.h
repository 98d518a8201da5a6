/* What ptedge's own commands need of libdecode beyond its public API. This header is not installed,
 * and may change with any release. */
#ifndef LIBDECODE_TOOLS_H
#define LIBDECODE_TOOLS_H

#include "libdecode/packet/opcodes.h"
#include "ptedge.h"

#include <stdio.h>

/* The path of a module that is this machine's own vdso begins so. */
#define OWN_VDSO_FOLDER "/proc/self/fd/"

/* ---- Packets */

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

/* ---- Writing a perf.data, with a stream for each thread and no timestamps. A failure shows in the
 * results of recording_write_trace and recording_writer_close. */

struct recording_writer;

/* `out` must be seekable. `is_hardware` says that this machine's CPU made the trace. Returns NULL
 * if out of memory. */
struct recording_writer *recording_writer_new(FILE *out, const struct ptedge_config *config,
                                              bool is_hardware);

/* Begins a thread's stream, in place of any that had this small number. */
void recording_write_thread(struct recording_writer *writer, unsigned stream, uint32_t pid,
                            uint32_t tid, const char *program);

/* Each takes a stream that has begun. */
bool recording_write_trace(struct recording_writer *writer, unsigned stream, const void *bytes,
                           size_t size);
void recording_write_gap(struct recording_writer *writer, unsigned stream);

/* Code for the trace that follows. `path` is as in /proc/PID/maps. */
void recording_write_mapping(struct recording_writer *writer, uint32_t pid, uint64_t address,
                             uint64_t size, uint64_t offset, const char *path);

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
