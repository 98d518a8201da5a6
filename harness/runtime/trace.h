/* A thread's stream of packets, and its requests to ptedge. Translations write most packets
 * themselves; these functions write the rest. */
#ifndef HARNESS_RUNTIME_TRACE_H
#define HARNESS_RUNTIME_TRACE_H

#include "harness/runtime/thread.h"
#include "libdecode/packet/opcodes.h"

/* An IP packet as one word, with the zero that follows it. */
static inline uint64_t ip_packet(uint8_t opcode, uint64_t ip)
{
    return (ip << 16 >> 8) | opcode | 3 << 5;
}

/* The TNT packet for some branches that were not taken, and perhaps one that was. */
static inline uint8_t tnt_packet(unsigned not_taken, bool then_taken)
{
    return (uint8_t)(then_taken ? (2u << not_taken | 1) << 1 : 2u << not_taken);
}

/* Translations use the bytes just past the cursor as scratch space: to spill two registers, and to
 * name an indirect branch's exit. The highest is written first, so only that meets the guard page.
 */
#define SCRATCH_EXIT 12
#define SCRATCH_SECOND 16
#define SCRATCH_FIRST 24
#define SCRATCH_END 32

void trace_connect(void);

/* A stream that trace_open can be given. NULL if there is none. */
struct stream *trace_take_stream(void);

/* Without `taken` it takes one. If there is none left, the process is detached. */
void trace_open(struct thread *thread, struct stream *taken);
void trace_close(struct thread *thread);

void trace_make_room(struct thread *thread);

void trace_tnt(struct thread *thread, uint8_t packet);
void trace_ip(struct thread *thread, uint8_t opcode, uint64_t ip);

/* Takes back the last branch's bit. */
void trace_retract_bit(struct thread *thread);

/* Each does nothing unless the thread is tracing. It stops before the instruction at guest.ip, or
 * in the kernel. */
void trace_interrupt(struct thread *thread);
void trace_enter_kernel(struct thread *thread);

/* Fill the request, and ask. The answer is in the request. */
struct request *trace_request(const struct thread *thread);
void trace_ask(struct thread *thread, enum request_kind kind);

void trace_tell(struct thread *thread, enum request_kind kind, const char *text);

#endif
