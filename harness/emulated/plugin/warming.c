/* A fork of QEMU starts with the translations of its parent, which has run nothing past the entry.
 * So workers list the blocks that they translate, and the fork server translates them too.
 *
 * QEMU translates only what it is about to run. The agent sends the server to a block, and a signal
 * that we raise during the translation brings it back before the first instruction. */
#include "harness/emulated/plugin/plugin.h"

#include <signal.h>
#include <sys/mman.h>

#define SEEN_BITS (UINT64_C(1) << 25)

/* A bit for each address at which a block starts; distant addresses share one. */
static _Alignas(4096) _Atomic uint8_t seen[SEEN_BITS / 8];
static bool is_worker;
static uint32_t blocks_taken;
static uint64_t awaited;

bool warming_has_seen(uint64_t address)
{
    return seen[address % SEEN_BITS / 8] >> address % 8 & 1;
}

void warming_note_block(uint64_t address)
{
    /* A handler's block must be translated by a process that knows it for one. */
    if (is_worker && !warming_has_seen(address) && !signals_is_handler(address) &&
        trace_memory->new_block_count < NEW_BLOCKS)
        trace_memory->new_blocks[trace_memory->new_block_count++ % NEW_BLOCKS] = address;
    seen[address % SEEN_BITS / 8] |= (uint8_t)(1 << address % 8);

    if (awaited && address == awaited) {
        awaited = 0;
        raise(WARMING_SIGNAL);
    }
}

uint64_t warming_next_block(void)
{
    while (blocks_taken < trace_memory->new_block_count && blocks_taken < NEW_BLOCKS) {
        uint64_t address = trace_memory->new_blocks[blocks_taken++];
        /* A block that has a translation would run. */
        if (!warming_has_seen(address) && code_is_known(address))
            return awaited = address;
    }
    trace_memory->new_block_count = blocks_taken = 0;
    return awaited = 0;
}

void warming_on_flush(qemu_plugin_id_t id)
{
    (void)id;
    madvise((void *)seen, sizeof seen, MADV_DONTNEED);
}

void warming_after_fork(void)
{
    is_worker = true;
}
