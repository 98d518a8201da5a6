/* Turns the kernel's records into mappings, trace and losses. */
#include "base/clock.h"
#include "harness/hardware/capture.h"
#include "harness/hardware/mapped_files.h"
#include "libdecode/tools.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#define MOST_NEW_CODE 4096
#define LONGEST_REFILLING_NS (10 * NS_PER_MS) /* the harness has time limits to watch */

void capture_lose(struct capture *capture, const char *notice)
{
    if (notice && !capture->start_up)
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
    capture_lose(capture, text);
    capture->overflowed = true;
    if (!capture->start_up)
        brake_insist(&capture->brake);
}

static bool is_foreign(const struct capture *capture, pid_t pid)
{
    return pid == capture->keeper->pid || family_role(&capture->family, pid) == ROLE_FOREIGN;
}

static bool is_padding(const uint8_t *bytes, size_t size)
{
    return !size || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* A loss in start-up costs nothing: a new worker's trace begins with a PSB, and before that only
 * the fork server can have run. */
static size_t skip_to_psb(struct capture *capture, const uint8_t *bytes, size_t size)
{
    size_t skipped = packet_find_psb(bytes, size);
    if (!capture->source.needs_new_root && capture->stream.pid != capture->root &&
        !is_padding(bytes, skipped))
        capture_lose(capture, NULL);
    capture->needs_psb = skipped == size;
    return skipped;
}

static void take_trace(struct capture *capture, pid_t pid, const uint8_t *bytes, size_t size)
{
    if (is_foreign(capture, pid)) {
        if (!capture->needs_psb && !elision_add(&capture->elision, bytes, size))
            capture_lose(capture, NULL);
        return;
    }
    capture->stream.pid = pid;
    uint8_t stand_in[ELISION_STAND_IN_SIZE];
    size_t stand_in_size = elision_finish(&capture->elision, stand_in);
    if (stand_in_size)
        source_trace(capture->host, &capture->stream, stand_in, stand_in_size);

    size_t skipped = capture->needs_psb ? skip_to_psb(capture, bytes, size) : 0;
    if (skipped < size)
        source_trace(capture->host, &capture->stream, bytes + skipped, size - skipped);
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

static void add_mapping(void *context, const struct target_mapping *mapping)
{
    struct capture *capture = context;
    const char *path = mapping->path;
    struct code_range code = {.start = mapping->address,
                              .end = mapping->address + mapping->size,
                              .traced = source_mapping(capture->host, mapping),
                              .pid = mapping->pid,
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

static void take_mapping(struct capture *capture, const struct record *record)
{
    char path[PATH_MAX];
    struct target_mapping mapping = {.pid = record->mmap2.pid,
                                     .address = record->mmap2.address,
                                     .size = record->mmap2.size,
                                     .offset = record->mmap2.offset,
                                     .path = record->mmap2.path};
    if (strncmp(mapping.path, "//", 2) == 0) { /* such as "//anon" */
        mapping.path = "";
    } else if (mapping.path[0] == '/') {
        mapped_file_find(&mapping, record->mmap2.inode, path);
        mapping.path = path;
    }
    add_mapping(capture, &mapping);
}

/* The runtime's translations never run after the entry. */
static void add_unless_translated(void *capture, const struct target_mapping *mapping)
{
    if (mapping->path[0] || !capture_is_translated(capture))
        add_mapping(capture, mapping);
}

static void split_at_exec(struct capture *capture)
{
    capture->root_started = true;
    if (events_split_at_exec(&capture->events, capture->root))
        capture->split_from = ring_record_head(&capture->events.ring);
}

void capture_regain_touch(struct capture *capture)
{
    family_reset(&capture->family, capture->root, true);
    capture->new_code.count = 0;
    capture->out_of_touch = !mapped_files_visit(capture->root, add_unless_translated, capture);
    capture->needs_psb = true;
    if (!capture->root_started)
        split_at_exec(capture);
}

static void take_execve(struct capture *capture, pid_t pid, bool early)
{
    if (pid == capture->root && !capture->root_started) {
        split_at_exec(capture);
        return;
    }
    source_notice(capture->host, SOURCE_NOTICE_EXECVE);
    source_execve(capture->host, pid);
    enum process_role role = family_role(&capture->family, pid);
    if (role == ROLE_EARLY || (role == ROLE_TARGET && early))
        lose_touch(capture, "the target started another program so soon that their traces are "
                            "mixed; fork and snapshot mode avoid this");
    if (!family_execve(&capture->family, pid))
        lose_touch(capture, NULL);
}

static void take_birth(struct capture *capture, pid_t pid, pid_t parent, bool early)
{
    /* A worker that loads a library late runs before the harness knows it. */
    if (capture->brake.running && !capture->brake.group && parent == capture->root && pid != parent)
        brake_start(&capture->brake, pid, true);
    if (!family_birth(&capture->family, pid, parent, early))
        lose_touch(capture, NULL);
    if (pid != parent && !is_foreign(capture, pid))
        source_fork(capture->host, parent, pid);
}

/* `early` if the record is older than events_split_at_exec. */
static void take_record(struct capture *capture, const struct record *record, bool early)
{
    switch (record->header.type) {
    case PERF_RECORD_MMAP2:
        if (!is_foreign(capture, record->mmap2.pid))
            take_mapping(capture, record);
        break;
    case PERF_RECORD_COMM:
        if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
            take_execve(capture, record->task.pid, early);
        break;
    case PERF_RECORD_FORK:
        if (record->task.parent_pid != capture->keeper->pid)
            take_birth(capture, record->task.pid, record->task.parent_pid, early);
        break;
    case PERF_RECORD_EXIT:
        if (family_death(&capture->family, record->task.pid))
            source_exit(capture->host, record->task.pid);
        break;
    default:
        break;
    }
}

static void take_entry(struct capture *capture, const struct backlog_entry *entry)
{
    switch (entry->kind) {
    case BACKLOG_TRACE:
        take_trace(capture, entry->pid, entry->bytes, entry->size);
        break;
    case BACKLOG_RECORD:
        take_record(capture, (const void *)entry->bytes, entry->position <= capture->split_from);
        break;
    case BACKLOG_STRAY_TRACE:
        capture_lose(capture, NULL);
        break;
    case BACKLOG_OVERFLOW:
        overflow(capture);
        break;
    case BACKLOG_HYPERVISOR:
        capture_lose(capture, "this CPU cannot trace while KVM has virtualization turned on, as "
                              "it has from Linux 6.12 even with no guest; run 'sudo modprobe -r "
                              "kvm_intel', or boot with kvm.enable_virt_at_load=0");
        break;
    case BACKLOG_LOST_RECORDS:
        lose_records(capture);
        break;
    }
}

static void empty_ring(struct capture *capture)
{
    struct brake *brake = &capture->brake;
    brake_release(brake, backlog_fill(&capture->backlog, &capture->events.ring, &brake->ticked));
}

/* While the backlog is high, the target stays held from the brake's next tick on. That tick's
 * record leads to the next call. */
void capture_read(struct capture *capture)
{
    struct backlog *backlog = &capture->backlog;
    uint64_t deadline = capture->brake.running ? monotonic_ns() + LONGEST_REFILLING_NS : 0;
    empty_ring(capture);
    for (const struct backlog_entry *entry; (entry = backlog_take(backlog));) {
        if (!capture_is_translated(capture))
            take_entry(capture, entry);
        if (!backlog_is_high(backlog) && monotonic_ns() < deadline)
            empty_ring(capture);
    }
    if (backlog->out_of_memory)
        lose_touch(capture, "there is no memory left for the trace");
    backlog->out_of_memory = false;
}
