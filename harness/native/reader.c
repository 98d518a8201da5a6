/* Reads the runtime's streams, and answers its requests. The target can write to that memory too,
 * so each value is read once and checked. */
#include "harness/native/native.h"
#include "harness/runtime/shared.h"
#include "libdecode/packet/opcodes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct runtime_reader {
    struct source source;
    struct source_host *host;
    struct runtime_memory *memory;
    int descriptor;
    bool has_started, follows_exec;
    uint32_t streams_used;
    uint8_t *packets[STREAM_COUNT]; /* each is mapped when it is first used */
    uint32_t bytes_read[STREAM_COUNT];
};

static uint32_t count_streams(struct runtime_reader *self)
{
    uint32_t used = self->memory->streams_used;
    if (used > self->streams_used)
        self->streams_used = used < STREAM_COUNT ? used : STREAM_COUNT;
    return self->streams_used;
}

static struct target_stream describe_stream(const struct runtime_reader *self, uint32_t number)
{
    const struct stream *stream = &self->memory->streams[number];
    return (struct target_stream){.number = number, .pid = stream->pid, .tid = stream->tid};
}

static void lose(struct runtime_reader *self, uint32_t number)
{
    struct target_stream stream = describe_stream(self, number);
    source_gap(self->host, &stream);
    self->source.needs_new_root = true;
}

static uint8_t *packets_of(struct runtime_reader *self, uint32_t number)
{
    if (!self->packets[number]) {
        void *packets = mmap(NULL, STREAM_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                             self->descriptor, (off_t)STREAM_OFFSET(number));
        self->packets[number] = packets == MAP_FAILED ? NULL : packets;
    }
    return self->packets[number];
}

/* Of a thread that has not said where its packets end. A live one may yet take back a last TNT
 * packet, or have to report the code that it leads to. */
static uint32_t find_end(const uint8_t *packets, uint32_t end, bool is_alive)
{
    uint32_t last_size = 0;
    for (uint8_t first; end < STREAM_SIZE && (first = packets[end]) != OPCODE_PAD;) {
        bool is_tnt = first % 2 == 0 && first != OPCODE_ESCAPE;
        last_size = is_tnt;
        end += is_tnt || first == OPCODE_TIP_PGD                ? 1
               : first == OPCODE_ESCAPE || first == OPCODE_MODE ? 2
                                                                : IP_PACKET_SIZE;
    }
    return is_alive ? end - last_size : end;
}

/* A thread that runs no traced code has no trace. */
static bool is_only_start(const uint8_t *packets, uint32_t size)
{
    return size == sizeof STREAM_START - 1 && memcmp(packets, STREAM_START, size) == 0;
}

static void read_up_to(struct runtime_reader *self, uint32_t number, uint32_t end)
{
    const uint8_t *packets = packets_of(self, number);
    uint32_t from = self->bytes_read[number];
    if (!packets || end < from || end > STREAM_SIZE) {
        lose(self, number); /* the target has written here */
    } else if (end > from && !is_only_start(packets, end)) {
        struct target_stream stream = describe_stream(self, number);
        source_trace(self->host, &stream, packets + from, end - from);
        self->bytes_read[number] = end;
    }
}

/* `state` is one in which the stream has packets. */
static void read_stream(struct runtime_reader *self, uint32_t number, uint32_t state, bool is_alive)
{
    const uint8_t *packets = packets_of(self, number);
    read_up_to(self, number,
               packets && state == STREAM_WRITING
                   ? find_end(packets, self->bytes_read[number], is_alive)
                   : self->memory->streams[number].size);
}

static void rewind_stream(struct runtime_reader *self, uint32_t number)
{
    self->bytes_read[number] = 0;
    if (self->packets[number])
        self->packets[number][0] = OPCODE_PAD;
}

static void free_stream(struct runtime_reader *self, uint32_t number)
{
    rewind_stream(self, number);
    self->memory->streams[number].state = STREAM_FREE;
}

static bool has_packets(uint32_t state)
{
    return state == STREAM_WRITING || state == STREAM_ASKING || state == STREAM_CLOSED;
}

/* All that a process has written so far, or with 0 all processes. */
static void read_process(struct runtime_reader *self, pid_t pid)
{
    for (uint32_t i = 0, count = count_streams(self); i < count; i++) {
        uint32_t state = self->memory->streams[i].state;
        if (has_packets(state) && (!pid || self->memory->streams[i].pid == pid))
            read_stream(self, i, state, true);
        if (state == STREAM_CLOSED && !pid)
            free_stream(self, i);
    }
}

static void let_go_on(struct stream *stream)
{
    stream->state = STREAM_WRITING;
    syscall(SYS_futex, &stream->state, FUTEX_WAKE, 1);
}

static void answer_mapping(struct runtime_reader *self, pid_t pid, const struct request *request,
                           struct request *answer)
{
    struct target_mapping mapping = {.pid = pid,
                                     .address = request->address,
                                     .size = request->size,
                                     .offset = request->offset,
                                     .path = request->text};
    read_process(self, pid);
    answer->entry = 0;
    memset(answer->exits, 0, sizeof answer->exits);
    if (request->text[0] != '/' || access(request->text, R_OK) != 0) {
        answer->answer = MAPPING_UNREADABLE;
        return;
    }
    answer->answer = source_mapping(self->host, &mapping) ? MAPPING_TRACED : MAPPING_UNTRACED;
    answer->entry = source_entry_in(self->host, &mapping);
    source_exits_in(self->host, &mapping, answer->exits);
}

/* The branch that leads to new code is among the packets that need the old. Its target has to be
 * there for it, and in the new code's module. */
static void place_first_byte(struct runtime_reader *self, uint32_t number, uint32_t arrival,
                             const struct source_code *code)
{
    uint32_t size = self->memory->streams[number].size;
    if (source_has_place(self->host, code))
        return;
    if (size > arrival && size - arrival > self->bytes_read[number])
        read_up_to(self, number, size - arrival);
    source_code(self->host, code);
}

static void answer_code(struct runtime_reader *self, uint32_t number, pid_t pid,
                        const struct request *request)
{
    struct source_code code = {.pid = pid,
                               .address = request->address,
                               .offset = request->offset,
                               .region = request->generated,
                               .bytes = request->bytes,
                               .size = 1};
    if (request->size == 0 || request->size > sizeof request->bytes)
        return;
    if (request->replaces) {
        place_first_byte(self, number, request->arrival, &code);
        read_process(self, pid);
    }
    code.size = request->size;
    source_code(self->host, &code);
}

static void answer_fork(struct runtime_reader *self, pid_t pid, const struct request *request)
{
    if (request->child_stream >= STREAM_COUNT)
        return;
    read_process(self, pid); /* so that a sink knows where the child begins */
    source_fork(self->host, pid, request->child);
    struct stream *stream = &self->memory->streams[request->child_stream];
    stream->pid = stream->tid = request->child;
    let_go_on(stream);
}

static void tell_of_detaching(struct runtime_reader *self, const struct request *request)
{
    char text[256];
    snprintf(text, sizeof text,
             "the target %.64s, which the native source cannot follow; from there on that process "
             "runs untraced. Try --source emulated",
             request->text);
    source_notice(self->host, text);
}

static void answer(struct runtime_reader *self, uint32_t number)
{
    struct request *shared = &self->memory->requests[number], request;
    pid_t pid = self->memory->streams[number].pid;
    memcpy(&request, shared, sizeof request);
    request.text[sizeof request.text - 1] = '\0';

    switch (request.kind) {
    case REQUEST_ROOM:
        read_stream(self, number, STREAM_ASKING, true);
        rewind_stream(self, number);
        break;
    case REQUEST_MAPPING:
        answer_mapping(self, pid, &request, shared);
        break;
    case REQUEST_CODE:
        answer_code(self, number, pid, &request);
        break;
    case REQUEST_FORK:
        answer_fork(self, pid, &request);
        break;
    case REQUEST_EXEC:
        read_process(self, pid);
        source_execve(self->host, pid);
        break;
    case REQUEST_SECCOMP:
        source_notice(self->host, "the target confines itself with seccomp, which would stop the "
                                  "tracing; it is told that this worked, and stays unconfined");
        break;
    default:
        tell_of_detaching(self, &request);
    }
    let_go_on(&self->memory->streams[number]);
}

static void drain(struct source *source, bool all)
{
    (void)all;
    struct runtime_reader *self = (struct runtime_reader *)source;
    for (uint32_t i = 0, count = count_streams(self); i < count; i++) {
        uint32_t state = self->memory->streams[i].state;
        if (state == STREAM_ASKING) {
            answer(self, i);
        } else if (state == STREAM_CLOSED) {
            read_stream(self, i, state, false);
            free_stream(self, i);
        }
    }
}

static bool start(struct source *source, enum source_start how, pid_t pid, struct error *error)
{
    (void)pid, (void)error;
    if (how != SOURCE_RESUME)
        source->needs_new_root = false;
    return true;
}

static void stop(struct source *source)
{
    struct runtime_reader *self = (struct runtime_reader *)source;
    struct runtime_memory *memory = self->memory;
    drain(source, true);
    read_process(self, 0);
    self->has_started |= memory->started;
    if (memory->unfollowed && atomic_exchange(&memory->unfollowed, 0))
        source_notice(self->host, self->follows_exec
                                      ? "the target started a program that --follow-exec cannot "
                                        "trace, such as a 32-bit one"
                                      : SOURCE_NOTICE_EXECVE);
    if (memory->no_stream && atomic_exchange(&memory->no_stream, 0)) {
        source_notice(self->host, "the target had over 1024 threads at once; from there on it "
                                  "was not traced");
        lose(self, 0);
    }
}

/* The fork server has no stream, and a worker that lives on has closed its own. */
static void reaped(struct source *source, pid_t survivor)
{
    struct runtime_reader *self = (struct runtime_reader *)source;
    (void)survivor;
    for (uint32_t i = 0, count = count_streams(self); i < count; i++) {
        uint32_t state = self->memory->streams[i].state;
        if (has_packets(state))
            read_stream(self, i, state, false);
        free_stream(self, i);
    }
    self->memory->streams_used = self->streams_used = 0;
    source_end(self->host);
}

static bool has_started(const struct source *source)
{
    const struct runtime_reader *self = (const struct runtime_reader *)source;
    return self->has_started || self->memory->started;
}

static void close_reader(struct source *source)
{
    struct runtime_reader *self = (struct runtime_reader *)source;
    for (size_t i = 0; i < STREAM_COUNT; i++)
        if (self->packets[i])
            munmap(self->packets[i], STREAM_SIZE);
    munmap(self->memory, sizeof *self->memory);
    free(self);
}

struct probe_memory *runtime_reader_probes(struct source *source)
{
    return &((struct runtime_reader *)source)->memory->probing;
}

struct source *runtime_reader_open(const struct source_setup *setup, struct error *error)
{
    static const struct source_ops ops = {.start = start,
                                          .drain = drain,
                                          .stop = stop,
                                          .reaped = reaped,
                                          .has_started = has_started,
                                          .close = close_reader};
    int descriptor = setup->trace_memory;
    struct runtime_reader *self = calloc(1, sizeof *self);
    void *memory = MAP_FAILED;
    if (self && ftruncate(descriptor, STREAM_OFFSET(STREAM_COUNT)) == 0 &&
        fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        memory =
            mmap(NULL, sizeof *self->memory, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED) {
        error_set(error,
                  "cannot share memory for the trace: %s; raise any limit on memory or on "
                  "the size of files",
                  strerror(errno));
        free(self);
        return NULL;
    }
    self->source = (struct source){
        .ops = &ops, .fd = -1, .config = {.no_return_compression = 1, .no_deferred_tips = 1}};
    self->host = setup->host;
    self->memory = memory;
    self->descriptor = descriptor;
    self->follows_exec = setup->options->follow_exec;
    return &self->source;
}
