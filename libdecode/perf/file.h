/* What is known of an open perf.data, and the steps that fill it in.
 *
 * Every record gets a `when`: its timestamp, or its number if the file has no timestamps. A byte of
 * trace gets one from the timing packets before it, or else from the AUX record that reported it.
 */
#ifndef LIBDECODE_PERF_FILE_H
#define LIBDECODE_PERF_FILE_H

#include "base/index.h"
#include "libdecode/perf/perf.h"
#include "libdecode/perf/timeline.h"

#define PERF_MAX_EVENTS 4096

/* A thread's key among streams; a CPU's is its number. */
#define THREAD_KEY(tid) (UINT64_C(1) << 32 | (tid))

struct perf_event_id {
    uint64_t id;
    uint32_t event;
};

/* File offsets from here on are those of `kept_bytes`. */
#define PERF_KEPT (UINT64_C(1) << 63)

/* An AUXTRACE record, or the trace of a sample. */
struct perf_chunk {
    struct perf_auxtrace_record record;
    uint64_t file_offset, when;
    uint32_t pid; /* or PERF_NONE */
};

/* An AUX record: the stream had got this far. */
struct perf_mark {
    uint64_t key, end, when;
    uint32_t pid;
    bool lost_trace;
};

/* Bytes of a part that lie together in the file. */
struct perf_span {
    uint64_t start, size, file_offset, when, reference;
    uint32_t pid; /* or PERF_NONE */
};

struct perf_binary {
    char *path;
    uint8_t build_id[PERF_BUILD_ID_MAX], build_id_size;
    bool id_is_key; /* it came with the mapping, so one path can have several */
    bool is_mapped; /* by a process, as the kernel and its modules are not */
    bool searched;
    char *found; /* where it is now, or NULL */
};

/* Binaries are numbered from 1; 0 is memory that no file backs. */
struct perf_mapping {
    uint64_t address, size, offset, binary;
};

/* A range of a file, or with no path of the kernel's addresses. */
struct perf_filter {
    const char *path;
    char *resolved; /* what the path leads to on this machine, or NULL */
    uint64_t offset, size;
    bool stops, by_name;
};

/* What a record does to a process's memory. */
struct perf_change {
    uint64_t when;
    uint32_t order, pid, parent;
    enum {
        CHANGE_MAP,
        CHANGE_CODE, /* the mapping's `binary` is an index of `codes`, and its `offset` is in the
                        module */
        CHANGE_FORK,
        CHANGE_EXEC,
        CHANGE_EXIT
    } kind;
    struct perf_mapping mapping;
};

/* An address space, as a sorted range of `mappings`. Processes that look alike share one. */
struct perf_layout {
    uint32_t first, count;
    ptedge_image *image; /* made when first needed */
};

struct perf_code {
    uint64_t identity;
    uint32_t name, bytes;               /* offsets in `kept_bytes` */
    const struct ptedge_module *module; /* found when first needed */
};

/* A view of a process's code is the number of a layout, or this plus the number of a revision. */
#define PERF_REVISION (UINT32_C(1) << 31)

/* A view with one more change. Once a process has generated code, all its changes are these. */
struct perf_revision {
    uint32_t parent, depth;
    bool is_code;
    struct perf_mapping mapping;
    ptedge_image *snapshot; /* for some, once they have been reached */
};

struct perf_file {
    int descriptor;
    struct perf_options options;
    struct perf_info info;
    bool is_incomplete;

    ARRAY(struct perf_event_attr) events;
    ARRAY(struct perf_event_id) event_ids;
    struct index event_index;
    struct perf_pt_info pt;
    bool trace_has_time, has_samples;
    struct perf_clock clock;
    char release[80];
    uint64_t now, lost_records;

    char *filter_text;
    ARRAY(struct perf_filter) filters;

    ARRAY(uint8_t) kept_bytes; /* generated code, and the trace of compressed samples */
    ARRAY(struct perf_chunk) chunks;
    ARRAY(struct perf_mark) marks;
    ARRAY(struct perf_span) spans;
    ARRAY(struct perf_part) parts;

    ARRAY(struct perf_binary) binaries;
    struct index binary_index;
    ARRAY(struct perf_change) changes;
    ARRAY(struct perf_mapping) mappings;
    ARRAY(struct perf_layout) layouts; /* the first is empty */
    ptedge_image *base;
    ARRAY(struct perf_code) codes;
    ARRAY(struct perf_revision) revisions;
    ptedge_image *revised;
    uint32_t revised_view; /* what that image holds, or 0 */

    struct timeline owners; /* stream key to pid */
    struct timeline epochs; /* pid to view */
};

/* Tells the user, and returns `status`. */
__attribute__((format(printf, 3, 4))) enum ptedge_status
perf_say(struct perf_file *file, enum ptedge_status status, const char *format, ...);

enum ptedge_status perf_read_file(struct perf_file *file, uint64_t offset, void *bytes,
                                  size_t size);

/* container.c: walks over the file, and hands what it holds to collect.c. */
enum ptedge_status perf_read_container(struct perf_file *file);

/* collect.c. PTEDGE_ERROR_FORMAT, which is not said, means that the bytes make no sense. */
enum ptedge_status perf_collect_event(struct perf_file *file, const uint8_t *attr, size_t size);
enum ptedge_status perf_collect_event_id(struct perf_file *file, const uint8_t *id);
enum ptedge_status perf_collect_feature(struct perf_file *file, uint64_t feature,
                                        const uint8_t *bytes, size_t size);
enum ptedge_status perf_collect_record(struct perf_file *file, const uint8_t *bytes,
                                       uint64_t offset, bool is_unpacked);
enum ptedge_status perf_collect_chunk(struct perf_file *file,
                                      const struct perf_auxtrace_record *record,
                                      uint64_t file_offset);

/* parts.c: chunks and marks to spans and parts. */
enum ptedge_status perf_join_parts(struct perf_file *file);

/* layouts.c: changes to layouts and epochs. */
enum ptedge_status perf_replay_changes(struct perf_file *file);

/* filters.c: their text to `filters`, and to the ranges of the configuration. */
enum ptedge_status perf_place_filters(struct perf_file *file);
void perf_forget_filters(struct perf_file *file);

/* The piece of a mapping that a filter covers. False if there is none. */
bool perf_filter_overlap(const struct perf_file *file, const struct perf_filter *filter,
                         const struct perf_mapping *mapping, struct perf_mapping *overlap);

/* binaries.c. The number of a binary, which is added if new; 0 if out of memory. */
uint32_t perf_binary_number(struct perf_file *file, const char *path, const uint8_t *build_id,
                            uint8_t build_id_size);

/* NULL if out of memory. */
ptedge_image *perf_layout_image(struct perf_file *file, uint32_t layout);

/* False if out of memory. */
bool perf_add_mapping(struct perf_file *file, ptedge_image *image,
                      const struct perf_mapping *mapping);

/* revisions.c. Returns the new view, or 0 if out of memory. */
uint32_t perf_add_revision(struct perf_file *file, uint32_t parent,
                           const struct perf_change *change);

/* All revisions have the same image, which this changes. NULL if out of memory. */
ptedge_image *perf_view_image(struct perf_file *file, uint32_t view);

#endif
