/* Keeps what decoding needs of each record and feature. */
#include "libdecode/perf/file.h"

#include <string.h>
#include <sys/mman.h>

#define HEADER_SIZE sizeof(struct perf_event_header)
#define WORD sizeof(uint64_t)
#define IDLE_PID 0

static enum ptedge_status check_room(struct perf_file *file, uint32_t count, bool reserved)
{
    if (count >= PERF_MAX_RECORDS)
        return perf_say(file, PTEDGE_ERROR_LIMIT,
                        "it has over %u records of one kind; record for a shorter time",
                        PERF_MAX_RECORDS);
    return reserved ? PTEDGE_OK : PTEDGE_ERROR_MEMORY;
}

#define MAKE_ROOM(file, array) check_room(file, (array).count, ARRAY_RESERVE(array, 1))

static void copy_prefix(void *out, size_t capacity, const void *bytes, size_t size)
{
    memset(out, 0, capacity);
    memcpy(out, bytes, size < capacity ? size : capacity);
}

enum ptedge_status perf_collect_event(struct perf_file *file, const uint8_t *attr, size_t size)
{
    if (file->events.count == PERF_MAX_EVENTS)
        return perf_say(file, PTEDGE_ERROR_LIMIT, "it describes over %d events; record fewer",
                        PERF_MAX_EVENTS);
    if (!ARRAY_RESERVE(file->events, 1))
        return PTEDGE_ERROR_MEMORY;
    copy_prefix(&file->events.items[file->events.count++], sizeof *file->events.items, attr, size);
    return PTEDGE_OK;
}

static const struct perf_event_attr *event_with_id(const struct perf_file *file, uint64_t id)
{
    struct index_search search = index_search(&file->event_index, index_hash(id, 0));

    for (uint32_t number; (number = index_next(&search));)
        if (file->event_ids.items[number - 1].id == id)
            return &file->events.items[file->event_ids.items[number - 1].event];
    return NULL;
}

enum ptedge_status perf_collect_event_id(struct perf_file *file, const uint8_t *id)
{
    struct perf_event_id entry = {.event = file->events.count - 1};
    enum ptedge_status status = MAKE_ROOM(file, file->event_ids);

    memcpy(&entry.id, id, WORD);
    if (status != PTEDGE_OK || event_with_id(file, entry.id))
        return status;
    file->event_ids.items[file->event_ids.count++] = entry;
    return index_add(&file->event_index, index_hash(entry.id, 0), file->event_ids.count)
               ? PTEDGE_OK
               : PTEDGE_ERROR_MEMORY;
}

/* Pipe mode: an attr, which gives its own size, and then the event's ids. */
static enum ptedge_status collect_attr_record(struct perf_file *file, const uint8_t *body,
                                              size_t size)
{
    struct perf_event_attr attr;

    copy_prefix(&attr, sizeof attr, body, size);
    if (attr.size < PERF_ATTR_SIZE_VER0 || attr.size > size)
        return PTEDGE_ERROR_FORMAT;
    enum ptedge_status status = perf_collect_event(file, body, attr.size);
    for (size_t at = attr.size; status == PTEDGE_OK && at + WORD <= size; at += WORD)
        status = perf_collect_event_id(file, body + at);
    return status;
}

static enum ptedge_status collect_build_ids(struct perf_file *file, const uint8_t *bytes,
                                            size_t size)
{
    struct perf_build_id_record record;

    for (; size; bytes += record.header.size, size -= record.header.size) {
        copy_prefix(&record, sizeof record, bytes, size);
        if (!(record.header.misc & PERF_BUILD_ID_HAS_SIZE))
            record.size = PERF_BUILD_ID_MAX;
        if (record.header.size <= sizeof record || record.header.size > size ||
            record.size > PERF_BUILD_ID_MAX ||
            !memchr(bytes + sizeof record, 0, record.header.size - sizeof record))
            return PTEDGE_ERROR_FORMAT;
        enum ptedge_status status = MAKE_ROOM(file, file->binaries);
        if (status != PTEDGE_OK)
            return status;
        uint32_t number = perf_binary_number(file, (const char *)bytes + sizeof record, NULL, 0);
        if (!number)
            return PTEDGE_ERROR_MEMORY;
        struct perf_binary *binary = &file->binaries.items[number - 1];
        copy_prefix(binary->build_id, sizeof binary->build_id, record.id, record.size);
        binary->build_id_size = record.size;
    }
    return PTEDGE_OK;
}

/* As in "GenuineIntel,6,78,3". */
static uint32_t errata_of(char *cpuid)
{
    unsigned fields[3] = {0};

    if (strcmp(strsep(&cpuid, ","), "GenuineIntel") != 0)
        return 0;
    for (size_t i = 0; cpuid && i < sizeof fields / sizeof *fields; i++)
        fields[i] = (unsigned)strtoul(strsep(&cpuid, ","), NULL, 10);
    return ptedge_cpu_errata(fields[0], fields[1], fields[2]);
}

enum ptedge_status perf_collect_feature(struct perf_file *file, uint64_t feature,
                                        const uint8_t *bytes, size_t size)
{
    char text[sizeof file->release] = "";

    if (feature == PERF_FEATURE_BUILD_ID)
        return collect_build_ids(file, bytes, size);
    /* A string has its size in front, and ends with a zero too. */
    if (size > sizeof(uint32_t))
        copy_prefix(text, sizeof text - 1, bytes + sizeof(uint32_t), size - sizeof(uint32_t));
    if (feature == PERF_FEATURE_OS_RELEASE)
        memcpy(file->release, text, sizeof text);
    else if (feature == PERF_FEATURE_CPUID && strcmp(text, PERF_EMULATED_CPUID) == 0)
        file->info.config.no_deferred_tips = true;
    else if (feature == PERF_FEATURE_CPUID)
        file->info.config.errata = errata_of(text);
    return PTEDGE_OK;
}

static enum ptedge_status collect_pt_info(struct perf_file *file, const uint8_t *bytes, size_t size)
{
    struct perf_pt_info pt;

    copy_prefix(&pt, sizeof pt, bytes, size);
    if (pt.type != PERF_AUXTRACE_INTEL_PT)
        return PTEDGE_OK;
    if (size < offsetof(struct perf_pt_info, mtc_bit))
        return PTEDGE_ERROR_FORMAT;
    file->pt = pt;
    if (pt.filter_size && size > sizeof pt && !file->filter_text &&
        !(file->filter_text = strndup((const char *)bytes + sizeof pt, size - sizeof pt)))
        return PTEDGE_ERROR_MEMORY;
    if (pt.has_time_zero && pt.time_shift < 64)
        file->clock = (struct perf_clock){pt.time_zero, (uint32_t)pt.time_multiplier,
                                          (uint16_t)pt.time_shift};
    return PTEDGE_OK;
}

enum ptedge_status perf_collect_chunk(struct perf_file *file,
                                      const struct perf_auxtrace_record *record,
                                      uint64_t file_offset)
{
    enum ptedge_status status = MAKE_ROOM(file, file->chunks);

    if (status == PTEDGE_OK && record->size)
        file->chunks.items[file->chunks.count++] =
            (struct perf_chunk){*record, file_offset, file->now, PERF_NONE};
    return status;
}

static enum ptedge_status add_change(struct perf_file *file, struct perf_change change)
{
    enum ptedge_status status = MAKE_ROOM(file, file->changes);

    change.order = file->changes.count;
    if (status == PTEDGE_OK)
        file->changes.items[file->changes.count++] = change;
    return status;
}

static enum ptedge_status add_owner(struct perf_file *file, uint64_t key, uint64_t when,
                                    uint32_t pid)
{
    return check_room(file, file->owners.entries.count,
                      timeline_add(&file->owners, key, when, pid));
}

static bool is_anonymous(const char *name)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "["};

    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return strcmp(name, "[vdso]") != 0;
    return !*name;
}

static enum ptedge_status collect_mapping(struct perf_file *file, const struct perf_record *record,
                                          uint64_t when)
{
    const union perf_body *body = &record->body;
    struct perf_mapping mapping = {body->mmap.address, body->mmap.size, body->mmap.offset, 0};
    unsigned misc = record->header.misc, mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool has_id = record->header.type == PERF_RECORD_MMAP2 && misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
    const char *name = record->name;

    /* The kernel patches itself, so its files do not hold what ran. */
    if ((mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_CPUMODE_UNKNOWN) ||
        misc & PERF_RECORD_MISC_MMAP_DATA || !mapping.size ||
        mapping.size > UINT64_MAX - mapping.address)
        return PTEDGE_OK;
    /* This one only shows perf where the bytes of a perf_code_record are. */
    if (file->codes.count && body->mmap.flags & MAP_ANONYMOUS)
        return PTEDGE_OK;
    if (has_id && body->mmap.build_id_size > PERF_BUILD_ID_MAX)
        return PTEDGE_ERROR_FORMAT;
    if (!is_anonymous(name)) {
        if (*name == '[') {
            mapping.offset = 0; /* old kernels repeat the address here */
            name = perf_vdso_name(mapping.address);
        }
        mapping.binary = perf_binary_number(file, name, body->mmap.build_id,
                                            has_id ? body->mmap.build_id_size : 0);
        if (!mapping.binary)
            return PTEDGE_ERROR_MEMORY;
        file->binaries.items[mapping.binary - 1].is_mapped = true;
    }
    return add_change(
        file, (struct perf_change){
                  .when = when, .pid = body->mmap.pid, .kind = CHANGE_MAP, .mapping = mapping});
}

static enum ptedge_status add_mark(struct perf_file *file, uint64_t key,
                                   const struct perf_record *record, uint64_t when)
{
    enum ptedge_status status = MAKE_ROOM(file, file->marks);

    if (status == PTEDGE_OK)
        file->marks.items[file->marks.count++] = (struct perf_mark){
            .key = key,
            .end = record->body.aux.offset + record->body.aux.size,
            .when = when,
            .pid = record->sample.type & PERF_SAMPLE_TID ? record->sample.pid : PERF_NONE,
            .lost_trace =
                record->body.aux.flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL)};
    return status;
}

static enum ptedge_status collect_mark(struct perf_file *file, const struct perf_record *record,
                                       uint64_t when)
{
    const struct perf_sample *sample = &record->sample;

    if (sample->type & PERF_SAMPLE_CPU && file->pt.per_cpu)
        return add_mark(file, sample->cpu, record, when);
    if (sample->type & PERF_SAMPLE_TID)
        return add_mark(file, THREAD_KEY(sample->tid), record, when);
    return PTEDGE_OK;
}

/* The kernel restarts the trace, and so stamps it, before it records the switch in. The next
 * process therefore owns a CPU from the moment that the last one leaves. */
static enum ptedge_status collect_switch(struct perf_file *file, const struct perf_record *record,
                                         uint64_t when)
{
    uint32_t type = record->header.type, pid = TIMELINE_NEXT;
    bool leaves = type == PERF_RECORD_EXIT || record->header.misc & PERF_RECORD_MISC_SWITCH_OUT;

    if (!(record->sample.type & PERF_SAMPLE_CPU))
        return PTEDGE_OK;
    if (type == PERF_RECORD_ITRACE_START || (type == PERF_RECORD_SWITCH_CPU_WIDE && leaves))
        pid = record->body.thread.pid;
    else if (!leaves && record->sample.type & PERF_SAMPLE_TID)
        pid = record->sample.pid;
    return add_owner(file, record->sample.cpu, when, pid == IDLE_PID ? TIMELINE_NEXT : pid);
}

static enum ptedge_status collect_thread(struct perf_file *file, const struct perf_record *record,
                                         uint64_t when)
{
    const union perf_body *body = &record->body;

    switch (record->header.type) {
    case PERF_RECORD_FORK:
        return add_owner(file, THREAD_KEY(body->task.tid), when, body->task.pid);
    case PERF_RECORD_COMM:
    case PERF_RECORD_ITRACE_START:
        return add_owner(file, THREAD_KEY(body->thread.tid), when, body->thread.pid);
    default:
        return PTEDGE_OK;
    }
}

static enum ptedge_status collect_sideband(struct perf_file *file, const struct perf_record *record,
                                           uint64_t when)
{
    const union perf_body *body = &record->body;
    struct perf_change change = {.when = when, .pid = body->task.pid};
    enum ptedge_status status = collect_thread(file, record, when);
    uint64_t lost;

    if (status != PTEDGE_OK)
        return status;
    switch (record->header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return collect_mapping(file, record, when);
    case PERF_RECORD_FORK:
        /* perf makes up flagged forks for processes that were running already. */
        change.kind = CHANGE_FORK;
        change.parent = body->task.parent_pid;
        if (change.pid == change.parent || record->header.misc & PERF_RECORD_MISC_FORK_EXEC)
            return PTEDGE_OK;
        return add_change(file, change);
    case PERF_RECORD_COMM:
        change.kind = CHANGE_EXEC;
        return record->header.misc & PERF_RECORD_MISC_COMM_EXEC ? add_change(file, change)
                                                                : PTEDGE_OK;
    case PERF_RECORD_EXIT:
        change.kind = CHANGE_EXIT;
        status = body->task.pid == body->task.tid ? add_change(file, change) : PTEDGE_OK;
        return status == PTEDGE_OK ? collect_switch(file, record, when) : status;
    case PERF_RECORD_ITRACE_START:
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return collect_switch(file, record, when);
    case PERF_RECORD_AUX:
        return collect_mark(file, record, when);
    case PERF_RECORD_LOST:
        memcpy(&lost, body->bytes + WORD, WORD);
        file->lost_records += lost;
        return PTEDGE_OK;
    default:
        return PTEDGE_OK;
    }
}

/* Events may differ in their sample types only if each record holds its event's id. */
static const struct perf_event_attr *event_of(const struct perf_file *file, uint64_t identifier)
{
    const struct perf_event_attr *first = file->events.items, *event = NULL;

    if (first->sample_type & PERF_SAMPLE_IDENTIFIER)
        event = event_with_id(file, identifier);
    return event ? event : first;
}

static uint64_t sample_type_of(const struct perf_file *file, const uint8_t *bytes)
{
    const struct perf_event_attr *event = event_of(file, perf_record_identifier(bytes));

    return event->sample_id_all ? event->sample_type : 0;
}

static bool keep_bytes(struct perf_file *file, const uint8_t *bytes, size_t size)
{
    if (!ARRAY_RESERVE(file->kept_bytes, size))
        return false;
    memcpy(file->kept_bytes.items + file->kept_bytes.count, bytes, size);
    file->kept_bytes.count += (uint32_t)size;
    return true;
}

static enum ptedge_status collect_code(struct perf_file *file, const uint8_t *bytes, size_t size,
                                       uint64_t when)
{
    struct perf_code_record record;

    copy_prefix(&record, sizeof record, bytes, size);
    if ((record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
        return PTEDGE_OK;
    size_t code_at = PERF_CODE_PLACE + record.place_size;
    if (code_at <= sizeof record || !record.size || code_at + record.size > size ||
        bytes[code_at - 1] || record.size > UINT64_MAX - record.address)
        return PTEDGE_ERROR_FORMAT;
    struct perf_code code = {.identity = record.identity,
                             .name = file->kept_bytes.count,
                             .bytes = file->kept_bytes.count + (uint32_t)(code_at - sizeof record)};
    if (!keep_bytes(file, bytes + sizeof record, code_at - sizeof record + record.size) ||
        !ARRAY_PUSH(file->codes, code))
        return PTEDGE_ERROR_MEMORY;
    return add_change(file,
                      (struct perf_change){.when = when,
                                           .pid = record.pid,
                                           .kind = CHANGE_CODE,
                                           .mapping = {record.address, record.size, record.offset,
                                                       file->codes.count - 1}});
}

/* With --aux-sample, another event's samples each hold the trace that led up to them. */
static enum ptedge_status collect_sample(struct perf_file *file, const uint8_t *bytes, size_t size,
                                         uint64_t offset, bool is_unpacked)
{
    struct perf_sample sample;
    struct perf_section trace;
    uint64_t identifier;

    copy_prefix(&identifier, WORD, bytes + HEADER_SIZE, size - HEADER_SIZE);
    const struct perf_event_attr *event = event_of(file, identifier);
    if (!(event->sample_type & PERF_SAMPLE_AUX))
        return PTEDGE_OK;
    if (!perf_sample_parse(bytes, size, event, &sample, &trace))
        return PTEDGE_ERROR_FORMAT;
    enum ptedge_status status = MAKE_ROOM(file, file->chunks);
    if (status != PTEDGE_OK || !trace.size)
        return status;
    offset += trace.offset;
    if (is_unpacked) {
        offset = PERF_KEPT + file->kept_bytes.count;
        if (!keep_bytes(file, bytes + trace.offset, trace.size))
            return PTEDGE_ERROR_MEMORY;
    }
    uint32_t cpu = file->pt.per_cpu && sample.type & PERF_SAMPLE_CPU ? sample.cpu : PERF_NONE;
    uint64_t when = sample.type & PERF_SAMPLE_TIME ? sample.time : file->now;
    file->has_samples = true;
    file->chunks.items[file->chunks.count++] = (struct perf_chunk){
        .record = {.size = trace.size,
                   .reference = file->clock.multiplier ? perf_clock_tsc(&file->clock, when) : 0,
                   .index = cpu == PERF_NONE ? sample.tid : cpu,
                   .tid = sample.tid,
                   .cpu = cpu},
        .file_offset = offset,
        .when = when,
        .pid = sample.type & PERF_SAMPLE_TID ? sample.pid : PERF_NONE};
    return PTEDGE_OK;
}

static enum ptedge_status collect_kernel_record(struct perf_file *file, const uint8_t *bytes,
                                                uint64_t offset, bool is_unpacked)
{
    struct perf_record record;

    if (!file->events.count ||
        perf_record_parse(bytes, sample_type_of(file, bytes), &record) != PTEDGE_OK)
        return PTEDGE_ERROR_FORMAT;
    uint64_t when = record.sample.type & PERF_SAMPLE_TIME ? record.sample.time : file->now + 1;
    if (when > file->now)
        file->now = when;
    if (file->options.visit)
        file->options.visit(file->options.context, offset,
                            file->clock.multiplier ? perf_clock_tsc(&file->clock, when) : 0,
                            &record);
    if (record.header.type == PERF_RECORD_SAMPLE)
        return collect_sample(file, bytes, record.header.size, offset, is_unpacked);
    if (record.header.type == PERF_RECORD_TEXT_POKE)
        return collect_code(file, bytes, record.header.size, when);
    return collect_sideband(file, &record, when);
}

enum ptedge_status perf_collect_record(struct perf_file *file, const uint8_t *bytes,
                                       uint64_t offset, bool is_unpacked)
{
    struct perf_event_header header;
    uint64_t feature;

    memcpy(&header, bytes, HEADER_SIZE);
    const uint8_t *body = bytes + HEADER_SIZE;
    size_t size = header.size - HEADER_SIZE;
    switch (header.type) {
    case PERF_TOOL_ATTR:
        return collect_attr_record(file, body, size);
    case PERF_TOOL_BUILD_ID:
        return collect_build_ids(file, bytes, header.size);
    case PERF_TOOL_AUXTRACE_INFO:
        return collect_pt_info(file, bytes, header.size);
    case PERF_TOOL_FEATURE:
        if (size < WORD)
            return PTEDGE_ERROR_FORMAT;
        memcpy(&feature, body, WORD);
        return perf_collect_feature(file, feature, body + WORD, size - WORD);
    default:
        return header.type < PERF_TOOL_ATTR
                   ? collect_kernel_record(file, bytes, offset, is_unpacked)
                   : PTEDGE_OK;
    }
}
