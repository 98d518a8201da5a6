#include "harness/runtime/cache.h"

#include "harness/runtime/emit.h"
#include "harness/runtime/links.h"

#define BUCKET_BITS 17

/* More than one block needs of each. */
#define ROOM_FOR_CODE 32768
#define ROOM_FOR_RECORDS 1024

/* Generated code that keeps changing is not searched further back than this. */
#define MOST_VERSIONS 32

struct cache cache;
static uint32_t buckets[1 << BUCKET_BITS];
static uint32_t most_blocks, most_exits, most_points;

static void start_empty(void)
{
    uint8_t *at = cache.code;
    EMIT(&at, 0xff, 0x25, 0, 0, 0, 0); /* jmp [rip] */
    emit_64(&at, (uintptr_t)gate_exit);
    cache.gate = 0;
    cache.hot = (uint32_t)(at - cache.code);
    cache.cold = cache.size;
    cache.block_count = cache.exit_count = 1;
    cache.point_count = 0;
    links_reset();
}

/* The shares of the budget follow what compiled code needs. */
void cache_open(void)
{
    size_t sixteenth = (size_t)runtime.cache_kib * 64;
    most_blocks = (uint32_t)(2 * sixteenth / sizeof(struct translated_block));
    most_exits = (uint32_t)(3 * sixteenth / sizeof(struct exit));
    most_points = (uint32_t)(3 * sixteenth / sizeof(struct point));
    cache.blocks = reserve(2 * sixteenth);
    cache.exits = reserve(3 * sixteenth);
    cache.points = reserve(3 * sixteenth);
    /* Last, so that it lies next to the libraries, within reach of their data. */
    cache.size = (uint32_t)(8 * sixteenth);
    cache.code = reserve(cache.size);
    if (SYSCALL(mprotect, cache.code, cache.size, READ_WRITE | PROT_EXEC) != 0)
        fatal("this system allows no memory that is both writable and executable, which the native "
              "source needs; try --source emulated",
              NULL);
    start_empty();
}

void cache_flush(void)
{
    threads_leave_translations();
    memset(buckets, 0, sizeof buckets);
    cache.generation++;
    start_empty();
}

void cache_make_room(void)
{
    if (cache.cold - cache.hot < ROOM_FOR_CODE || cache.block_count == most_blocks ||
        most_exits - cache.exit_count < ROOM_FOR_RECORDS ||
        most_points - cache.point_count < ROOM_FOR_RECORDS)
        cache_flush();
}

static uint32_t *bucket_of(uint64_t address)
{
    return &buckets[(address >> 2 ^ address >> (2 + BUCKET_BITS)) & (COUNT(buckets) - 1)];
}

bool scopes_equal(const struct scope *one, const struct scope *other)
{
    return one->start == other->start && one->end == other->end && one->module == other->module &&
           one->region == other->region && one->is_volatile == other->is_volatile;
}

struct translated_block *cache_add_block(uint64_t address, const struct scope *scope)
{
    uint32_t *bucket = bucket_of(address);
    struct translated_block *block = &cache.blocks[cache.block_count];
    *block = (struct translated_block){.address = address,
                                       .scope = *scope,
                                       .code = cache.hot,
                                       .first_exit = cache.exit_count,
                                       .next_by_address = *bucket};
    *bucket = cache.block_count++;
    return block;
}

static bool is_current(const struct translated_block *block)
{
    uint8_t bytes[LARGEST_BLOCK];
    return guest_read(bytes, block->address, block->size) &&
           memcmp(bytes, block_bytes(block), block->size) == 0;
}

struct translated_block *cache_find_block(uint64_t address, const struct scope *scope)
{
    unsigned versions = 0;
    for (uint32_t *number = bucket_of(address); *number;) {
        struct translated_block *block = &cache.blocks[*number];
        if (block->address == address && scopes_equal(&block->scope, scope)) {
            if (!scope_is_generated(scope) || is_current(block))
                return block;
            if (++versions > MOST_VERSIONS) {
                *number = block->next_by_address;
                continue;
            }
        }
        number = &block->next_by_address;
    }
    return NULL;
}

const struct point *cache_find_point(uint64_t address)
{
    uint64_t code = address - (uintptr_t)cache.code;
    uint32_t low = 0, high = cache.point_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        const struct point *point = &cache.points[middle];
        if (code < point->code)
            high = middle;
        else if (code - point->code >= point->size)
            low = middle + 1;
        else
            return point;
    }
    return NULL;
}
