/* Reads the slots that the plugin writes. The target can write
 * there too, so each value is read once and checked, and packets are copied before anyone parses
 * them. */
#include "harness/emulated/trace_reader.h"
#include "harness/emulated/trace_memory.h"
#include "harness/keeper_link.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct trace_reader {
    struct source source;
    struct source_host *host;
    struct trace_memory *memory;
    bool started;
    uint32_t slots_used;
    uint32_t log_start, log_read; /* all entries before the first are read, and this many in all */
    uint32_t bytes_read[TRACE_SLOTS];
    uint8_t copy[TRACE_SLOT_SIZE];
};

static uint32_t count_slots(struct trace_reader *self)
{
    uint32_t used = self->memory->slots_used;
    if (used > self->slots_used)
        self->slots_used = used < TRACE_SLOTS ? used : TRACE_SLOTS;
    return self->slots_used;
}

static void answer(struct slot *slot, enum slot_state state)
{
    slot->state = state;
    syscall(SYS_futex, &slot->state, FUTEX_WAKE, 1);
}

static bool is_tnt(uint8_t byte)
{
    return byte > 2 && byte % 2 == 0;
}

/* With `dead`, also the TNT packet that the thread had not finished. */
static void read_packets(struct trace_reader *self, uint32_t index, bool dead)
{
    const struct slot *slot = &self->memory->slots[index];
    const uint8_t *bytes = self->memory->bytes[index];
    struct target_stream stream = {.number = index, .pid = slot->pid, .tid = slot->tid};
    uint32_t from = self->bytes_read[index], head = slot->head;
    if (head < from || head >= TRACE_SLOT_SIZE) {
        source_gap(self->host, &stream);
        self->source.needs_new_root = true; /* the target has written here */
        return;
    }
    size_t size = head - from;
    memcpy(self->copy, bytes + from, size + dead);
    size += dead && is_tnt(self->copy[size]);
    self->bytes_read[index] = head;
    if (size)
        source_trace(self->host, &stream, self->copy, size);
}

static void empty_slot(struct trace_reader *self, uint32_t index)
{
    self->bytes_read[index] = 0;
    self->memory->bytes[index][0] = 0;
    self->memory->slots[index].head = 0;
}

static bool has_packets(uint32_t state)
{
    return state == SLOT_WRITING || state == SLOT_FULL || state == SLOT_CLOSED;
}

static void end_process(struct trace_reader *self, pid_t pid)
{
    for (uint32_t i = 0, count = count_slots(self); i < count; i++)
        if (has_packets(self->memory->slots[i].state) && self->memory->slots[i].pid == pid)
            read_packets(self, i, false);
    source_exit(self->host, pid);
}

/* Call it between seeing a slot's state and reading the slot. An entry can be counted and not yet
 * written, so it is looked at again. */
static void read_process_log(struct trace_reader *self)
{
    uint32_t count = self->memory->process_log_count;
    if (count - self->log_start > PROCESS_LOG_SIZE) {
        source_gap(self->host, &(struct target_stream){0});
        self->source.needs_new_root = true;
        self->log_start = self->log_read = count;
    }
    for (uint32_t i = self->log_start; i != count; i++) {
        uint64_t entry = atomic_exchange(&self->memory->process_log[i % PROCESS_LOG_SIZE], 0);
        self->log_read += entry != 0;
        if (entry >> 32)
            source_fork(self->host, (pid_t)(entry >> 32), (pid_t)entry);
        else if (entry)
            end_process(self, (pid_t)entry);
    }
    if (self->log_read == count)
        self->log_start = count;
}

static void read_slots(struct trace_reader *self)
{
    for (uint32_t i = 0, count = count_slots(self); i < count; i++) {
        struct slot *slot = &self->memory->slots[i];
        uint32_t state = slot->state;
        if (!has_packets(state))
            continue;
        read_process_log(self);
        read_packets(self, i, false);
        if (state != SLOT_WRITING)
            empty_slot(self, i);
        if (state == SLOT_FULL)
            answer(slot, SLOT_WRITING);
        else if (state == SLOT_CLOSED)
            slot->state = SLOT_FREE;
    }
}

static void answer_question(struct trace_reader *self, uint32_t index)
{
    struct slot *slot = &self->memory->slots[index];
    struct mapping_question question;
    memcpy(&question, self->memory->bytes[index], sizeof question);
    question.path[sizeof question.path - 1] = '\0';
    struct target_mapping mapping = {.pid = slot->pid,
                                     .address = question.address,
                                     .size = question.size,
                                     .offset = question.offset,
                                     .path = question.path};
    answer(slot, source_mapping(self->host, &mapping) ? SLOT_TRACED : SLOT_UNTRACED);
}

static void drain(struct source *source, bool all)
{
    (void)all;
    struct trace_reader *self = (struct trace_reader *)source;
    for (uint32_t i = 0, count = count_slots(self); i < count; i++) {
        if (self->memory->slots[i].state == SLOT_ASKING) {
            read_slots(self); /* what ran in the old code */
            read_process_log(self);
            answer_question(self, i);
        }
    }
    read_slots(self);
}

static bool start(struct source *source, enum source_start how, pid_t group, struct error *error)
{
    (void)group, (void)error;
    struct trace_reader *self = (struct trace_reader *)source;
    if (how != SOURCE_RESUME) {
        self->source.needs_new_root = false;
        self->memory->new_block_count = 0;
    }
    return true;
}

static void stop(struct source *source)
{
    struct trace_reader *self = (struct trace_reader *)source;
    drain(source, true);
    self->started |= self->memory->started;
    if (self->memory->execs && atomic_exchange(&self->memory->execs, 0))
        source_notice(self->host, SOURCE_NOTICE_EXECVE);
    if (self->memory->writable_code && atomic_exchange(&self->memory->writable_code, 0))
        source_notice(self->host, "the target made its code writable; the trace is decoded with "
                                  "the file's code, so edges in rewritten parts may be wrong");
    if (self->memory->no_slot && atomic_exchange(&self->memory->no_slot, 0)) {
        source_notice(self->host, "the target had over 1024 threads at once; the rest of them "
                                  "were not traced");
        source_gap(self->host, &(struct target_stream){0});
        self->source.needs_new_root = true;
    }
}

static void reaped(struct source *source, pid_t survivor)
{
    struct trace_reader *self = (struct trace_reader *)source;
    uint32_t kept = 0;
    read_process_log(self);
    self->log_start = self->log_read = self->memory->process_log_count;
    for (uint32_t i = 0, count = survivor ? count_slots(self) : TRACE_SLOTS; i < count; i++) {
        struct slot *slot = &self->memory->slots[i];
        uint32_t state = slot->state;
        if (state != SLOT_FREE && survivor && slot->pid == survivor) {
            kept = i + 1;
            continue;
        }
        if (has_packets(state))
            read_packets(self, i, true);
        if (state != SLOT_FREE || self->bytes_read[i])
            empty_slot(self, i);
        slot->state = SLOT_FREE;
    }
    self->memory->slots_used = self->slots_used = kept;
    source_end(self->host);
}

static void close_source(struct source *source)
{
    struct trace_reader *self = (struct trace_reader *)source;
    munmap(self->memory, sizeof *self->memory);
    free(self);
}

static bool has_started(const struct source *source)
{
    const struct trace_reader *self = (const struct trace_reader *)source;
    return self->started || self->memory->started;
}

struct source *trace_reader_open(const struct source_setup *setup, struct error *error)
{
    static const struct source_ops ops = {.start = start,
                                          .drain = drain,
                                          .stop = stop,
                                          .reaped = reaped,
                                          .has_started = has_started,
                                          .close = close_source};
    struct trace_reader *self = calloc(1, sizeof *self);
    if (!self) {
        error_no_memory(error);
        return NULL;
    }
    self->memory = channel_map(setup->trace_memory, sizeof *self->memory, "the trace", error);
    if (!self->memory) {
        free(self);
        return NULL;
    }
    self->source = (struct source){.ops = &ops, .fd = -1, .config.no_return_compression = 1};
    self->host = setup->host;
    return &self->source;
}
