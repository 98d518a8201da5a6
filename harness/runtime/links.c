#include "harness/runtime/links.h"

#include "harness/runtime/emit.h"
#include "harness/runtime/trace.h"

#define TABLE_SIZE 65536
#define PAGE_LISTS 16384

/* Above what programs and their heaps use of the low 2 GiB, and below AddressSanitizer's shadow. */
#define TABLES_ADDRESS 0x7fc00000

/* An entry is known by the displacement of its jrcxz, which is 0 while it is revoked. */
#define SKIP_JUMP 5

static const uint8_t *_Atomic (*tables)[TABLE_SIZE];

/* The blocks that have links which can be revoked, or whose bytes ptedge has, by their page. */
static uint32_t page_lists[PAGE_LISTS];

/* A flush forgets which bytes ptedge has, but ptedge keeps them. */
static bool has_unlisted_reports;

void links_reset(void)
{
    if (!tables) {
        long address = SYSCALL(mmap, TABLES_ADDRESS, 2 * sizeof *tables, READ_WRITE,
                               PRIVATE_MEMORY | MAP_FIXED_NOREPLACE | MAP_POPULATE, -1, 0);
        if (address != TABLES_ADDRESS)
            fatal("ptedge's runtime cannot map its tables; raise any memory limit", NULL);
        tables = (void *)address;
    } else {
        memset(page_lists, 0, sizeof page_lists);
        has_unlisted_reports = true;
    }
    const void *at = tables;
    size_t count = 2 * TABLE_SIZE;
    __asm__ volatile("rep stosq" : "+D"(at), "+c"(count) : "a"(cache.code + cache.gate) : "memory");
}

bool links_tables_lie_in(uint64_t start, uint64_t size)
{
    return start < TABLES_ADDRESS + 2 * sizeof *tables && start + size > TABLES_ADDRESS;
}

uint32_t links_table(bool from_traced)
{
    return (uint32_t)(uintptr_t)tables[from_traced];
}

static void list(struct translated_block *block)
{
    if (block->is_listed)
        return;
    uint32_t *first = &page_lists[block->address / PAGE % PAGE_LISTS];
    block->next_by_page = *first;
    block->is_listed = true;
    *first = block_number(block);
}

uint32_t links_write_entry(uint64_t address, bool from_traced, bool to_traced)
{
    const uint8_t *_Atomic *chain = &tables[from_traced][address % TABLE_SIZE];
    uint8_t *start = cache.code + cache.hot, *at = start;

    /* rcx = r10 - address */
    if (fits_32(-address)) {
        EMIT(&at, REX | REX_W | REX_B, LOAD_ADDRESS, 0x8a);
        emit_32(&at, (uint32_t)-address);
    } else {
        emit_constant(&at, RCX, -address);
        EMIT(&at, REX | REX_W | REX_X, LOAD_ADDRESS, 0x0c, 0x11);
    }
    EMIT(&at, 0xe3, 0);
    uint32_t entry = (uint32_t)(at - 1 - cache.code);
    emit_jump(&at, *chain);
    if (from_traced || to_traced) {
        uint8_t opcode = !to_traced ? OPCODE_TIP_PGD : from_traced ? OPCODE_TIP : OPCODE_TIP_PGE;
        emit_constant(&at, RCX, ip_packet(opcode, address));
        EMIT(&at, REX | REX_W | REX_B, MOVE_STORE, 0x0b); /* mov [r11], rcx */
    }
    emit_at_cursor(&at, MOVE_LOAD, RCX, SCRATCH_FIRST);
    emit_at_cursor(&at, MOVE_LOAD, R10, SCRATCH_SECOND);
    if (from_traced || to_traced)
        emit_at_cursor(&at, LOAD_ADDRESS, R11, IP_PACKET_SIZE);
    cache.hot = (uint32_t)(at - cache.code);
    *chain = start;
    return entry;
}

void links_add_indirect(struct translated_block *block, bool from_traced)
{
    uint32_t entry = block->entries[from_traced];
    if (!entry) {
        entry = links_write_entry(block->address, from_traced, block->is_traced);
        uint8_t *at = cache.code + cache.hot;
        emit_jump(&at, cache.code + block->code);
        cache.hot = (uint32_t)(at - cache.code);
    }
    block->entries[from_traced] = entry;
    atomic_signal_fence(memory_order_release);
    if (!cache.code[entry])
        cache.code[entry] = SKIP_JUMP;
    list(block);
}

static bool is_linked(const struct exit *exit)
{
    int32_t displacement;
    __builtin_memcpy(&displacement, cache.code + exit->site, sizeof displacement);
    return exit->site + 4 + (uint32_t)displacement != exit->stub;
}

void links_add_direct(struct exit *exit, struct translated_block *block)
{
    if (!exit->site || is_linked(exit))
        return;
    patch(cache.code + exit->site, cache.code + block->code);
    if (link_is_lasting(&cache.blocks[exit->block], block))
        return;
    exit->next_link = block->first_link;
    block->first_link = (uint32_t)(exit - cache.exits);
    list(block);
}

void links_revoke_block(struct translated_block *block)
{
    for (size_t i = 0; i < COUNT(block->entries); i++)
        if (block->entries[i] && cache.code[block->entries[i]])
            cache.code[block->entries[i]] = 0;
    while (block->first_link) {
        const struct exit *exit = &cache.exits[block->first_link];
        patch(cache.code + exit->site, cache.code + exit->stub);
        block->first_link = exit->next_link;
    }
}

static bool agree(const struct translated_block *one, const struct translated_block *other)
{
    uint64_t start = MAX(one->address, other->address);
    uint64_t end = MIN(one->address + one->size, other->address + other->size);
    return one->scope.start == other->scope.start && one->scope.module == other->scope.module &&
           one->scope.region == other->scope.region &&
           memcmp(block_bytes(one) + (start - one->address),
                  block_bytes(other) + (start - other->address), end - start) == 0;
}

/* Revokes the listed blocks in a range. With `forget`, only those that were reported and disagree
 * with `successor`. Returns whether there were any. */
static bool revoke_in(uint64_t start, uint64_t end, bool forget,
                      const struct translated_block *successor)
{
    uint64_t first_page = (start - MIN(start, LARGEST_BLOCK)) / PAGE;
    uint64_t pages = MIN((end - 1) / PAGE + 1 - first_page, PAGE_LISTS);
    bool found = false;
    for (uint64_t page = first_page; page < first_page + pages; page++) {
        for (uint32_t *number = &page_lists[page % PAGE_LISTS]; *number;) {
            struct translated_block *block = &cache.blocks[*number];
            if (block->address < end && start < block->address + block->size &&
                (!forget || (block->is_reported && !(successor && agree(block, successor))))) {
                found = true;
                links_revoke_block(block);
                block->is_listed = block->is_reported = block->is_reported && !forget;
            }
            if (block->is_listed)
                number = &block->next_by_page;
            else
                *number = block->next_by_page;
        }
    }
    return found;
}

void links_revoke(uint64_t start, uint64_t end)
{
    revoke_in(start, end, false, NULL);
    threads_leave_translations();
}

void links_note_report(struct translated_block *block)
{
    block->is_reported = true;
    list(block);
}

bool links_forget_reports(uint64_t start, uint64_t end, const struct translated_block *successor)
{
    return revoke_in(start, end, true, successor) || has_unlisted_reports;
}
