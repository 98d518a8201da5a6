#include "harness/heap/heap.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#define BY_WIDTH(wide, narrow) ((size_t)(sizeof(void *) == 8 ? (wide) : (narrow)))
#define MIB (UINT64_C(1) << 20)

#define LARGEST_BLOCK BY_WIDTH(1024 * MIB, 64 * MIB)
#define LARGEST_PACKED (64 << 10)
#define SMALLEST_ARENA (16 * MIB)

/* A live guarded block takes two mappings, of the 65,530 that a process usually may have. Those
 * from before the entry slow every fork. */
#define MOST_GUARDED_LIVE 24576
#define MOST_GUARDED_AT_ENTRY 64

/* The first few blocks of each caller and size are guarded also in a light check, and when any
 * other no longer is. So are large ones. */
#define ANY_GUARDED_LIVE 16384
#define ANY_GUARDED 65536
#define FIRST_OF_A_KIND 2
#define KIND_BITS 12

#define MARGIN 32 /* at least, before any block and after a packed one */

/* No text has it, and eight of it are no address. */
#define FILLING 0xfa

struct arena {
    uintptr_t start, next, end;
    struct heap_block *blocks; /* in the order of their addresses */
    size_t count, most;
};

static struct arena guarded, packed;
static size_t guarded_live;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Another library's fork handler may allocate while ours holds the lock. */
static _Thread_local __attribute__((tls_model("initial-exec"))) unsigned lock_depth;

void blocks_lock(void)
{
    if (lock_depth++ == 0)
        pthread_mutex_lock(&lock);
}

void blocks_unlock(void)
{
    if (lock_depth == 1)
        pthread_mutex_unlock(&lock);
    lock_depth--;
}

void *reserve(size_t size, int protection)
{
    void *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    /* Each fork would clear or copy one. Guards must stay like a new mapping, to be joined. */
    if (protection != PROT_NONE)
        madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

static bool open_arena(struct arena *arena, size_t size, size_t most, int protection)
{
    void *memory;
    while (!(memory = reserve(size, protection)) && size > SMALLEST_ARENA)
        size /= 2;
    *arena =
        (struct arena){.start = (uintptr_t)memory,
                       .next = (uintptr_t)memory + PAGE,
                       .end = (uintptr_t)memory + size,
                       .blocks = reserve(most * sizeof(struct heap_block), PROT_READ | PROT_WRITE),
                       .most = most};
    return memory && arena->blocks;
}

bool blocks_open(void)
{
    if (open_arena(&packed, BY_WIDTH(256 * MIB, 128 * MIB), 1 << 21, PROT_READ | PROT_WRITE) &&
        open_arena(&guarded, BY_WIDTH(16384 * MIB, 768 * MIB), 2 * ANY_GUARDED, PROT_NONE))
        return true;
    guarded = packed = (struct arena){0};
    return false;
}

static bool arena_holds(const struct arena *arena, uintptr_t address)
{
    return address >= arena->start && address < arena->end;
}

bool blocks_hold(const void *pointer)
{
    return arena_holds(&guarded, (uintptr_t)pointer) || arena_holds(&packed, (uintptr_t)pointer);
}

/* The block with its margins. */
struct heap_extent {
    uintptr_t start, end;
};

static struct heap_extent extent_in(const struct arena *arena, uintptr_t start, size_t size)
{
    if (arena == &packed)
        return (struct heap_extent){start - MARGIN, ROUND_UP(start + size + MARGIN, 16)};
    return (struct heap_extent){(start - MARGIN) & ~(PAGE - 1), ROUND_UP(start + size, PAGE)};
}

static struct heap_extent extent_of(const struct heap_block *block)
{
    return extent_in(arena_holds(&packed, block->start) ? &packed : &guarded, block->start,
                     block->size);
}

static void fill(uintptr_t start, uintptr_t end)
{
    memset((void *)start, FILLING, end - start);
}

/* The first byte that is not the filling, or 0. */
static uintptr_t first_change(uintptr_t start, uintptr_t end)
{
    const uint8_t *byte = (const uint8_t *)start;
    if (start == end || (*byte == FILLING && memcmp(byte, byte + 1, end - start - 1) == 0))
        return 0;
    while ((uintptr_t)byte < end - 1 && *byte == FILLING)
        byte++;
    return (uintptr_t)byte;
}

static bool has_room(const struct arena *arena, size_t size, size_t alignment)
{
    return arena->count < arena->most && size + alignment + 4 * PAGE < arena->end - arena->next;
}

static bool deserves_guard(size_t size, uintptr_t caller)
{
    static uint8_t counts[1 << KIND_BITS];
    uint8_t *count =
        &counts[(uint32_t)(caller % PAGE + size * PAGE) * 2654435761u >> (32 - KIND_BITS)];
    bool is_early = *count < FIRST_OF_A_KIND;
    if (is_early && shared->is_running)
        ++*count;
    return is_early || size >= PAGE ||
           (!shared->is_light && guarded_live < ANY_GUARDED_LIVE && guarded.count < ANY_GUARDED);
}

static uintptr_t place_guarded(size_t size, size_t alignment)
{
    if (guarded_live >= (shared->is_running ? MOST_GUARDED_LIVE : MOST_GUARDED_AT_ENTRY) ||
        !has_room(&guarded, size, alignment))
        return 0;
    uintptr_t start = ROUND_UP(guarded.next + MARGIN, alignment);
    if (alignment < PAGE)
        start = (ROUND_UP(start + size, PAGE) - size) & ~(alignment - 1);
    struct heap_extent extent = extent_in(&guarded, start, size);
    if (mprotect((void *)extent.start, extent.end - extent.start, PROT_READ | PROT_WRITE) != 0)
        return 0;
    guarded.next = extent.end + PAGE;
    guarded_live++;
    return start;
}

static uintptr_t place_packed(size_t size, size_t alignment)
{
    if (size > LARGEST_PACKED || !has_room(&packed, size, alignment))
        return 0;
    uintptr_t start = ROUND_UP(packed.next + MARGIN, alignment);
    packed.next = extent_in(&packed, start, size).end;
    memset((void *)start, 0, size); /* an overflow may have come this far */
    return start;
}

static void note_shortfall(enum heap_shortfall shortfall)
{
    if (shared->is_running && !(shared->shortfalls & shortfall))
        shared->shortfalls |= shortfall;
}

void *block_new(size_t size, size_t alignment, const struct allocator_stack *stack)
{
    if (size > LARGEST_BLOCK || alignment > LARGEST_BLOCK)
        return NULL;
    int saved_errno = errno;
    blocks_lock();
    struct arena *arena = &guarded;
    uintptr_t start = deserves_guard(size, stack->frames[0]) ? place_guarded(size, alignment) : 0;
    if (!start) {
        arena = &packed;
        start = place_packed(size, alignment);
        if (!start || !shared->is_light)
            note_shortfall(start ? HEAP_SOME_UNGUARDED : HEAP_SOME_UNCHECKED);
    }
    if (start) {
        struct heap_extent extent = extent_in(arena, start, size);
        fill(extent.start, start);
        fill(start + size, extent.end);
        arena->blocks[arena->count++] =
            (struct heap_block){.start = start, .size = size, .allocated = stack_keep(stack)};
    }
    blocks_unlock();
    errno = saved_errno;
    return (void *)start;
}

/* The last block whose extent starts at or before the address, or else the first; NULL if none. */
static struct heap_block *block_before(uintptr_t address)
{
    const struct arena *arena = arena_holds(&packed, address) ? &packed : &guarded;
    size_t low = 0, high = arena->count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(extent_of(&arena->blocks[middle]).start <= address ? &low : &high) = middle;
    }
    return arena->count ? &arena->blocks[low] : NULL;
}

static struct heap_block *live_block(const void *pointer, const struct allocator_stack *stack)
{
    uintptr_t address = (uintptr_t)pointer;
    struct heap_block *block = block_before(address);
    bool is_start = block && block->start == address;
    if (is_start && !block->is_freed)
        return block;
    if (stack)
        report(is_start ? HEAP_DOUBLE_FREE : HEAP_INVALID_FREE, HEAP_FREE, block, address, stack);
    return NULL;
}

size_t block_size(const void *pointer, const struct allocator_stack *stack)
{
    blocks_lock();
    const struct heap_block *block = live_block(pointer, stack);
    size_t size = block ? block->size : 0;
    blocks_unlock();
    return size;
}

static void check_back(const struct heap_block *block, const struct allocator_stack *stack)
{
    uintptr_t changed = first_change(block->start + block->size, extent_of(block).end);
    if (changed)
        report(HEAP_OVERFLOW, HEAP_EARLIER_WRITE, block, changed, stack);
}

static void check_block(const struct heap_block *block, const struct allocator_stack *stack)
{
    if (block->is_closed)
        return;
    uintptr_t changed = first_change(extent_of(block).start, block->start);
    /* A long overflow of a packed block goes on into the next ones. */
    for (const struct heap_block *earlier = packed.blocks;
         changed && arena_holds(&packed, changed) && earlier < block; earlier++)
        check_back(earlier, stack);
    if (changed)
        report(HEAP_UNDERFLOW, HEAP_EARLIER_WRITE, block, changed, stack);
    if (block->is_freed && (changed = first_change(block->start, block->start + block->size)))
        report(HEAP_USE_AFTER_FREE, HEAP_EARLIER_WRITE, block, changed, stack);
    check_back(block, stack);
}

/* A new mapping gives the memory back, and the kernel joins it with the guards around it. */
static bool close_pages(struct heap_extent extent)
{
    return mmap((void *)extent.start, extent.end - extent.start, PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED;
}

void block_free(void *pointer, const struct allocator_stack *stack)
{
    int saved_errno = errno;
    blocks_lock();
    struct heap_block *block = live_block(pointer, stack);
    check_block(block, stack);
    block->is_freed = true;
    block->freed = stack_keep(stack);
    block->is_closed = arena_holds(&guarded, block->start) && close_pages(extent_of(block));
    guarded_live -= block->is_closed;
    if (!block->is_closed)
        fill(block->start, block->start + block->size);
    blocks_unlock();
    errno = saved_errno;
}

/* A guard lies between two blocks. Overflows are the more common, so the later block gets the
 * blame only for the last quarter. */
static const struct heap_block *block_to_blame(uintptr_t address)
{
    const struct heap_block *block = block_before(address);
    if (!block || block + 1 == guarded.blocks + guarded.count)
        return block;
    return !block[1].is_freed && block[1].start - address < PAGE / 4 ? block + 1 : block;
}

void blocks_judge_fault(uintptr_t address, enum heap_access access, uintptr_t instruction)
{
    if (!arena_holds(&guarded, address) || lock_depth)
        return;
    blocks_lock();
    const struct heap_block *block = address < guarded.next ? block_to_blame(address) : NULL;
    struct heap_extent extent = block ? extent_of(block) : (struct heap_extent){0};
    bool is_inside = address >= extent.start && address < extent.end;
    /* Inside a live block, the target has protected the page itself. */
    if (block && (!is_inside || block->is_freed)) {
        struct allocator_stack stack;
        stack_take(&stack, instruction, true);
        /* glibc's string functions begin with an aligned vector. */
        if (is_inside && address < block->start && block->start - address < 64)
            address = block->start;
        report(block->is_freed          ? HEAP_USE_AFTER_FREE
               : address < block->start ? HEAP_UNDERFLOW
                                        : HEAP_OVERFLOW,
               access, block, address, &stack);
    }
    blocks_unlock();
}

void blocks_check(void)
{
    if (lock_depth) /* a signal came while a block was half made */
        return;
    blocks_lock();
    for (size_t i = 0; i < guarded.count; i++)
        check_block(&guarded.blocks[i], NULL);
    for (size_t i = 0; i < packed.count; i++)
        check_block(&packed.blocks[i], NULL);
    blocks_unlock();
}
