/* Replays mmap, fork and exec to find each process's address space over time.
 *
 * A trace's clock is coarse, so a process keeps one layout for as long as it can: code that comes
 * where there was none is there from the start, and only code that replaces other code begins a new
 * epoch. For the same reason an exec leaves the old code, which cannot run again, in place.
 *
 * Generated code comes in many small pieces, so there a revision takes the place of a layout.
 */
#include "libdecode/perf/file.h"

#include <string.h>

#define MOST_KEPT_OVER_EXEC 256
#define MAX_WORK (UINT64_C(1) << 30) /* mappings moved or hashed */

struct replayed_process {
    uint32_t pid, epoch, layout;
    uint32_t revision;       /* its view, or 0 if that is the layout */
    ptedge_image *generated; /* that code alone, or NULL */
    bool is_changed;         /* `mappings` is newer than the layout */
    ARRAY(struct perf_mapping) mappings;
};

struct layout_replay {
    struct perf_file *file;
    ARRAY(struct replayed_process) processes;
    struct index process_index, layout_index;
    uint64_t work, unsettled;
};

static uint32_t view_of(const struct replayed_process *process)
{
    return process->revision ? process->revision : process->layout;
}

static void update_epoch(const struct layout_replay *replay, const struct replayed_process *process)
{
    replay->file->epochs.entries.items[process->epoch].value = view_of(process);
}

static bool begin_epoch(struct layout_replay *replay, struct replayed_process *process,
                        uint64_t when)
{
    process->epoch = replay->file->epochs.entries.count;
    return timeline_add(&replay->file->epochs, process->pid, when, view_of(process));
}

/* NULL if out of memory. Valid until the next call. */
static struct replayed_process *find_process(struct layout_replay *replay, uint32_t pid,
                                             uint64_t when)
{
    struct index_search search = index_search(&replay->process_index, index_hash(pid, 0));

    for (uint32_t number; (number = index_next(&search));)
        if (replay->processes.items[number - 1].pid == pid)
            return &replay->processes.items[number - 1];
    if (!ARRAY_RESERVE(replay->processes, 1) ||
        !index_add(&replay->process_index, search.hash, replay->processes.count + 1))
        return NULL;
    struct replayed_process *process = &replay->processes.items[replay->processes.count++];
    *process = (struct replayed_process){.pid = pid};
    return begin_epoch(replay, process, when) ? process : NULL;
}

/* Stores a process's mappings as the layout of its epoch. */
static bool settle(struct layout_replay *replay, struct replayed_process *process)
{
    struct perf_file *file = replay->file;
    uint32_t count = process->mappings.count, layout;
    size_t bytes = count * sizeof(struct perf_mapping);

    if (!process->is_changed)
        return true;
    struct index_search search =
        index_search(&replay->layout_index, (uint32_t)XXH3_64bits(process->mappings.items, bytes));
    while ((layout = index_next(&search)))
        if (file->layouts.items[layout].count == count &&
            memcmp(file->mappings.items + file->layouts.items[layout].first,
                   process->mappings.items, bytes) == 0)
            break;
    if (!layout) {
        layout = file->layouts.count;
        /* One more, so that an empty layout has an array too. */
        if (!ARRAY_RESERVE(file->layouts, 1) || !ARRAY_RESERVE(file->mappings, count + 1) ||
            !index_add(&replay->layout_index, search.hash, layout))
            return false;
        file->layouts.items[file->layouts.count++] =
            (struct perf_layout){file->mappings.count, count, NULL};
        memcpy(file->mappings.items + file->mappings.count, process->mappings.items, bytes);
        file->mappings.count += count;
    }
    process->layout = layout;
    update_epoch(replay, process);
    replay->work += count;
    replay->unsettled -= count;
    ARRAY_FREE(process->mappings);
    process->is_changed = false;
    return true;
}

/* Readies `mappings` to take two more. */
static bool unsettle(struct layout_replay *replay, struct replayed_process *process)
{
    const struct perf_file *file = replay->file;
    const struct perf_layout *layout = &file->layouts.items[process->layout];
    uint32_t stored = process->is_changed ? 0 : layout->count;

    if (!ARRAY_RESERVE(process->mappings, stored + 2))
        return false;
    for (uint32_t i = 0; i < stored; i++)
        process->mappings.items[process->mappings.count++] =
            file->mappings.items[layout->first + i];
    replay->unsettled += stored;
    process->is_changed = true;
    return true;
}

static uint64_t end_of(const struct perf_mapping *mapping)
{
    return mapping->address + mapping->size;
}

static bool same_code(const struct perf_mapping *a, const struct perf_mapping *b)
{
    return a->binary == b->binary &&
           (!a->binary || a->address - a->offset == b->address - b->offset);
}

/* The first mapping that ends after an address. */
static uint32_t first_after(const struct replayed_process *process, uint64_t address)
{
    uint32_t low = 0, high = process->mappings.count;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (end_of(&process->mappings.items[middle]) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Puts `added` in place of the mappings from `first` to `end`, less what sticks out of those. */
static void replace(struct layout_replay *replay, struct replayed_process *process, uint32_t first,
                    uint32_t end, const struct perf_mapping *added)
{
    struct perf_mapping *all = process->mappings.items, pieces[3];
    uint32_t count = 0, after = process->mappings.count - end;

    if (first < end && all[first].address < added->address) {
        pieces[count] = all[first];
        pieces[count++].size = added->address - all[first].address;
    }
    pieces[count++] = *added;
    if (first < end && end_of(&all[end - 1]) > end_of(added)) {
        const struct perf_mapping *last = &all[end - 1];
        uint64_t covered = end_of(added) - last->address;
        pieces[count++] = (struct perf_mapping){end_of(added), last->size - covered,
                                                last->offset + covered, last->binary};
    }
    memmove(all + first + count, all + end, after * sizeof *all);
    memcpy(all + first, pieces, count * sizeof *all);
    replay->work += after / 8;
    replay->unsettled += (uint64_t)count - (end - first);
    process->mappings.count = first + count + after;
}

static bool revise(struct layout_replay *replay, struct replayed_process *process,
                   const struct perf_change *change)
{
    process->revision = perf_add_revision(replay->file, view_of(process), change);
    update_epoch(replay, process);
    return process->revision != 0;
}

static bool has_generated_code(const struct replayed_process *process,
                               const struct perf_mapping *range)
{
    struct ptedge_code code;

    return process->generated &&
           ptedge_image_next_code(process->generated, NULL, range->address, &code) &&
           code.start.address < end_of(range);
}

static bool map(struct layout_replay *replay, struct replayed_process *process,
                const struct perf_change *change)
{
    const struct perf_mapping *added = &change->mapping;
    bool replaces_code = has_generated_code(process, added);

    if (!unsettle(replay, process) ||
        (replaces_code && ptedge_image_remove(process->generated, added->address, end_of(added) - 1,
                                              NULL) != PTEDGE_OK))
        return false;
    const struct perf_mapping *all = process->mappings.items;
    uint32_t first = first_after(process, added->address), end = first;
    for (; end < process->mappings.count && all[end].address < end_of(added); end++)
        replaces_code |= !same_code(&all[end], added);
    if (!replaces_code && first < end && all[first].address <= added->address &&
        end_of(&all[first]) >= end_of(added))
        return true;
    if (replaces_code && (!settle(replay, process) || !begin_epoch(replay, process, change->when) ||
                          !unsettle(replay, process)))
        return false;
    replace(replay, process, first, end, added);
    return !process->revision || revise(replay, process, change);
}

/* Blocks overlap, so the same bytes often come again. */
static bool differs(ptedge_image *image, const struct ptedge_location *start, const uint8_t *bytes,
                    size_t size)
{
    struct ptedge_code old;
    uint8_t piece[256];

    for (uint64_t done = 0; done < size; done += old.size) {
        if (!ptedge_image_next_code(image, NULL, start->address + done, &old) ||
            (done = old.start.address - start->address) >= size)
            return false;
        old.size = old.size < size - done ? old.size : size - done;
        old.size = ptedge_image_read(image, NULL, old.start.address, piece,
                                     old.size < sizeof piece ? old.size : sizeof piece);
        if (old.start.module != start->module || old.start.offset != start->offset + done ||
            memcmp(piece, bytes + done, old.size) != 0)
            return true;
    }
    return false;
}

static bool generate(struct layout_replay *replay, struct replayed_process *process,
                     const struct perf_change *change)
{
    const struct perf_mapping *added = &change->mapping;
    const struct perf_code *code = &replay->file->codes.items[added->binary];
    const uint8_t *bytes = replay->file->kept_bytes.items + code->bytes;
    struct ptedge_location start = {added->address, added->offset, NULL};

    if ((!process->generated && !(process->generated = ptedge_image_new())) ||
        ptedge_image_name_module(process->generated, "", code->identity, &start.module) !=
            PTEDGE_OK ||
        (!process->revision && !settle(replay, process)) || !unsettle(replay, process))
        return false;
    uint32_t next = first_after(process, added->address);
    bool is_patch =
        next < process->mappings.count && process->mappings.items[next].address < end_of(added);
    if ((is_patch || differs(process->generated, &start, bytes, added->size)) &&
        !begin_epoch(replay, process, change->when))
        return false;
    return ptedge_image_add_code(process->generated, bytes, added->size, &start, NULL, 0) ==
               PTEDGE_OK &&
           revise(replay, process, change);
}

/* Gives a process the code of another that is settled. */
static bool inherit(struct layout_replay *replay, struct replayed_process *process,
                    const struct replayed_process *parent)
{
    ptedge_image_free(process->generated);
    process->generated = parent->generated ? ptedge_image_copy(parent->generated) : NULL;
    process->layout = parent->layout;
    process->revision = parent->revision;
    update_epoch(replay, process);
    return !parent->generated || process->generated;
}

static bool apply(struct layout_replay *replay, const struct perf_change *change)
{
    const struct perf_file *file = replay->file;
    uint32_t pid = change->kind == CHANGE_FORK ? change->parent : change->pid;
    struct replayed_process *process = find_process(replay, pid, change->when);

    if (process && change->kind == CHANGE_MAP)
        return map(replay, process, change);
    if (process && change->kind == CHANGE_CODE)
        return generate(replay, process, change);
    if (!process || !settle(replay, process))
        return false;
    if (change->kind == CHANGE_EXEC &&
        (process->revision || file->layouts.items[process->layout].count > MOST_KEPT_OVER_EXEC))
        return begin_epoch(replay, process, change->when) &&
               inherit(replay, process, &(struct replayed_process){0});
    if (change->kind != CHANGE_FORK)
        return true;

    struct replayed_process parent = *process;
    uint32_t known = replay->processes.count;
    struct replayed_process *child = find_process(replay, change->pid, change->when);
    bool pid_is_reused = replay->processes.count == known;
    return child && settle(replay, child) &&
           (!pid_is_reused || begin_epoch(replay, child, change->when)) &&
           inherit(replay, child, &parent);
}

static int compare_changes(const void *first, const void *second)
{
    const struct perf_change *a = first, *b = second;

    return a->when != b->when ? compare_numbers(a->when, b->when)
                              : compare_numbers(a->order, b->order);
}

static enum ptedge_status apply_all(struct layout_replay *replay)
{
    struct perf_file *file = replay->file;

    if (!ARRAY_RESERVE(file->layouts, 1))
        return PTEDGE_ERROR_MEMORY;
    file->layouts.items[file->layouts.count++] = (struct perf_layout){0};
    if (file->changes.count)
        qsort(file->changes.items, file->changes.count, sizeof *file->changes.items,
              compare_changes);
    for (uint32_t i = 0; i < file->changes.count; i++) {
        if (!apply(replay, &file->changes.items[i]))
            return PTEDGE_ERROR_MEMORY;
        if (replay->work > MAX_WORK || file->mappings.count + replay->unsettled > PERF_MAX_MAPPINGS)
            return perf_say(file, PTEDGE_ERROR_LIMIT,
                            "its processes have too many mappings of code, or change them too "
                            "often; record fewer processes, or for a shorter time");
    }
    for (uint32_t i = 0; i < replay->processes.count; i++)
        if (!settle(replay, &replay->processes.items[i]))
            return PTEDGE_ERROR_MEMORY;
    return PTEDGE_OK;
}

enum ptedge_status perf_replay_changes(struct perf_file *file)
{
    struct layout_replay replay = {.file = file};
    enum ptedge_status status = apply_all(&replay);

    for (uint32_t i = 0; i < replay.processes.count; i++) {
        free(replay.processes.items[i].mappings.items);
        ptedge_image_free(replay.processes.items[i].generated);
    }
    free(replay.processes.items);
    index_free(&replay.process_index);
    index_free(&replay.layout_index);
    ARRAY_FREE(file->changes);
    timeline_finish(&file->epochs);
    return status;
}
