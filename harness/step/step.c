#include "harness/step/step.h"

#include "base/array.h"
#include "base/index.h"
#include "harness/source.h"
#include "harness/step/tracer.h"
#include "libdecode/tools.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Mapped code of a chosen module. */
struct address_span {
    uint64_t start, end;
    struct step_place first;
};

struct run {
    const struct step_options *options;
    struct step_result *result;
    struct error *error;
    bool failed, started;
    pid_t root;
    char program[PATH_MAX];
    ARRAY(struct step_count) counts;
    struct index index;
    ARRAY(struct address_span) spans;
    pid_t spans_of; /* 0 after a system call, which may have changed them */
};

static void fail(struct run *run, const char *what, const char *why)
{
    if (!run->failed)
        error_set(run->error, "cannot single-step %s: %s: %s", run->options->argv[0], what, why);
    run->failed = true;
}

static bool is_chosen(const struct run *run, const char *path)
{
    const struct target_names *names = &run->options->modules;
    for (size_t i = 0; i < names->count; i++)
        if (strncmp(basename(path), names->items[i], strlen(names->items[i])) == 0)
            return true;
    return !names->count && strcmp(path, run->program) == 0;
}

static void add_spans(struct run *run, const char *path, uint64_t start, uint64_t end,
                      uint64_t file_offset)
{
    const struct ptedge_module *module;
    enum ptedge_status status = ptedge_image_module(run->result->files, path, &module);
    if (status != PTEDGE_OK) {
        fail(run, path, ptedge_status_text(status));
        return;
    }
    size_t count;
    const struct image_segment *segments = image_module_segments(module, &count);
    for (const struct image_segment *segment = segments; segment < segments + count; segment++) {
        if (!segment->executable || segment->offset >= file_offset + (end - start) ||
            segment->offset + segment->size <= file_offset)
            continue;
        if (!ARRAY_RESERVE(run->spans, 1)) {
            fail(run, path, strerror(ENOMEM));
            return;
        }
        run->spans.items[run->spans.count++] = (struct address_span){
            start, end, {module->path, segment->address - segment->offset + file_offset}};
    }
}

static void read_spans(struct run *run, pid_t tid)
{
    char line[2 * PATH_MAX];
    snprintf(line, sizeof line, "/proc/%d/maps", tid);
    FILE *maps = fopen(line, "re");
    run->spans.count = 0;
    run->spans_of = tid;
    while (maps && fgets(line, sizeof line, maps)) {
        char *path = strchr(line, '/'), *field;
        uint64_t start = strtoull(line, &field, 16), end = strtoull(field + 1, &field, 16);
        line[strcspn(line, "\n")] = '\0';
        if (path && field[strlen(" rw")] == 'x' && is_chosen(run, path))
            add_spans(run, path, start, end, strtoull(field + strlen(" rwxp"), NULL, 16));
    }
    if (maps)
        fclose(maps);
}

static struct step_place locate(const struct run *run, uint64_t address)
{
    for (uint32_t i = 0; i < run->spans.count; i++) {
        const struct address_span *span = &run->spans.items[i];
        if (address >= span->start && address < span->end)
            return (struct step_place){span->first.module,
                                       span->first.offset + (address - span->start)};
    }
    return (struct step_place){0};
}

static void count_once(struct run *run, struct step_place from, struct step_place to)
{
    struct step_count key = {from, to, 1};
    uint32_t hash = index_hash(from.offset, to.offset);
    struct index_search search = index_search(&run->index, hash);
    for (uint32_t id; (id = index_next(&search));) {
        if (step_compare(&run->counts.items[id - 1], &key) == 0) {
            run->counts.items[id - 1].count++;
            return;
        }
    }
    if (ARRAY_RESERVE(run->counts, 1) && index_add(&run->index, hash, run->counts.count + 1))
        run->counts.items[run->counts.count++] = key;
    else
        fail(run, "its counts", strerror(ENOMEM));
}

static void count_step(void *context, struct tracee *thread, uint64_t next_ip)
{
    struct run *run = context;
    /* The program itself never moves, so threads that take turns need not read their maps anew. */
    struct step_place from = locate(run, thread->ip), to = locate(run, next_ip);
    bool only_program = !run->options->modules.count && run->spans.count;
    if (!only_program && run->spans_of != thread->tid) {
        read_spans(run, thread->tid);
        from = locate(run, thread->ip);
        to = locate(run, next_ip);
    }
    if (from.module)
        count_once(run, from, (struct step_place){0});
    if (thread->branch.kind == BRANCH_KERNEL)
        run->spans_of = 0;
    else if (thread->branch.kind != BRANCH_NONE && from.module && to.module)
        count_once(run, from, to);
}

static uint64_t linked_entry_point(const char *path)
{
    GElf_Ehdr header = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    gelf_getehdr(elf, &header);
    elf_end(elf);
    if (fd >= 0)
        close(fd);
    return header.e_entry;
}

static void begin_program(void *context, struct tracee *thread)
{
    struct run *run = context;
    tracer_want(thread, !run->started);
    if (run->started)
        return;
    run->started = true;

    char link[64];
    snprintf(link, sizeof link, "/proc/%d/exe", thread->tid);
    if (!realpath(link, run->program))
        fail(run, link, strerror(errno));
    uint64_t first = tracer_entry_point(thread);
    if (run->options->from)
        first += run->options->from - linked_entry_point(link);
    if (!tracer_skip_to(thread, first))
        fail(run, "the address to start from", "no code is there");
    if (run->failed)
        kill(thread->tid, SIGKILL);
}

static void note_end(void *context, struct tracee *thread, int status)
{
    struct run *run = context;
    if (thread->tid == run->root)
        run->result->status = status;
}

/* The child waits until it is traced. If execve fails, its exit status is the errno. */
static void spawn(struct run *run, struct tracer *tracer)
{
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0) {
        fail(run, "pipe", strerror(errno));
        return;
    }
    run->root = fork();
    if (run->root == 0) {
        char byte;
        close(gate[1]);
        if (read(gate[0], &byte, 1) == 1)
            execvp(run->options->argv[0], run->options->argv);
        _exit(errno);
    }
    if (run->root < 0)
        fail(run, "fork", strerror(errno));
    else if (!tracer_attach(tracer, run->root) || write(gate[1], "", 1) != 1)
        fail(run, "ptrace", strerror(errno));
    close(gate[0]);
    close(gate[1]);
}

static void *follow(void *context)
{
    static const struct tracer_hooks hooks = {
        .did_execve = begin_program, .stepped = count_step, .ended = note_end};
    struct run *run = context;
    struct tracer tracer = {.hooks = &hooks, .context = run};

    spawn(run, &tracer);
    while (tracer_advance(&tracer, true))
        continue;
    if (!run->started)
        fail(run, "execve", strerror(WEXITSTATUS(run->result->status)));
    return NULL;
}

bool step_program(const struct step_options *options, struct step_result *result,
                  struct error *error)
{
    struct run run = {.options = options, .result = result, .error = error};
    *result = (struct step_result){.files = ptedge_image_new()};

    /* A thread of its own has no other children to be mistaken for the program's. */
    pthread_t thread;
    int failure = result->files ? pthread_create(&thread, NULL, follow, &run) : ENOMEM;
    if (failure)
        fail(&run, "starting", strerror(failure));
    else
        pthread_join(thread, NULL);

    index_free(&run.index);
    ARRAY_FREE(run.spans);
    result->counts = run.counts.items;
    result->count = run.counts.count;
    if (run.failed)
        step_result_free(result);
    else if (result->count)
        qsort(result->counts, result->count, sizeof *result->counts, step_compare);
    return !run.failed;
}

void step_result_free(struct step_result *result)
{
    free(result->counts);
    ptedge_image_free(result->files);
    *result = (struct step_result){0};
}

static int compare_places(const struct step_place *left, const struct step_place *right)
{
    int order = strcmp(left->module ? left->module : "", right->module ? right->module : "");
    return order ? order : (left->offset > right->offset) - (left->offset < right->offset);
}

int step_compare(const void *left, const void *right)
{
    const struct step_count *first = left, *second = right;
    int order = compare_places(&first->from, &second->from);
    return order ? order : compare_places(&first->to, &second->to);
}
