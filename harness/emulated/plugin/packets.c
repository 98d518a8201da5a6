/* Writes a thread's packets. This runs for every traced block, so it builds the few that it needs
 * in place, with no call and few branches. */
#include "harness/emulated/plugin/plugin.h"

#include "libdecode/packet/opcodes.h"

#include <string.h>

#define MODE_64 0x01
#define MODE_32 0x02

#define NO_BITS 1u /* the stop bit alone */
#define TNT_CAPACITY 6

/* More than is written between two looks at the limit. */
#define SLACK 128

#define OUTSIDE ((packed_block)END_OUTSIDE)

static THREAD_LOCAL struct packet_writer {
    packed_block last; /* the block that is running, whose end is not settled */
    uint8_t *bytes;    /* NULL until the stream begins */
    struct slot *slot;
    uint32_t head, room;
    uint32_t limit; /* `room`, or 0 while watching, so that the hot path has one test for both */
    uint32_t bits;  /* of the TNT packet at `head`, under their stop bit */
    uint64_t last_ip;
    const void *registers;
    bool muted, watching;
    struct slot no_slot; /* these two take the packets that nobody will read */
    uint8_t no_bytes[8 * SLACK];
} self;

static inline void publish(uint32_t head)
{
    self.head = head;
    atomic_store_explicit(&self.slot->head, head, memory_order_release);
}

static inline void put_bit(bool taken)
{
    uint32_t bits = self.bits * 2 + taken, full = bits >> TNT_CAPACITY, head = self.head;
    uint16_t packet_then_zero = (uint16_t)(bits * 2);
    self.bits = full ? NO_BITS : bits;
    memcpy(self.bytes + head, &packet_then_zero, sizeof packet_then_zero);
    publish(head + full);
}

/* Where the next packet goes, after any TNT packet that was growing. */
static inline uint32_t end_bits(void)
{
    uint32_t head = self.head + (self.bits != NO_BITS);
    self.bits = NO_BITS;
    return head;
}

static inline void put_ip(uint8_t opcode, uint64_t ip)
{
    uint64_t changed = ip ^ self.last_ip;
    uint32_t words = 1u + (changed >> 16 != 0) + (changed >> 32 != 0); /* also the IPBytes field */
    uint32_t head = end_bits(), end = head + 1 + 2 * words;
    uint8_t *bytes = self.bytes;
    self.last_ip = ip;
    bytes[head] = (uint8_t)(opcode | words << 5);
    memcpy(bytes + head + 1, &ip, sizeof ip);
    bytes[end] = 0;
    publish(end);
}

static void put_bytes(const uint8_t *bytes, uint32_t size)
{
    uint32_t head = end_bits();
    self.bytes[head + size] = 0;
    memcpy(self.bytes + head, bytes, size);
    publish(head + size);
}

static void put_mode(void)
{
    put_bytes((const uint8_t[]){OPCODE_MODE, guest.is_64_bit ? MODE_64 : MODE_32}, 2);
}

/* `running` is the block about to run, or OUTSIDE. */
static void put_psb(packed_block running)
{
    static const uint8_t psbend[] = {OPCODE_ESCAPE, ESCAPED_PSBEND};
    put_bytes((const uint8_t *)PSB_BYTES, PSB_SIZE);
    self.last_ip = 0;
    put_mode();
    if (running != OUTSIDE)
        put_ip(OPCODE_FUP, block_start(running));
    put_bytes(psbend, sizeof psbend);
}

static void begin_stream(void)
{
    struct slot *slot = self.muted ? NULL : slots_take();
    self.slot = slot ? slot : &self.no_slot;
    self.bytes = slot ? slots_bytes(slot) : self.no_bytes;
    self.room = (slot ? TRACE_SLOT_SIZE : (uint32_t)sizeof self.no_bytes) - SLACK;
    packets_watch(self.watching);
    self.bits = NO_BITS;
    self.bytes[0] = 0;
    publish(0);
    self.slot->state = SLOT_WRITING;
    put_psb(OUTSIDE);
    put_mode();
}

static __attribute__((noinline, cold)) void pass_limit(void)
{
    if (self.watching)
        crashes_watch_handler();
    if (self.head < self.room)
        return;
    publish(end_bits());
    if (self.slot != &self.no_slot)
        slots_ask(self.slot, SLOT_FULL);
    self.head = 0;
    put_psb(self.last);
}

static __attribute__((noinline)) void enable(uint64_t address, const void *registers)
{
    self.registers = registers;
    if (!self.bytes)
        begin_stream();
    put_ip(OPCODE_TIP_PGE, address);
}

static void disable(void)
{
    put_bytes((const uint8_t[]){OPCODE_TIP_PGD}, 1);
}

static void stop_before(uint64_t address)
{
    put_ip(OPCODE_FUP, address);
    disable();
}

/* Writes how `last` led to traced code at `address`. */
static inline void settle(packed_block last, uint64_t address, const void *registers)
{
    if (block_kind(last) == END_CONDITIONAL)
        put_bit(address != block_start(last) + block_size(last));
    else if (block_kind(last) == END_INDIRECT)
        put_ip(OPCODE_TIP, address);
    else if (block_kind(last) < END_DIRECT)
        enable(address, registers);
}

static inline void enter(packed_block block, const void *registers)
{
    packed_block last = self.last;
    self.last = block;
    settle(last, block_start(block), registers);
    if (self.head >= self.limit)
        pass_limit();
}

static __attribute__((noinline)) void leave_for(uint64_t address)
{
    if (block_kind(self.last) == END_KERNEL)
        disable();
    else if (self.last != OUTSIDE)
        put_ip(OPCODE_TIP_PGD, address);
    self.last = OUTSIDE;
    if (self.watching)
        crashes_watch_handler();
}

void packets_on_traced_block(unsigned cpu, void *data)
{
    (void)cpu;
    enter((packed_block)data, GUEST_REGISTERS());
}

void packets_on_lone_instruction(unsigned cpu, void *data)
{
    (void)cpu;
    packed_block block = (packed_block)data;
    if (block_holds(self.last, block_start(block)))
        self.last = block;
    else
        enter(block, GUEST_REGISTERS());
}

void packets_on_untraced_block(unsigned cpu, void *data)
{
    (void)cpu;
    if (__builtin_expect(self.last != OUTSIDE || self.watching, false))
        leave_for(block_start((packed_block)data));
}

void packets_enter(packed_block block, const void *registers)
{
    if (block_kind(block) == END_OUTSIDE)
        leave_for(block_start(block));
    else
        enter(block, registers);
}

void packets_leave(void)
{
    if (self.last != OUTSIDE)
        disable();
    self.last = OUTSIDE;
}

void packets_watch(bool on)
{
    self.watching = on;
    self.limit = on ? 0 : self.room;
}

bool packets_are_muted(void)
{
    return self.muted;
}

uint64_t packets_interrupt(uint64_t address, bool fault)
{
    if (self.last == OUTSIDE)
        return address;
    /* QEMU lets a branch go to an address that is not canonical, but a CPU faults at the branch. */
    if (fault && block_kind(self.last) == END_INDIRECT && block_start(address << 16) != address)
        address = block_last_instruction(self.last);
    /* Only a fault stops a block part-way; a repeated string instruction ends it with no packet. */
    if (!(fault && block_holds(self.last, address))) {
        if (block_kind(self.last) == END_KERNEL || !code_is_known_traced(address)) {
            leave_for(address);
            return address;
        }
        settle(self.last, address, self.registers);
    }
    stop_before(address);
    self.last = OUTSIDE;
    return address;
}

void packets_close(bool muted)
{
    packets_leave();
    if (self.bytes)
        self.slot->state = SLOT_CLOSED;
    self.bytes = NULL;
    self.muted = muted;
}

void packets_forget(void)
{
    self.bytes = NULL;
    self.last = OUTSIDE;
}

const void *packets_registers(void)
{
    return self.registers;
}
