/* Looks at each block as QEMU translates it, and picks its callback. QEMU holds a lock meanwhile. */
#include "harness/plugin/plugin.h"
#include "libdecode/x86/x86.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BUCKET_BITS 15
#define ENTRIES_PER_CHUNK 4096

/* Blocks are shared by all their translations and never freed, as a thread may point to one. */
struct entry {
    struct block block;
    struct entry *next;
};

static struct entry *_Atomic buckets[1 << BUCKET_BITS];

static _Noreturn void give_up(const char *reason)
{
    fprintf(stderr, "ptedge's plugin %s\n", reason);
    _exit(EXIT_FAILURE);
}

static struct entry *_Atomic *bucket_of(uint64_t address)
{
    return &buckets[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

static struct entry *new_entry(void)
{
    static struct entry *chunk;
    static size_t left;
    if (left == 0) {
        chunk = malloc(ENTRIES_PER_CHUNK * sizeof *chunk);
        if (!chunk)
            give_up("is out of memory");
        left = ENTRIES_PER_CHUNK;
    }
    return &chunk[ENTRIES_PER_CHUNK - left--];
}

static struct block *keep(struct block block)
{
    struct entry *_Atomic *bucket = bucket_of(block.start);
    for (struct entry *entry = *bucket; entry; entry = entry->next)
        if (entry->block.start == block.start && entry->block.end == block.end &&
            entry->block.target == block.target && entry->block.kind == block.kind)
            return &entry->block;
    struct entry *entry = new_entry();
    *entry = (struct entry){block, *bucket};
    *bucket = entry;
    return &entry->block;
}

bool translate_has_seen(uint64_t address)
{
    for (struct entry *entry = *bucket_of(address); entry; entry = entry->next)
        if (entry->block.start == address)
            return true;
    return false;
}

/* Of the far calls, only LCALL stays in user mode. */
static bool is_lcall(const uint8_t *bytes)
{
    while (*bytes != 0x9a && *bytes != 0xff && *bytes != 0x0f && *bytes != 0xf1 &&
           (*bytes < 0xcc || *bytes > 0xce))
        bytes++;
    return *bytes == 0x9a || *bytes == 0xff;
}

static struct block describe(const struct qemu_plugin_tb *tb)
{
    struct qemu_plugin_insn *last = qemu_plugin_tb_get_insn(tb, qemu_plugin_tb_n_insns(tb) - 1);
    uint64_t address = qemu_plugin_insn_vaddr(last);
    size_t size = qemu_plugin_insn_size(last);
    struct block block = {qemu_plugin_tb_vaddr(tb), address + size, address + size, END_DIRECT};

    struct x86_instruction instruction;
    enum ptedge_status status = x86_decode(guest_memory(address), size, address,
                                           guest.is_64_bit ? PTEDGE_MODE_64 : PTEDGE_MODE_32,
                                           &instruction);
    /* QEMU lists an instruction that it began and then left to the next block, as it crosses a
     * page, or that it found invalid, in which case the fault is at the block's end. */
    if (status == PTEDGE_END && address != block.start)
        block.end = block.target = address;
    if (status != PTEDGE_OK || instruction.kind == PTEDGE_CLASS_OTHER ||
        instruction.kind == PTEDGE_CLASS_PTWRITE)
        return block;

    if (instruction.direct) {
        block.target = instruction.target;
        block.kind = instruction.kind == PTEDGE_CLASS_CONDITIONAL ? END_CONDITIONAL : END_DIRECT;
    } else if (instruction.kind == PTEDGE_CLASS_FAR_CALL && !is_lcall(guest_memory(address))) {
        block.kind = END_KERNEL;
    } else {
        block.kind = END_INDIRECT;
    }
    return block;
}

static bool may_reach_traced_code(const struct block *block)
{
    return block->kind == END_INDIRECT || !code_is_known_untraced(block->target) ||
           (block->kind == END_CONDITIONAL && !code_is_known_untraced(block->end));
}

static void on_first_block(unsigned cpu, void *data)
{
    (void)cpu;
    static bool checked;
    const struct block *block = data;
    const void *registers = GUEST_REGISTERS();
    if (!checked && signals_instruction_pointer(registers) != block->start)
        give_up("cannot find the guest's registers in this QEMU");
    checked = true;
    trace_memory->started = 1;
    packets_enter(block, registers);
}

static qemu_block_callback *callback_for(const struct qemu_plugin_tb *tb, struct block *block)
{
    bool traced = code_is_traced(block->start);
    qemu_block_callback *callback = NULL;
    if (signals_is_handler(block->start))
        callback = signals_on_handler_block;
    else if (traced && qemu_plugin_tb_n_insns(tb) == 1 && block->kind == END_DIRECT &&
             block->target == block->end)
        callback = packets_on_lone_instruction;
    else if (traced)
        callback = packets_on_traced_block;
    else if (!getenv("SPARSE") || may_reach_traced_code(block))
        callback = packets_on_untraced_block;
    if (!traced)
        block->kind = END_OUTSIDE;
    return callback;
}

void translate_block(qemu_plugin_id_t id, struct qemu_plugin_tb *tb)
{
    (void)id;
    static bool started;
    void *host_address = qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(tb, 0));
    if (!host_address) { /* the vsyscall page, which QEMU only pretends to have */
        qemu_plugin_register_vcpu_tb_exec_cb(tb, packets_on_untraced_block, QEMU_PLUGIN_CB_NO_REGS,
                                             keep((struct block){.start = qemu_plugin_tb_vaddr(tb), .kind = END_OUTSIDE}));
        return;
    }
    if (!started)
        guest.base = (uintptr_t)host_address - qemu_plugin_tb_vaddr(tb);

    struct block block = describe(tb);
    qemu_block_callback *callback = callback_for(tb, &block);
    struct block *kept = keep(block);
    if (!started)
        callback = on_first_block;
    started = true;
    if (callback)
        qemu_plugin_register_vcpu_tb_exec_cb(tb, callback, QEMU_PLUGIN_CB_NO_REGS, kept);
}
