#include "harness/runtime/pages.h"

#include "harness/runtime/address_space.h"
#include "harness/runtime/channel.h"

#define MOST_AREAS 8192
#define MOST_BYTES (UINT64_C(2) << 30)
#define ENTRIES_AT_ONCE 4096

#define MAP_PRESENT (UINT64_C(1) << 63)
#define MAP_SWAPPED (UINT64_C(1) << 62)
#define MAP_OF_FILE (UINT64_C(1) << 61)
#define MAP_EXCLUSIVE (UINT64_C(1) << 56)

/* A page's state. Its age is 0 until it is written, and grows while checks find it unchanged. */
#define HAS_COPY 0x80
#define AGE 0x7f
#define AGES UINT64_C(0x7f7f7f7f7f7f7f7f)
#define IDLE_AGE 6

#define RUNS_BETWEEN_CHECKS 32
#define MANY_PAGES 512

struct page_area {
    uint64_t start, end;
    uint8_t *copy; /* NULL if it is all zero */
    uint8_t *states;
    uint64_t mapped_from; /* above the start only for the stack, which the kernel grows */
};

static struct page_area areas[MOST_AREAS];
static size_t area_count;
static uint8_t states[MOST_BYTES / PAGE * 2], *states_end = states;
static uint64_t entries[ENTRIES_AT_ONCE];
static int page_map = -1;
static long known_faults = -1;
static struct {
    uint64_t restored, idle; /* pages, in this run */
    unsigned until_check;
} tally;

static struct page_area *add_area(uint64_t start, uint64_t end)
{
    struct page_area *area = &areas[area_count++];
    *area =
        (struct page_area){.start = start, .end = end, .states = states_end, .mapped_from = start};
    states_end += (end - start) / PAGE;
    return area;
}

void pages_watch_zero(uint64_t start, uint64_t end)
{
    add_area(start, end);
}

/* Fills `entries` from `address` on, and returns for how many pages. */
static size_t read_entries(uint64_t address, uint64_t end)
{
    size_t count = MIN((end - address) / PAGE, ENTRIES_AT_ONCE), size = count * sizeof *entries;
    if (SYSCALL(pread64, page_map, entries, size, address / PAGE * sizeof *entries) != (long)size)
        memset(entries, 0xff, size);
    return count;
}

/* `marks`, unless NULL, gets HAS_COPY for each page that is copied. */
static void copy_used(uint8_t *to, uint64_t start, uint64_t end, bool all, uint8_t *marks)
{
    for (uint64_t address = start; address < end;) {
        size_t count = read_entries(address, end);
        for (size_t i = 0; i < count; i++, address += PAGE)
            if ((all || entries[i] & (MAP_PRESENT | MAP_SWAPPED)) &&
                guest_read(to + (address - start), address, PAGE) && marks)
                marks[(address - start) / PAGE] = HAS_COPY;
    }
}

void pages_copy_used(uint64_t to, uint64_t from, uint64_t size)
{
    copy_used((uint8_t *)to, from, from + size, false, NULL);
}

static bool is_mapped(uint64_t page)
{
    return SYSCALL(msync, page, PAGE, MS_ASYNC) == 0;
}

bool pages_open(void)
{
    page_map = own_open("/proc/thread-self/pagemap", O_RDONLY);
    return page_map >= 0;
}

bool pages_save(void)
{
    uint64_t size = 0, count = 0;
    FOR_MAPPINGS (mapping, 0, UINT64_MAX) {
        size += mapping->flags & MAPPING_SAVED ? mapping->end - mapping->start : 0;
        count += (mapping->flags & MAPPING_SAVED) != 0;
    }
    if (size > MOST_BYTES || area_count + count > MOST_AREAS)
        return false;
    long copies = reserve_aside(size, READ_WRITE, ASIDE_COPIES);
    if (failed(copies) || !pages_open())
        return false;

    uint8_t *copy = (uint8_t *)copies;
    struct page_area *area = NULL;
    FOR_MAPPINGS (mapping, 0, UINT64_MAX) {
        if (!(mapping->flags & MAPPING_SAVED))
            continue;
        uint8_t *marks = states_end;
        if (area && area->end == mapping->start) {
            area->end = mapping->end;
            states_end += (mapping->end - mapping->start) / PAGE;
        } else {
            area = add_area(mapping->start, mapping->end);
            area->copy = copy;
            if (!is_mapped(area->start))
                area->mapped_from = area->end;
        }
        copy_used(copy, mapping->start, mapping->end, mapping->flags & MAPPING_OF_FILE, marks);
        copy += mapping->end - mapping->start;
    }
    own_close(page_map);
    return true;
}

static bool was_written(uint64_t entry)
{
    return entry & MAP_SWAPPED ||
           (entry & (MAP_PRESENT | MAP_OF_FILE | MAP_EXCLUSIVE)) == (MAP_PRESENT | MAP_EXCLUSIVE);
}

static void follow_stack(struct page_area *area)
{
    for (uint64_t step = PAGE;
         area->mapped_from > area->start && is_mapped(area->mapped_from - PAGE); step *= 2)
        area->mapped_from -= MIN(step, area->mapped_from - area->start);
}

/* Narrows a pool to what the run has mapped, as only that can have been written. */
static void narrow_to_mappings(uint64_t *start, uint64_t *end)
{
    const struct mapping *first = mapping_from(*start), *after = mapping_from(*end);
    after += after < mappings_end() && after->start < *end;
    *start = first == after ? *end : MAX(*start, first->start);
    *end = first == after ? *end : MIN(*end, after[-1].end);
}

static void scan(struct page_area *area)
{
    follow_stack(area);
    uint64_t start = area->mapped_from, end = area->end;
    if (!area->copy)
        narrow_to_mappings(&start, &end);
    uint8_t *state = area->states + (start - area->start) / PAGE;
    for (; start < end && *state & AGE; start += PAGE)
        state++;
    while (start < end) {
        size_t count = read_entries(start, end);
        for (size_t i = 0; i < count; i++)
            if (was_written(entries[i]) && !(state[i] & AGE))
                state[i]++;
        state += count;
        start += count * PAGE;
    }
}

void pages_look(struct rusage *usage)
{
    struct rusage own = {0};
    usage = usage ? usage : &own;
    SYSCALL(getrusage, RUSAGE_SELF, usage);
    if (usage->ru_minflt + usage->ru_majflt == known_faults)
        return;
    known_faults = usage->ru_minflt + usage->ru_majflt;
    for (size_t i = 0; i < area_count; i++)
        scan(&areas[i]);
}

void pages_distrust_faults(void)
{
    known_faults = -1;
}

static bool differs(const uint64_t *page, const uint64_t *copy)
{
    for (size_t i = 0; i < PAGE / sizeof *page; i++)
        if (page[i] != (copy ? copy[i] : 0))
            return true;
    return false;
}

/* One input with a deep stack or a large heap must not slow all that follow. A page that was zero
 * can be given back; one with a copy stays private, until the worker is replaced. */
static void check_ages(const struct page_area *area, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        uint8_t *state = &area->states[i];
        const uint64_t *page = (const uint64_t *)(area->start + i * PAGE);
        if (!(*state & AGE))
            continue;
        if (differs(page, *state & HAS_COPY ? (const uint64_t *)(area->copy + i * PAGE) : NULL))
            *state = (*state & HAS_COPY) | 1;
        else if ((*state & AGE) < IDLE_AGE)
            ++*state;
        else if (*state & HAS_COPY)
            tally.idle++;
        else if (SYSCALL(madvise, page, PAGE, MADV_DONTNEED) == 0)
            *state = 0;
    }
}

static bool eight_are_unwritten(const uint8_t *state)
{
    uint64_t eight;
    __builtin_memcpy(&eight, state, sizeof eight);
    return !(eight & AGES);
}

static void restore(const struct page_area *area, size_t first, size_t end)
{
    const uint8_t *state = area->states;
    if (!tally.until_check)
        check_ages(area, first, end);
    for (size_t i = first, next; i < end; i = next) {
        next = i + (eight_are_unwritten(&state[i]) ? 8 : 1);
        if (!(state[i] & AGE))
            continue;
        while (next < end && state[next] & AGE && !((state[next] ^ state[i]) & HAS_COPY))
            next++;
        void *pages = (void *)(area->start + i * PAGE);
        if (state[i] & HAS_COPY)
            memcpy(pages, area->copy + i * PAGE, (next - i) * PAGE);
        else
            memset(pages, 0, (next - i) * PAGE);
        tally.restored += next - i;
    }
}

void pages_restore_saved(void)
{
    for (const struct page_area *area = areas; area < areas + area_count; area++)
        if (area->copy)
            restore(area, (area->mapped_from - area->start) / PAGE,
                    (area->end - area->start) / PAGE);
}

void pages_restore_zero(uint64_t start, uint64_t end)
{
    const struct page_area *area = areas;
    while (start < area->start || start >= area->end)
        area++;
    restore(area, (start - area->start) / PAGE, (end - area->start) / PAGE);
}

bool pages_end_run(void)
{
    bool is_worn = tally.idle > MANY_PAGES && tally.idle > tally.restored / 2;
    if (tally.until_check-- == 0)
        tally.until_check =
            tally.restored > MANY_PAGES ? RUNS_BETWEEN_CHECKS / 4 : RUNS_BETWEEN_CHECKS;
    tally.restored = tally.idle = 0;
    return !is_worn;
}
