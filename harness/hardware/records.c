/* Turns the kernel's records into mappings, trace and losses. */
#include "harness/hardware/capture.h"
#include "libdecode/tools.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#define MOST_NEW_CODE 4096

void capture_lose(struct capture *capture, const char *notice)
{
    if (notice)
        source_notice(capture->host, notice);
    source_gap(capture->host, &capture->stream);
    capture->needs_psb = capture->source.needs_new_root = true;
    capture->elision = (struct elision){0};
}

static void lose_touch(struct capture *capture, const char *notice)
{
    capture->out_of_touch = true;
    capture_lose(capture, notice);
}

static void lose_records(struct capture *capture)
{
    lose_touch(capture, "the kernel dropped records of the target's mappings and processes, as "
                        "they came faster than they were read");
}

static void overflow(struct capture *capture)
{
    size_t size = capture->events.ring.trace_size;
    char text[192];
    snprintf(text, sizeof text, "the target filled the trace ring of %zu KiB; %s", size >> 10,
             size < RING_LARGEST ? RING_REMEDY : "--module traces less of it");
    capture->overflowed = true;
    capture_lose(capture, text);
}

static bool is_foreign(const struct capture *capture, pid_t pid)
{
    return pid == capture->keeper || family_role(&capture->family, pid) == ROLE_FOREIGN;
}

static void pass_on(struct capture *capture, const uint8_t *bytes, size_t size)
{
    uint8_t stand_in[ELISION_STAND_IN_SIZE];
    size_t stand_in_size = elision_finish(&capture->elision, stand_in);
    if (stand_in_size)
        source_trace(capture->host, &capture->stream, stand_in, stand_in_size);

    size_t skipped = capture->needs_psb ? packet_find_psb(bytes, size) : 0;
    if (skipped == size)
        return;
    capture->needs_psb = false;
    source_trace(capture->host, &capture->stream, bytes + skipped, size - skipped);
}

static void read_slice(struct capture *capture, uint64_t end, bool foreign)
{
    struct ring *ring = &capture->events.ring;
    while (ring->trace_tail < end) {
        size_t size;
        const uint8_t *bytes = ring_peek_trace(ring, end, &size);
        if (!foreign)
            pass_on(capture, bytes, size);
        else if (!capture->needs_psb && !elision_add(&capture->elision, bytes, size))
            capture_lose(capture, NULL);
        ring_free_trace(ring, ring->trace_tail + size);
    }
}

/* Trace that no record told of belongs to nobody that we know. */
static void skip_to(struct capture *capture, uint64_t offset)
{
    if (offset <= capture->events.ring.trace_tail)
        return;
    ring_free_trace(&capture->events.ring, offset);
    capture_lose(capture, NULL);
}

static void take_slice(struct capture *capture, const struct record *record)
{
    skip_to(capture, record->aux.offset);
    if (!is_foreign(capture, record->aux.pid))
        capture->stream.pid = record->aux.pid;
    read_slice(capture, record->aux.offset + record->aux.size,
               is_foreign(capture, record->aux.pid));
    if (record->aux.flags & PERF_AUX_FLAG_TRUNCATED)
        overflow(capture);
    else if (record->aux.flags & PERF_AUX_FLAG_PARTIAL)
        capture_lose(capture, "this CPU cannot trace while a hypervisor uses it; stop any virtual "
                              "machines, or use --source emulated");
}

/* With no clock in the trace, only reading all of it tells old code's packets from the new's. */
static bool replaces_unread_code(const struct capture *capture, const struct code_range *code)
{
    for (uint32_t i = 0; code->file && i < capture->new_code.count; i++) {
        const struct code_range *old = &capture->new_code.items[i];
        if (old->pid == code->pid && old->file && old->file != code->file &&
            (old->traced || code->traced) && old->start < code->end && code->start < old->end)
            return true;
    }
    return false;
}

static void take_mapping(struct capture *capture, const struct record *record)
{
    const char *path = record->mmap2.path;
    if (strncmp(path, "//", 2) == 0) /* such as "//anon" */
        path = "";
    struct target_mapping mapping = {.pid = record->mmap2.pid,
                                     .address = record->mmap2.address,
                                     .size = record->mmap2.size,
                                     .offset = record->mmap2.offset,
                                     .path = path};
    struct code_range code = {.start = mapping.address,
                              .end = mapping.address + mapping.size,
                              .traced = source_mapping(capture->host, &mapping),
                              .pid = mapping.pid,
                              .file = path[0] == '/' ? XXH3_64bits(path, strlen(path)) | 1 : 0};

    if (replaces_unread_code(capture, &code))
        capture_lose(capture, "the target put one library in another's place, which the hardware "
                              "source follows only for dlclose in fork or snapshot mode");
    if (code.traced && !filters_hold(&capture->filters, code.start, code.end)) {
        capture->pmu.filters = 0;
        capture_lose(capture, "the target loaded code outside the address filters, so that run is "
                              "incomplete; later ones use no filters");
    }
    if (capture->new_code.count < MOST_NEW_CODE && ARRAY_RESERVE(capture->new_code, 1))
        capture->new_code.items[capture->new_code.count++] = code;
}

/* True if the record just taken is older than events_split_at_exec. */
static bool is_early(const struct capture *capture)
{
    return capture->events.ring.record_tail <= capture->split_from;
}

static void take_execve(struct capture *capture, pid_t pid)
{
    if (pid == capture->root && !capture->root_started) {
        capture->root_started = true;
        if (events_split_at_exec(&capture->events, pid))
            capture->split_from = ring_record_head(&capture->events.ring);
        return;
    }
    source_notice(capture->host, SOURCE_NOTICE_EXECVE);
    source_execve(capture->host, pid);
    enum process_role role = family_role(&capture->family, pid);
    if (role == ROLE_EARLY || (role == ROLE_TARGET && is_early(capture)))
        lose_touch(capture, "the target started another program so soon that their traces are "
                            "mixed; fork and snapshot mode avoid this");
    if (!family_execve(&capture->family, pid))
        lose_touch(capture, NULL);
}

static void take_birth(struct capture *capture, pid_t pid, pid_t parent)
{
    if (!family_birth(&capture->family, pid, parent, is_early(capture)))
        lose_touch(capture, NULL);
    if (pid != parent && !is_foreign(capture, pid))
        source_fork(capture->host, parent, pid);
}

static void take_record(struct capture *capture, const struct record *record)
{
    switch (record->header.type) {
    case PERF_RECORD_AUX:
        take_slice(capture, record);
        break;
    case PERF_RECORD_MMAP2:
        if (!is_foreign(capture, record->mmap2.pid))
            take_mapping(capture, record);
        break;
    case PERF_RECORD_COMM:
        if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
            take_execve(capture, record->task.pid);
        break;
    case PERF_RECORD_FORK:
        if (record->task.parent_pid != capture->keeper)
            take_birth(capture, record->task.pid, record->task.parent_pid);
        break;
    case PERF_RECORD_EXIT:
        if (family_death(&capture->family, record->task.pid))
            source_exit(capture->host, record->task.pid);
        break;
    default:
        break;
    }
}

/* The kernel's own word on lost records comes only with its next one, which may be a run too late;
 * so a loss of those is known by the ring having been full. */
void capture_read(struct capture *capture)
{
    struct ring *ring = &capture->events.ring;
    /* A slice's record is written before its head moves. */
    uint64_t trace_head = ring_trace_head(ring), record_head = ring_record_head(ring);
    while (ring->record_tail < record_head) {
        struct record record;
        ring_take_record(ring, &record);
        take_record(capture, &record);
    }
    skip_to(capture, trace_head);

    if (ring->records_filled)
        lose_records(capture);
    if (ring->trace_filled) {
        /* The hole lies at the head that the ring had when it was full, or before. */
        skip_to(capture, ring_trace_head(ring));
        overflow(capture);
    }
    ring->records_filled = ring->trace_filled = false;
}
