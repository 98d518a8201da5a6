#include "report/triage/frames.h"

#include "binary/demangle.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define LONGEST_PATH 256 /* of different functions, that a hash looks at */
#define RECURSION_SAMPLE 2048
#define LEAST_ROUNDS 8
#define LONGEST_ROUND 16
#define MOST_FRAMES 100

struct frame_maker {
    frame_list *frames;
    struct code_files *files;
    ptedge_image *image;
    bool out_of_memory;
};

static struct code_place locate(const struct frame_maker *maker, uint64_t address)
{
    return code_files_place(maker->files, maker->image, address);
}

static void add(struct frame_maker *maker, struct frame frame)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an array with room has items */
    maker->out_of_memory |= !ARRAY_PUSH(*maker->frames, frame);
}

static struct frame *newest(const struct frame_maker *maker)
{
    return maker->frames->count ? &maker->frames->items[maker->frames->count - 1] : NULL;
}

/* Adds the frames for a function that stands at a departure: what it called, and itself. */
static void add_departure(struct frame_maker *maker, struct departure at, bool left_trace,
                          uint64_t outside)
{
    struct code_place place = locate(maker, at.from);
    const char *import = left_trace ? place_import(place) : NULL;

    if (import || (left_trace && outside))
        add(maker, (struct frame){outside ? locate(maker, outside) : (struct code_place){0},
                                  .import = import});
    if (place_is_in_stub(place) && maker->frames->count)
        place = at.before ? locate(maker, at.before) : (struct code_place){0};
    else if (left_trace && at.kind == PTEDGE_CLASS_RETURN)
        return;
    if (place.address)
        add(maker, (struct frame){.place = place});
}

/* After a tail call, the function that was called is not the one that runs. */
static void add_entry(struct frame_maker *maker, struct code_place entry)
{
    const struct symbol *function = place_is_in_stub(entry) ? NULL : place_function(entry);
    const struct frame *running = newest(maker);

    if (function && function->address == entry.address && running && !running->import &&
        place_function(running->place) && place_function(running->place) != function)
        add(maker, (struct frame){.place = entry, .is_entry = true});
}

/* Go's scheduler goes on to another goroutine there, so what lies below is another's stack. */
static bool switches_stacks(struct code_place entry)
{
    const struct symbol *function = place_function(entry);

    return function && function->name && fnmatch("runtime.gogo*", function->name, 0) == 0;
}

bool frames_of_stack(frame_list *frames, struct stack_view stack, struct code_files *files,
                     ptedge_image *image)
{
    struct frame_maker maker = {frames, files, image, false};
    struct departure at = stack.at;
    bool left_trace = at.kind != PTEDGE_CLASS_OTHER && at.kind != PTEDGE_CLASS_FAR_CALL;
    uint64_t outside = stack.outside;

    if (!at.from && outside)
        add(&maker, (struct frame){.place = locate(&maker, outside)});
    for (uint32_t i = stack.depth; at.from; outside = 0) {
        add_departure(&maker, at, left_trace, outside);
        /* A call that left the trace has an activation in which nothing traced has run. */
        if (left_trace && at.kind == PTEDGE_CLASS_CALL && i)
            i--;
        if (!i--)
            break;
        const struct activation *activation = &stack.activations[i];
        struct code_place entry = locate(&maker, activation->entry);
        if (switches_stacks(entry))
            break;
        if (!left_trace || at.kind != PTEDGE_CLASS_RETURN)
            add_entry(&maker, entry);
        at = activation->caller;
        left_trace = activation->is_callback && at.kind != PTEDGE_CLASS_OTHER &&
                     at.kind != PTEDGE_CLASS_FAR_CALL;
    }
    return !maker.out_of_memory;
}

static bool is_named(struct code_place place, const char *name)
{
    const struct symbol *function = place_function(place);

    return function && function->name && strcmp(function->name, name) == 0;
}

/* A stack from memory lacks a function that ended in a tail call, but its caller names it. */
static void add_callee(struct frame_maker *maker, struct code_place call)
{
    struct x86_instruction decoded;

    if (!call.file || !call.file->binary || call.file->is_runtime ||
        !binary_decode(call.file->binary, call.address, &decoded) || !decoded.direct)
        return;
    struct code_place entry = {call.file, decoded.target};
    if (newest(maker))
        add_entry(maker, entry);
    else if (place_function(entry))
        add(maker, (struct frame){.place = entry, .is_entry = true});
}

bool frames_of_heap(frame_list *frames, const struct heap_stack *stack, bool starts_at_call,
                    struct code_files *files, ptedge_image *image)
{
    struct frame_maker maker = {frames, files, image, false};

    for (unsigned i = 0; i < stack->depth; i++) {
        const struct ptedge_module *module = NULL;
        if (stack->frames[i].module)
            ptedge_image_module(image, stack->frames[i].module, &module);
        struct code_place place = {code_files_find(files, module), stack->frames[i].address};
        bool is_call = i || starts_at_call;
        if (is_named(place, "__libc_start_main"))
            break;
        place = is_call ? place_of_call(place) : place;
        const char *import =
            is_call && !(place.file && place.file->is_runtime) ? place_import(place) : NULL;
        if (import && !newest(&maker))
            add(&maker, (struct frame){.import = import});
        else if (import && newest(&maker)->place.file && newest(&maker)->place.file->is_runtime)
            newest(&maker)->import = import;
        else if (is_call && !import)
            add_callee(&maker, place);
        add(&maker, (struct frame){.place = place});
    }
    /* As in a stack from the trace, which begins at main. */
    uint32_t count = frames->count;
    while (count && !frame_is_own(&frames->items[count - 1]))
        count--;
    frames->count = count ? count : frames->count;
    return !maker.out_of_memory;
}

/* A static program, and one in Rust or Go, holds its runtime. */
static bool is_runtime_function(const char *symbol)
{
    static const char patterns[] =
        "@(__*|_@(start|int_*|IO_*|dl_*|Unwind_*|exit)|abort|?(g)signal|raise|pthread_kill|exit|"
        "?(c)free|?(_mid_)@(m|c|re|sysm)alloc?(_*)|@(munmap|unlink)_chunk*|tcache_*|"
        "mem@(cpy|pcpy|move|set|cmp|chr)|str?(n)@(len|cpy|cat|cmp|chr|dup)|?(v)?(f|s|sn)printf|"
        "?(f)puts|operator @(new|delete)*|?(<|* )@(std|core|alloc|__rustc|__gnu_cxx|__cxxabiv1)::*|"
        "rust_@(panic*|begin_unwind)|runtime.*|runtime/internal/*|internal/runtime/*)";
    char name[256];

    demangle(symbol, name, sizeof name);
    name[name[0] ? 1 + strcspn(name + 1, "(<") : 0] = '\0';
    return fnmatch(patterns, name, FNM_EXTMATCH) == 0;
}

static bool holds_sanitizer(const struct code_file *file)
{
    const struct binary *binary = file && !file->is_runtime ? file->binary : NULL;

    for (uint32_t i = 0; binary && i < binary->exports.count; i++)
        if (strcmp(binary->exports.items[i].name, "__sanitizer_print_stack_trace") == 0)
            return true;
    return false;
}

/* Stripping leaves the names by which a sanitizer is entered, as libraries call those too. */
void frames_mark_sanitizer(frame_list *frames)
{
    uint32_t first = 0, entry;

    while (first < frames->count && frames->items[first].import)
        first++;
    if (first == frames->count || !holds_sanitizer(frames->items[first].place.file))
        return;
    for (entry = first; entry < frames->count; entry++) {
        const struct symbol *function = place_function(frames->items[entry].place);
        if (function && function->name)
            break;
    }
    if (entry == frames->count || is_named(frames->items[entry].place, "main"))
        return;
    for (uint32_t i = first; i <= entry; i++)
        frames->items[i].is_in_sanitizer = true;
}

bool frame_is_own(const struct frame *frame)
{
    const struct symbol *function = place_function(frame->place);

    return frame->place.file && !frame->place.file->is_runtime && !frame->is_in_sanitizer &&
           !(function && function->name && is_runtime_function(function->name));
}

uint64_t place_hash(struct code_place place, uint64_t seed)
{
    uint64_t words[] = {place.file ? place.file->identity : 0, place.file ? place.address : 0};

    return XXH3_64bits_withSeed(words, sizeof words, seed);
}

/* Where no function is known, a place stands for one. */
static struct code_place function_of(const struct frame *frame)
{
    const struct symbol *function = place_function(frame->place);

    return (struct code_place){frame->place.file,
                               function ? function->address : frame->place.address};
}

static bool same_place(struct code_place one, struct code_place other)
{
    return one.file == other.file && one.address == other.address;
}

uint64_t frames_hash(const frame_list *frames, unsigned count, uint64_t seed)
{
    struct {
        const struct frame *frame;
        struct code_place function;
    } path[LONGEST_PATH];
    unsigned length = 0, taken = 0;

    /* To come to a function again cuts out all since its first frame. */
    for (uint32_t i = 0; i < frames->count && length < LONGEST_PATH; i++) {
        struct code_place function = function_of(&frames->items[i]);
        unsigned at = 0;
        if (!function.file)
            continue;
        while (at < length && !same_place(path[at].function, function))
            at++;
        if (at == length) {
            path[at].frame = &frames->items[i];
            path[at].function = function;
        }
        length = at + 1;
    }
    for (unsigned i = 0; i < length && taken < count; i++) {
        if (frame_is_own(path[i].frame)) {
            seed = place_hash(path[i].frame->place, seed);
            taken++;
        }
    }
    for (unsigned i = 0; !taken && i < length && i < count; i++)
        seed = place_hash(path[i].frame->place, seed);
    return seed;
}

static int compare_hashes(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

uint64_t frames_hash_recursion(const frame_list *frames, uint64_t seed)
{
    uint64_t functions[RECURSION_SAMPLE], hash = 0;
    uint32_t count = 0;

    for (uint32_t i = 0; i < frames->count && count < RECURSION_SAMPLE; i++)
        if (frames->items[i].place.file)
            functions[count++] = place_hash(function_of(&frames->items[i]), seed);
    qsort(functions, count, sizeof *functions, compare_hashes);
    for (uint32_t first = 0, end; first < count; first = end) {
        for (end = first; end < count && functions[end] == functions[first];)
            end++;
        if (end - first >= LEAST_ROUNDS)
            hash += functions[first];
    }
    return hash;
}

static uint32_t count_rounds(const frame_list *frames, uint32_t first, uint32_t span)
{
    uint32_t end = first + span;

    while (end < frames->count && frames->items[end].import == frames->items[end - span].import &&
           same_place(frames->items[end].place, frames->items[end - span].place))
        end++;
    return (MIN(end, frames->count) - first) / span;
}

void frames_fold(frame_list *frames)
{
    uint32_t kept = 0, next = 0;

    while (next < frames->count && kept < MOST_FRAMES) {
        uint32_t span = 1, rounds;
        while ((rounds = count_rounds(frames, next, span)) < 3 && span < LONGEST_ROUND)
            span++;
        if (rounds < 3)
            span = rounds = 1;
        memmove(&frames->items[kept], &frames->items[next], span * sizeof *frames->items);
        frames->items[kept].span = rounds > 1 ? span : 0;
        frames->items[kept].repeats = rounds > 1 ? rounds : 0;
        kept += span;
        next += span * rounds;
    }
    struct frame *smaller = kept ? realloc(frames->items, kept * sizeof *smaller) : NULL;
    frames->count = kept;
    if (smaller) {
        frames->items = smaller;
        frames->capacity = kept;
    }
}

char *frame_function(const struct frame *frame, char *text)
{
    const struct symbol *function = place_function(frame->place);
    const char *name = frame->import ? frame->import : function ? function->name : NULL;

    if (name)
        return demangle(name, text, TEXT_SIZE);
    return function && sprintf(text, "sub_%" PRIx64, function->address) ? text : NULL;
}

char *frame_place(const struct frame *frame, char *text)
{
    char *end = text;

    if (!frame->place.file && !frame->place.address)
        return NULL;
    if (frame->place.file)
        end = stpcpy(
            strchr(text_printable(basename(frame->place.file->path), text, TEXT_SIZE / 2), '\0'),
            "+");
    sprintf(end, "0x%" PRIx64, frame->place.address);
    return text;
}

char *frame_source(const struct frame *frame, char *text)
{
    return frame->place.file && !frame->is_entry
               ? debug_info_place(&frame->place.file->debug, frame->place.address, text)
               : NULL;
}
