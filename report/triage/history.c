#include "report/triage/history.h"

#include "libdecode/tools.h"

#include <string.h>

#define MOST_UNREAD ((size_t)64 << 20)
#define LONGEST_SILENT_LOOP 4096 /* in blocks */
#define CACHE_SIZE ((size_t)32 << 20)

/* Several times the distance between the PSBs of a CPU, at which decoding can start. */
#define TAIL_BYTES (UINT32_C(256) << 10)

static void close_branch(struct thread_history *thread, bool has_to, uint64_t to, bool left)
{
    if (!thread->is_open)
        return;
    struct taken_branch *newest = &thread->branches[(thread->branch_count - 1) % LAST_BRANCHES];
    newest->has_to = has_to;
    newest->to = to;
    newest->left = left;
    thread->is_open = false;
}

static void note_branches(struct thread_history *thread, const struct ptedge_item *item)
{
    if (item->type == PTEDGE_ITEM_BLOCK) {
        close_branch(thread, true, item->block.start.address, false);
        thread->stop = 0;
        thread->is_open = item->block.kind >= PTEDGE_CLASS_CONDITIONAL;
        if (thread->is_open)
            thread->branches[thread->branch_count++ % LAST_BRANCHES] =
                (struct taken_branch){.kind = item->block.kind, .from = item->block.last};
    } else if (item->event.type == PTEDGE_EVENT_DISABLED) {
        close_branch(thread, item->event.has_to, item->event.to, true);
        thread->stop = 0;
    } else if (item->event.type == PTEDGE_EVENT_ASYNC_DISABLED) {
        close_branch(thread, item->event.has_at, item->event.at, false);
        thread->stop = item->event.has_at ? item->event.at : 0;
    } else if (item->event.type == PTEDGE_EVENT_OVERFLOW) {
        thread->branch_count = thread->stop = 0;
        thread->is_open = false;
        thread->lacks_start = true;
    }
}

static void forget_facts(struct code_facts *facts, ptedge_image *image)
{
    if (facts->image || image)
        *facts = (struct code_facts){.files = facts->files, .image = image, .mode = facts->mode};
}

static void drop_unread(struct history *history, struct thread_history *thread, size_t size)
{
    thread->unread.count -= (uint32_t)size;
    history->unread_size -= size;
    if (thread->unread.count)
        memmove(thread->unread.items, thread->unread.items + size, thread->unread.count);
}

static void forget_run(struct thread_history *thread)
{
    call_stack_free(&thread->stack);
    thread->branch_count = thread->stop = thread->next = 0;
    thread->is_open = thread->lacks_start = false;
}

static void lose_position(struct thread_history *thread)
{
    forget_run(thread);
    thread->is_synced = false;
    thread->lacks_start = true;
}

/* Reads until the bytes end. False if only a PSB can take it further. */
static bool follow_flow(struct history *history, struct thread_history *thread)
{
    struct ptedge_item item;
    enum ptedge_status status;

    do {
        while ((status = ptedge_flow_next(thread->flow, &item)) == PTEDGE_OK) {
            note_branches(thread, &item);
            history->out_of_memory |= !call_stack_follow(&thread->stack, &history->facts, &item);
        }
        if (status == PTEDGE_END)
            return true;
        uint64_t address = ptedge_flow_state(thread->flow).address;
        close_branch(thread, true, address, false);
        history->out_of_memory |= status == PTEDGE_ERROR_MEMORY ||
                                  !call_stack_arrive(&thread->stack, &history->facts, address);
    } while ((status = ptedge_flow_resync(thread->flow)) == PTEDGE_OK);
    return status == PTEDGE_END;
}

static void read_unread(struct history *history, struct thread_history *thread)
{
    const uint32_t size = thread->unread.count;

    if (!size)
        return;
    if (!thread->flow &&
        !(thread->flow = ptedge_flow_new(thread->image, &history->config,
                                         PTEDGE_END_ON_CALL | PTEDGE_END_ON_JUMP, CACHE_SIZE))) {
        history->out_of_memory = true;
        return;
    }
    if (history->facts.image != thread->image)
        forget_facts(&history->facts, thread->image);
    ptedge_flow_set_image(thread->flow, thread->image);
    (thread->is_synced ? flow_continue : ptedge_flow_set_trace)(thread->flow, thread->unread.items,
                                                                size);
    while (!history->out_of_memory && !(thread->is_synced && follow_flow(history, thread))) {
        thread->is_synced = ptedge_flow_sync(thread->flow, PTEDGE_SYNC_FORWARD, 0) != PTEDGE_END;
        if (!thread->is_synced)
            break;
    }
    struct ptedge_flow_state state = ptedge_flow_state(thread->flow);
    thread->next = thread->is_synced && state.enabled ? state.address : 0;
    /* What is left is the start of a packet, or of a PSB+. */
    size_t read = thread->is_synced ? flow_bytes_read(thread->flow)
                                    : packet_find_psb(thread->unread.items, size);
    drop_unread(history, thread, size - read < TAIL_BYTES ? read : size);
}

static void free_decoder(struct history *history, struct thread_history *thread)
{
    drop_unread(history, thread, thread->unread.count);
    ARRAY_FREE(thread->unread);
    ptedge_flow_free(thread->flow);
    thread->flow = NULL;
}

static void free_thread(struct history *history, struct thread_history *thread)
{
    free_decoder(history, thread);
    call_stack_free(&thread->stack);
    free(thread);
}

static void end_writer(struct history *history, uint32_t number)
{
    struct thread_history *thread = history->writers.items[number];

    history->writers.items[number] = NULL;
    if (!thread)
        return;
    thread->has_ended = true;
    if (history->pace != HISTORY_LATER)
        free_decoder(history, thread);
}

static struct thread_history *add_thread(struct history *history, pid_t pid, pid_t tid)
{
    struct thread_history *thread =
        ARRAY_RESERVE(history->threads, 1) ? calloc(1, sizeof *thread) : NULL;

    if (!thread)
        return NULL;
    thread->pid = pid;
    thread->tid = tid;
    return history->threads.items[history->threads.count++] = thread;
}

static struct thread_history *writer_of(struct history *history, const struct target_stream *stream)
{
    if (!ARRAY_COVER(history->writers, stream->number + 1))
        return NULL;
    struct thread_history *thread = history->writers.items[stream->number];
    if (thread && thread->tid == stream->tid)
        return thread;
    end_writer(history, stream->number);
    thread = NULL;
    /* The child of a fork has its stack before it has any trace. */
    for (uint32_t i = history->threads.count; !thread && stream->tid == stream->pid && i--;)
        if (history->threads.items[i]->tid == stream->tid && !history->threads.items[i]->image)
            thread = history->threads.items[i];
    return history->writers.items[stream->number] =
               thread ? thread : add_thread(history, stream->pid, stream->tid);
}

static bool take_trace(void *context, const struct target_stream *stream, const void *bytes,
                       size_t size)
{
    struct history *history = context;
    struct thread_history *thread = writer_of(history, stream);

    if (!thread || !ARRAY_RESERVE(thread->unread, size + 1))
        return false;
    thread->image = stream->image;
    if (history->pace == HISTORY_NEVER) {
        drop_unread(history, thread, thread->unread.count);
        lose_position(thread);
        return true;
    }
    memcpy(thread->unread.items + thread->unread.count, bytes, size);
    thread->unread.count += (uint32_t)size;
    history->unread_size += size;
    if (history->pace == HISTORY_AT_ONCE) {
        read_unread(history, thread);
    } else if (thread->unread.count > 2 * TAIL_BYTES &&
               (history->unread_size > MOST_UNREAD || thread->lacks_start)) {
        drop_unread(history, thread, thread->unread.count - TAIL_BYTES);
        lose_position(thread);
    }
    return !history->out_of_memory;
}

static void note_gap(void *context, const struct target_stream *stream)
{
    struct history *history = context;
    struct thread_history *thread = writer_of(history, stream);

    if (!thread)
        return;
    drop_unread(history, thread, thread->unread.count);
    lose_position(thread);
}

static void end_streams(void *context)
{
    struct history *history = context;

    for (uint32_t i = 0; i < history->writers.count; i++)
        end_writer(history, i);
}

static void begin_run(void *context)
{
    struct history *history = context;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < history->threads.count; i++) {
        struct thread_history *thread = history->threads.items[i];
        bool writes = false;
        for (uint32_t k = 0; !thread->has_ended && k < history->writers.count; k++)
            writes |= history->writers.items[k] == thread;
        if (!writes) {
            free_thread(history, thread);
            continue;
        }
        read_unread(history, thread);
        forget_run(thread);
        history->threads.items[kept++] = thread;
    }
    history->threads.count = kept;
    forget_facts(&history->facts, NULL);
}

/* Of several threads, it is not known which one forked. */
static void note_fork(void *context, pid_t parent, pid_t child)
{
    struct history *history = context;
    struct thread_history *forker = NULL;
    unsigned count = 0;

    for (uint32_t i = 0; i < history->writers.count; i++) {
        if (history->writers.items[i] && history->writers.items[i]->pid == parent) {
            forker = history->writers.items[i];
            count++;
        }
    }
    if (count != 1)
        return;
    read_unread(history, forker);
    struct thread_history *thread = add_thread(history, child, child);
    history->out_of_memory |= !thread || !call_stack_inherit(&thread->stack, &forker->stack);
}

static void note_exec(void *context, pid_t pid)
{
    struct history *history = context;

    for (uint32_t i = 0; i < history->threads.count; i++) {
        struct thread_history *thread = history->threads.items[i];
        if (thread->pid == pid) {
            drop_unread(history, thread, thread->unread.count);
            forget_run(thread);
            thread->is_synced = false;
        }
    }
}

static void note_mapping(void *context, const struct target_mapping *mapping)
{
    (void)mapping;
    forget_facts(&((struct history *)context)->facts, NULL);
}

static void note_code(void *context, struct target_code *code)
{
    (void)code;
    forget_facts(&((struct history *)context)->facts, NULL);
}

static bool take_config(void *context, ptedge_image *image, const struct ptedge_config *config)
{
    (void)image;
    ((struct history *)context)->config = *config;
    return true;
}

struct target_sink history_sink(struct history *history)
{
    return (struct target_sink){.context = history,
                                .open = take_config,
                                .begin = begin_run,
                                .trace = take_trace,
                                .gap = note_gap,
                                .end = end_streams,
                                .mapping = note_mapping,
                                .code = note_code,
                                .fork = note_fork,
                                .exec = note_exec};
}

/* Reads the block at `*address` and moves on to the next. False if that would take trace. */
static bool read_silent_block(const struct code_facts *facts, uint64_t *address,
                              struct ptedge_block *block)
{
    struct x86_instruction instruction = {0};
    uint8_t bytes[PTEDGE_INSTRUCTION_MAX_SIZE];

    *block =
        (struct ptedge_block){.start.address = *address, .last = *address, .mode = facts->mode};
    do {
        block->last += instruction.size;
        size_t size = ptedge_image_read(facts->image, NULL, block->last, bytes, sizeof bytes);
        if (x86_decode(bytes, size, block->last, facts->mode, &instruction) != PTEDGE_OK)
            return false;
    } while (instruction.kind < PTEDGE_CLASS_CONDITIONAL);
    block->kind = instruction.kind;
    *address = instruction.target;
    return instruction.direct && instruction.kind != PTEDGE_CLASS_CONDITIONAL;
}

/* A loop of direct jumps leaves no trace at all. */
static void follow_silent_loop(struct history *history, struct thread_history *thread)
{
    struct ptedge_item item = {.type = PTEDGE_ITEM_BLOCK};
    uint64_t address = thread->next;

    forget_facts(&history->facts, thread->image);
    if (!history->facts.mode)
        history->facts.mode = PTEDGE_MODE_64;
    for (unsigned i = 0; i < LONGEST_SILENT_LOOP; i++)
        if (!read_silent_block(&history->facts, &address, &item.block))
            return;
    thread->stack.tick *= 2; /* all earlier loops ended long ago */
    address = thread->next;
    for (unsigned i = 0; i < LONGEST_SILENT_LOOP; i++) {
        read_silent_block(&history->facts, &address, &item.block);
        history->out_of_memory |= !call_stack_follow(&thread->stack, &history->facts, &item);
    }
}

bool history_finish(struct history *history, const struct target_result *run)
{
    for (uint32_t i = 0; i < history->threads.count; i++) {
        struct thread_history *thread = history->threads.items[i];
        read_unread(history, thread);
        if (run->timed_out && thread->next)
            follow_silent_loop(history, thread);
    }
    return !history->out_of_memory;
}

const struct thread_history *history_culprit(const struct history *history,
                                             const struct target_result *run)
{
    const struct target_crash *crash = &run->crash;
    const struct thread_history *busiest = NULL;

    for (uint32_t i = history->threads.count; i--;) {
        const struct thread_history *thread = history->threads.items[i];
        if (!thread_has_run(thread) || (crash->kind && thread->pid != crash->pid))
            continue;
        if (crash->tid ? thread->tid == crash->tid : crash->kind && thread->stop)
            return thread;
        if (!busiest || thread->stack.tick >= busiest->stack.tick)
            busiest = thread;
    }
    /* A CPU's one stream goes by the root's thread. */
    return crash->tid && history->threads.count > 1 ? NULL : busiest;
}

void history_free(struct history *history)
{
    for (uint32_t i = 0; i < history->threads.count; i++)
        free_thread(history, history->threads.items[i]);
    ARRAY_FREE(history->threads);
    ARRAY_FREE(history->writers);
}
