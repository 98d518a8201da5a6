/* A plugin for qemu-user that writes the packets which a CPU would, with address filters on the
 * chosen modules and return compression off.
 *
 * A callback at the start of each traced block settles how the block before it ended. Outside the
 * chosen modules the callback only notices that traced code was left, and where for.
 */
#ifndef HARNESS_EMULATED_PLUGIN_PLUGIN_H
#define HARNESS_EMULATED_PLUGIN_PLUGIN_H

#include "harness/common/hypercall.h"
#include "harness/common/protocol.h"
#include "harness/emulated/plugin/qemu.h"
#include "harness/emulated/trace_memory.h"

#include <stdbool.h>
#include <string.h>
#include <sys/types.h>

#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

struct guest_layout {
    bool is_64_bit;
    uint64_t base; /* a guest address plus this is the host address */
    uint64_t vdso; /* 0 before QEMU 8.2 */
};

extern struct guest_layout guest;

static inline void *guest_memory(uint64_t address)
{
    return (void *)(uintptr_t)(address + guest.base);
}

static inline uint64_t guest_word_size(void)
{
    return guest.is_64_bit ? 8 : 4;
}

static inline uint64_t guest_read_word(uint64_t address)
{
    uint64_t word = 0;
    memcpy(&word, guest_memory(address), guest_word_size());
    return word;
}

/* QEMU 7 gives plugins no registers. Generated code keeps a pointer to them in RBP, which a block
 * callback finds saved in its own frame. The first block checks that this holds. */
#define GUEST_REGISTERS() (*(const void **)__builtin_frame_address(0))

enum block_end {
    END_OUTSIDE, /* the block is not traced */
    END_CONDITIONAL,
    END_INDIRECT,
    END_KERNEL, /* a system call or a software interrupt */
    END_DIRECT, /* from here on, no packet is needed */
    END_NO_BRANCH,
};

/* One word, so that a callback gets all of it as its argument and has no cache line to fetch: 48
 * bits of address, 13 of size, as QEMU keeps a block within two pages, and 3 of enum block_end. */
typedef uint64_t packed_block;

static inline packed_block block_pack(uint64_t start, uint64_t end, enum block_end kind)
{
    return start << 16 | (end - start) << 3 | kind;
}

static inline uint64_t block_start(packed_block block)
{
    return (uint64_t)((int64_t)block >> 16);
}

static inline uint64_t block_size(packed_block block)
{
    return (uint16_t)block >> 3;
}

static inline enum block_end block_kind(packed_block block)
{
    return (enum block_end)(block & 7);
}

static inline bool block_holds(packed_block block, uint64_t address)
{
    return address - block_start(block) < block_size(block);
}

/* plugin.c */

/* Has QEMU translate everything again. */
void plugin_retranslate(void);

/* translate.c */

void translate_block(qemu_plugin_id_t id, struct qemu_plugin_tb *tb);
uint64_t block_last_instruction(packed_block block);

/* warming.c */

void warming_note_block(uint64_t address);

/* Whether a block that starts here has been translated. Never false in error. */
bool warming_has_seen(uint64_t address);

/* The next one for the fork server to translate, or 0. */
uint64_t warming_next_block(void);
void warming_on_flush(qemu_plugin_id_t id);
void warming_after_fork(void);

/* packets.c: each acts on the calling thread. */

qemu_block_callback packets_on_traced_block, packets_on_untraced_block;
void packets_enter(packed_block block, const void *registers);

/* As packets_enter, but `block` may be an instruction of the last block, run again alone. */
qemu_block_callback packets_on_lone_instruction;

/* The thread is in the kernel. */
void packets_leave(void);

/* A signal stopped the thread before `address`. With `fault`, the instruction there raised it.
 * Returns where a CPU would have stopped. */
uint64_t packets_interrupt(uint64_t address, bool fault);

/* While this is on, each block calls crashes_watch_handler. */
void packets_watch(bool on);
bool packets_are_muted(void);

/* Ends the stream. The next traced block begins another, which is thrown away if `muted`. */
void packets_close(bool muted);

/* In a new child: the stream is the parent's. */
void packets_forget(void);

/* The thread's registers, or NULL if it has never been in traced code. */
const void *packets_registers(void);

/* slots.c: the memory shared with the harness. */

extern struct trace_memory *trace_memory;

bool slots_connect(int keeper);
void slots_send(struct event event);

/* A slot in state SLOT_TAKEN, or NULL. */
struct slot *slots_take(void);
uint8_t *slots_bytes(const struct slot *slot);

/* Puts the slot in `state`, and returns the state that the harness changes it to. */
enum slot_state slots_ask(struct slot *slot, enum slot_state state);

/* code.c: which code is traced. */

/* Asks the harness if the mapping at `address` is new. */
bool code_is_traced(uint64_t address);
bool code_is_known(uint64_t address);
bool code_is_known_traced(uint64_t address);
void code_mapped(uint64_t address, uint64_t size, int fd, uint64_t offset);
void code_unmapped(uint64_t address, uint64_t size);
void code_after_fork(void);

/* signals.c */

uint64_t signals_instruction_pointer(const void *registers);
uint64_t signals_stack_pointer(const void *registers);
void signals_set_handler(uint64_t number, uint64_t address);
uint64_t signals_handler(int number);
bool signals_is_handler(uint64_t address);
qemu_block_callback signals_on_handler_block;

/* crashes.c: each acts on the calling thread. */

void crashes_note_signal_stack(uint64_t start, uint64_t size);

/* `frame` is the stack pointer at the handler's start. */
void crashes_enter_handler(int number, uint64_t address, uint64_t frame, const void *registers);

/* Notices that the handler has returned or jumped out. */
void crashes_watch_handler(void);
void crashes_forget_handler(void);

void crashes_before_exit(void);
void crashes_before_death(int number, uint64_t address, const struct fault *fault);
void crashes_before_kill(pid_t victim, uint64_t number);
void crashes_after_wait(pid_t child, int status);

/* changes.c */

void changes_note_effect(enum side_effect effect);
void changes_note_lasting(enum lasting_change change);
void changes_note_altered(uint64_t address, uint64_t size);
void changes_note_freed(uint64_t address, uint64_t size);
void changes_note_mapping(uint64_t address, uint64_t size, bool mapped);
void changes_note_advice(uint64_t address, uint64_t size);
void changes_note_break(uint64_t address);
void changes_save(struct save_request *request);
void changes_report(struct run_changes *report);
void changes_restore(int pagemap);
void changes_after_fork(void);

/* placement.c */

/* Whether the system call that this thread is about to make leaves an address to the kernel. */
void placement_want(bool want);
void placement_note(uint64_t address, uint64_t size, bool mapped);
void placement_after_fork(void);

/* syscalls.c */

void syscalls_register(qemu_plugin_id_t id);
void syscalls_after_fork(void);

/* The call that this thread is making, as struct event has it. */
int syscalls_to_blame(void);

#endif
