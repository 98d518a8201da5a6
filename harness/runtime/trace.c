#include "harness/runtime/trace.h"

#include "harness/runtime/channel.h"

#define TRIES_FOR_STREAM 100

static int memory_descriptor;

void trace_connect(void)
{
    memory_descriptor = channel_open(CHANNEL_TRACE, O_RDWR);
    long shared =
        SYSCALL(mmap, 0, sizeof *runtime.shared, READ_WRITE, MAP_SHARED, memory_descriptor, 0);
    if (failed(shared))
        fatal("ptedge's runtime cannot map the trace memory; raise any memory limit", NULL);
    runtime.shared = (struct runtime_memory *)shared;
}

static struct stream *take_free_stream(void)
{
    for (uint32_t i = 0; i < STREAM_COUNT; i++) {
        struct stream *stream = &runtime.shared->streams[i];
        uint32_t state = stream->state, used = runtime.shared->streams_used;
        if (state != STREAM_FREE ||
            !atomic_compare_exchange_strong(&stream->state, &state, STREAM_TAKEN))
            continue;
        while (used <= i &&
               !atomic_compare_exchange_weak(&runtime.shared->streams_used, &used, i + 1))
            continue;
        return stream;
    }
    return NULL;
}

struct stream *trace_take_stream(void)
{
    struct stream *stream;
    /* ptedge frees the closed ones when it next looks. */
    for (int tries = 0; !(stream = take_free_stream()) && tries < TRIES_FOR_STREAM; tries++) {
        channel_send(EVENT_TRACE_READY, 0);
        SYSCALL(nanosleep, &(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return stream;
}

static void put(struct thread *thread, uint64_t packet, size_t size)
{
    if (thread->cursor + sizeof packet > thread->packets + STREAM_SIZE)
        trace_make_room(thread);
    __builtin_memcpy(thread->cursor, &packet, sizeof packet);
    thread->cursor += size;
}

static bool map_stream(struct thread *thread, struct stream *stream)
{
    if (thread->mapped_stream != stream &&
        failed(SYSCALL(mmap, thread->packets, STREAM_SIZE, READ_WRITE, MAP_SHARED | MAP_FIXED,
                       memory_descriptor,
                       STREAM_OFFSET((size_t)(stream - runtime.shared->streams)))))
        return false;
    thread->mapped_stream = stream;
    return true;
}

void trace_open(struct thread *thread, struct stream *taken)
{
    static const char start[] = STREAM_START;

    thread->stream = NULL;
    thread->tracing = false;
    if (runtime.in_place)
        return;
    struct stream *stream = taken ? taken : trace_take_stream();
    if (!stream || !map_stream(thread, stream)) {
        runtime.shared->no_stream = 1;
        detach(thread, NULL);
    }
    size_t size = runtime.flags & RUNTIME_IN_PLACE ? 0 : sizeof start - 1;
    __builtin_memcpy(thread->packets, start, sizeof start);
    thread->packets[size] = 0;
    thread->cursor = thread->packets + size;
    thread->stream = stream;
    stream->pid = runtime.owner;
    stream->tid = thread->tid;
    stream->state = STREAM_WRITING;
}

static void publish(struct thread *thread)
{
    atomic_store_explicit(&thread->stream->size, (uint32_t)(thread->cursor - thread->packets),
                          memory_order_release);
}

void trace_close(struct thread *thread)
{
    if (!thread->stream)
        return;
    trace_interrupt(thread);
    publish(thread);
    thread->stream->state = STREAM_CLOSED;
    thread->stream = NULL;
}

struct request *trace_request(const struct thread *thread)
{
    return &runtime.shared->requests[thread->stream - runtime.shared->streams];
}

void trace_ask(struct thread *thread, enum request_kind kind)
{
    publish(thread);
    trace_request(thread)->kind = kind;
    thread->stream->state = STREAM_ASKING;
    channel_send(EVENT_TRACE_READY, 0);
    while (thread->stream->state == STREAM_ASKING)
        futex_wait(&thread->stream->state, STREAM_ASKING, NULL);
}

void trace_tell(struct thread *thread, enum request_kind kind, const char *text)
{
    if (!thread->stream)
        return;
    put_text(trace_request(thread)->text, text);
    trace_ask(thread, kind);
}

void trace_make_room(struct thread *thread)
{
    trace_ask(thread, REQUEST_ROOM);
    thread->cursor = thread->packets;
}

void trace_tnt(struct thread *thread, uint8_t packet)
{
    put(thread, packet, 1);
}

void trace_ip(struct thread *thread, uint8_t opcode, uint64_t ip)
{
    put(thread, ip_packet(opcode, ip), IP_PACKET_SIZE);
}

void trace_retract_bit(struct thread *thread)
{
    uint8_t *packet = thread->cursor - 1;
    *packet = (uint8_t)(*packet >> 2 << 1);
    if (*packet == tnt_packet(0, false))
        *--thread->cursor = 0;
}

void trace_enter_kernel(struct thread *thread)
{
    if (thread->tracing)
        put(thread, OPCODE_TIP_PGD, 1);
    thread->tracing = false;
}

void trace_interrupt(struct thread *thread)
{
    if (thread->tracing)
        trace_ip(thread, OPCODE_FUP, thread->guest.ip);
    trace_enter_kernel(thread);
}
