/* Packets: reading, writing, and finding the PSBs. */
#ifndef PTEDGE_PACKET_H
#define PTEDGE_PACKET_H

#include "config.h"

#include <stdbool.h>

enum ptedge_packet_type {
    PTEDGE_PACKET_PAD,
    PTEDGE_PACKET_PSB,
    PTEDGE_PACKET_PSBEND,
    PTEDGE_PACKET_TNT8,
    PTEDGE_PACKET_TNT64,
    PTEDGE_PACKET_TIP,
    PTEDGE_PACKET_TIP_PGE,
    PTEDGE_PACKET_TIP_PGD,
    PTEDGE_PACKET_FUP,
    PTEDGE_PACKET_MODE_EXEC,
    PTEDGE_PACKET_MODE_TSX,
    PTEDGE_PACKET_PIP,
    PTEDGE_PACKET_VMCS,
    PTEDGE_PACKET_CBR,
    PTEDGE_PACKET_TSC,
    PTEDGE_PACKET_TMA,
    PTEDGE_PACKET_MTC,
    PTEDGE_PACKET_CYC,
    PTEDGE_PACKET_STOP,
    PTEDGE_PACKET_OVF,
    PTEDGE_PACKET_MNT,
    PTEDGE_PACKET_EXSTOP,
    PTEDGE_PACKET_MWAIT,
    PTEDGE_PACKET_PWRE,
    PTEDGE_PACKET_PWRX,
    PTEDGE_PACKET_PTW,
    PTEDGE_PACKET_CFE,
    PTEDGE_PACKET_EVD,
    PTEDGE_PACKET_TRIG,
    PTEDGE_PACKET_BBP,
    PTEDGE_PACKET_BIP,
    PTEDGE_PACKET_BEP,
    PTEDGE_PACKET_INVALID, /* bytes to skip: an erratum's, or those that `unknown_packet` sized */
};

/* How much of an address a packet holds. The values are the IPBytes field. */
enum ptedge_ip_form {
    PTEDGE_IP_SUPPRESSED = 0,
    PTEDGE_IP_UPDATE_16 = 1,
    PTEDGE_IP_UPDATE_32 = 2,
    PTEDGE_IP_SIGNED_48 = 3,
    PTEDGE_IP_UPDATE_48 = 4,
    PTEDGE_IP_FULL = 6,
};

#define PTEDGE_PACKET_MAX_SIZE 16

/* A packet's fields, named as in Intel's manual. `ip` in a payload says that a FUP follows. */
struct ptedge_packet {
    enum ptedge_packet_type type;
    uint8_t size;
    __extension__ union {
        struct {
            uint64_t bits;
            uint8_t count;
        } tnt; /* the oldest branch is bit count - 1 */
        struct {
            uint64_t bits;
            enum ptedge_ip_form form;
        } ip; /* TIP, TIP.PGE, TIP.PGD, FUP */
        struct {
            bool cs_l, cs_d, interrupts;
        } exec;
        struct {
            bool in_transaction, aborted;
        } tsx;
        struct {
            uint64_t cr3;
            bool non_root;
        } pip;
        struct {
            uint16_t ctc, fast_counter;
        } tma;
        struct {
            bool ip;
        } exstop, bep;
        struct {
            uint32_t hints, extensions;
        } mwait;
        struct {
            uint8_t state, sub_state;
            bool hardware;
        } pwre;
        struct {
            uint8_t last, deepest;
            bool interrupt, store, autonomous;
        } pwrx;
        struct {
            uint64_t payload;
            uint8_t bytes;
            bool ip;
        } ptw;
        struct {
            uint8_t type, vector;
            bool ip;
        } cfe;
        struct {
            uint64_t payload;
            uint8_t type;
        } evd;
        struct {
            uint16_t count;
            uint8_t vector;
            bool ip, has_count, multiple;
        } trig;
        struct {
            uint8_t type, item_bytes;
        } bbp;
        struct {
            uint64_t payload;
            uint8_t id, bytes;
        } bip;
        uint64_t value; /* VMCS base, CBR, TSC, MTC, CYC, MNT */
    };
};

/* Writes a packet and returns its size, or 0 if a field is out of range. `size` is not read. Of an
 * address, the bits that its form leaves out are ignored. */
PTEDGE_API size_t ptedge_packet_encode(const struct ptedge_packet *packet,
                                       uint8_t out[PTEDGE_PACKET_MAX_SIZE]);

/* Which PSB an iterator moves to. */
enum ptedge_sync {
    PTEDGE_SYNC_FORWARD,  /* the next one; for a new iterator, the first */
    PTEDGE_SYNC_BACKWARD, /* the last one before the position; for a new iterator, the last */
    PTEDGE_SYNC_AT,       /* the one at a given offset */
};

typedef struct ptedge_packets ptedge_packets;

/* An iterator over the packets of `trace`, which must outlive it. `config` may be NULL. Sync or
 * seek before reading. Returns NULL if out of memory. */
PTEDGE_API ptedge_packets *ptedge_packets_new(const void *trace, size_t size,
                                              const struct ptedge_config *config);
PTEDGE_API void ptedge_packets_free(ptedge_packets *packets);

/* Moves to a PSB; `offset` serves PTEDGE_SYNC_AT only. Returns PTEDGE_END if there is no more, or
 * PTEDGE_ERROR_NO_SYNC if there is none at `offset`, and then stays where it was. */
PTEDGE_API enum ptedge_status ptedge_packets_sync(ptedge_packets *packets, enum ptedge_sync how,
                                                  uint64_t offset);

/* Moves to an offset where the caller knows a packet to start: that of a trace with no PSB, or
 * the end of a packet that only the caller can parse. */
PTEDGE_API enum ptedge_status ptedge_packets_seek(ptedge_packets *packets, uint64_t offset);

/* Reads a packet. After an error, or PTEDGE_END, the iterator has not moved. */
PTEDGE_API enum ptedge_status ptedge_packets_next(ptedge_packets *packets,
                                                  struct ptedge_packet *packet);

/* The offset of the next packet, and that of the last sync or seek. */
PTEDGE_API uint64_t ptedge_packets_offset(const ptedge_packets *packets);
PTEDGE_API uint64_t ptedge_packets_sync_offset(const ptedge_packets *packets);

#endif
