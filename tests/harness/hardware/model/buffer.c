#include "tests/harness/hardware/model/model.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#define DEFAULT_PADDING 100

static struct buffer {
    int wakeups;
    struct perf_event_mmap_page *control;
    uint8_t *trace;
    size_t records_size, trace_size, watermark, padding;
    uint64_t record_head, published, written, stop_at;
    bool withheld, pads, reader_sleeps, overflowed;
} buffer;

void buffer_open(int wakeups, size_t watermark)
{
    buffer = (struct buffer){.wakeups = wakeups,
                             .watermark = watermark,
                             .padding = (size_t)model_setting("MODEL_PADDING", DEFAULT_PADDING)};
}

void buffer_close(void)
{
    if (buffer.control)
        munmap(buffer.control, MODEL_PAGE + buffer.records_size);
    if (buffer.trace)
        munmap(buffer.trace, buffer.trace_size);
    locking_refund_all();
    buffer = (struct buffer){0};
}

static bool is_ring_size(size_t size)
{
    return size >= MODEL_PAGE && !(size & (size - 1));
}

static int check_mapping(size_t size, int access, uint64_t offset)
{
    if (access != (PROT_READ | PROT_WRITE)) /* the kernel would overwrite unread data */
        return EINVAL;
    bool fits = offset ? buffer.control && offset == buffer.control->aux_offset &&
                             size == buffer.control->aux_size &&
                             offset >= MODEL_PAGE + buffer.records_size && is_ring_size(size)
                       : !buffer.control && is_ring_size(size - MODEL_PAGE);
    return !fits ? EINVAL : locking_charge(size) ? 0 : EPERM;
}

/* The caller gets a second view, so that ours outlives its munmap. */
void *buffer_map(size_t size, int access, uint64_t offset)
{
    if ((errno = check_mapping(size, access, offset)))
        return MAP_FAILED;
    void *memory = mmap(NULL, size, access, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(EXIT_FAILURE, "the model's ring");
    if (offset) {
        buffer.trace = memory;
        buffer.trace_size = size;
    } else {
        buffer.control = memory;
        buffer.records_size = size - MODEL_PAGE;
    }
    return mremap(memory, 0, size, MREMAP_MAYMOVE);
}

static void move_heads(bool wakes)
{
    if (buffer.withheld)
        return;
    __atomic_store_n(&buffer.control->data_head, buffer.record_head, __ATOMIC_SEQ_CST);
    __atomic_store_n(&buffer.control->aux_head, buffer.published, __ATOMIC_SEQ_CST);
    if (wakes)
        eventfd_write(buffer.wakeups, 1);
}

void buffer_withhold(bool withhold)
{
    buffer.withheld = withhold;
    move_heads(true);
}

void buffer_let_reader_sleep(bool sleeps)
{
    buffer.reader_sleeps = sleeps;
}

static bool append_record(const void *record)
{
    size_t size = ((const struct perf_event_header *)record)->size;
    uint64_t tail = __atomic_load_n(&buffer.control->data_tail, __ATOMIC_SEQ_CST);
    if (buffer.record_head + size - tail >= buffer.records_size)
        return false;
    uint8_t *records = (uint8_t *)buffer.control + MODEL_PAGE;
    size_t start = buffer.record_head % buffer.records_size;
    size_t before_wrap = size < buffer.records_size - start ? size : buffer.records_size - start;
    memcpy(records + start, record, before_wrap);
    memcpy(records, (const uint8_t *)record + before_wrap, size - before_wrap);
    buffer.record_head += size;
    return true;
}

void buffer_put_record(const void *record)
{
    append_record(record);
    move_heads(!buffer.reader_sleeps ||
               ((const struct perf_event_header *)record)->type != PERF_RECORD_AUX);
}

void buffer_flood_records(void)
{
    struct perf_event_header filler[5] = {{.type = PERF_RECORD_SWITCH, .size = sizeof filler}};
    while (append_record(filler))
        continue;
    buffer_withhold(false);
}

static uint64_t trace_tail(void)
{
    return __atomic_load_n(&buffer.control->aux_tail, __ATOMIC_SEQ_CST);
}

/* PT can stop only at the end of a region, and the watermark is their size. */
void buffer_start(void)
{
    buffer.stop_at = (trace_tail() + buffer.trace_size) / buffer.watermark * buffer.watermark;
}

bool buffer_overflowed(void)
{
    return buffer.overflowed;
}

uint64_t buffer_written(void)
{
    return buffer.written;
}

void buffer_write(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size && !(buffer.overflowed |= buffer.written >= buffer.stop_at); i++) {
        if (i && buffer.written % buffer.trace_size == 0)
            model_log("wrapped inside a packet");
        buffer.trace[buffer.written++ % buffer.trace_size] = ((const uint8_t *)bytes)[i];
    }
}

static void write_pads(size_t count)
{
    while (count--)
        buffer_write("", 1);
}

void buffer_set_padding(bool pads)
{
    buffer.pads = pads;
}

void buffer_pad(void)
{
    size_t to_wrap = buffer.trace_size - buffer.written % buffer.trace_size;
    if (buffer.pads && !buffer.withheld)
        write_pads(to_wrap <= 2 * buffer.padding ? to_wrap - 1 : buffer.padding);
}

void buffer_fill(void)
{
    buffer.stop_at = trace_tail() + buffer.trace_size;
    write_pads(buffer.stop_at - buffer.written);
}

bool buffer_wants_interrupt(void)
{
    return buffer.written / buffer.watermark != buffer.published / buffer.watermark;
}

void buffer_publish(pid_t pid, pid_t tid, uint64_t flags)
{
    struct {
        struct perf_event_header header;
        uint64_t offset, size, flags;
        pid_t pid, tid;
    } record = {{.type = PERF_RECORD_AUX, .size = sizeof record},
                buffer.published,
                buffer.written - buffer.published,
                flags | (buffer.overflowed ? PERF_AUX_FLAG_TRUNCATED : 0),
                pid,
                tid};
    buffer.published = buffer.written;
    buffer.overflowed = false;
    if (record.size || record.flags)
        buffer_put_record(&record);
}
