/* The packet encodings that all readers and writers of PT share. It includes nothing, as code that
 * runs in the target uses it too. */
#ifndef LIBDECODE_PACKET_OPCODES_H
#define LIBDECODE_PACKET_OPCODES_H

/* First bytes. An IP packet has its form in the top three bits. */
enum {
    OPCODE_PAD = 0x00,
    OPCODE_TIP_PGD = 0x01,
    OPCODE_ESCAPE = 0x02,
    OPCODE_CYC = 0x03, /* in the low two bits */
    OPCODE_BIP = 0x04, /* in the low three bits, inside a block */
    OPCODE_TIP = 0x0d,
    OPCODE_TIP_PGE = 0x11,
    OPCODE_TSC = 0x19,
    OPCODE_FUP = 0x1d,
    OPCODE_MTC = 0x59,
    OPCODE_MODE = 0x99,
    OPCODE_TRIG = 0xd9,
};

/* Second bytes, after OPCODE_ESCAPE. */
enum {
    ESCAPED_CBR = 0x03,
    ESCAPED_PTW = 0x12, /* in the low five bits */
    ESCAPED_CFE = 0x13,
    ESCAPED_PWRE = 0x22,
    ESCAPED_PSBEND = 0x23,
    ESCAPED_BEP = 0x33,
    ESCAPED_PIP = 0x43,
    ESCAPED_EVD = 0x53,
    ESCAPED_EXSTOP = 0x62,
    ESCAPED_BBP = 0x63,
    ESCAPED_TMA = 0x73,
    ESCAPED_PSB = 0x82,
    ESCAPED_STOP = 0x83,
    ESCAPED_PWRX = 0xa2,
    ESCAPED_TNT64 = 0xa3,
    ESCAPED_MWAIT = 0xc2,
    ESCAPED_MNT = 0xc3, /* followed by MNT_THIRD_BYTE */
    ESCAPED_VMCS = 0xc8,
    ESCAPED_OVF = 0xf3,
};

#define IP_OPCODE_BITS 0x1f
#define SHORT_TNT_BITS 6
#define MNT_THIRD_BYTE 0x88
#define FUP_FOLLOWS 0x80 /* the IP bit of EXSTOP, PTW, BEP, CFE and TRIG */
#define CYC_MAX_SIZE 9
#define PSB_SIZE 16
#define PSB_BYTES "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"

/* The payload size for an IPBytes field, or -1 if that value is reserved. */
static inline int ip_payload_size(unsigned form)
{
    static const int sizes[] = {0, 2, 4, 6, 6, -1, 8, -1};

    return form < 8 ? sizes[form] : -1;
}

static inline _Bool is_ip_opcode(unsigned first)
{
    return (1U << OPCODE_TIP | 1U << OPCODE_TIP_PGE | 1U << OPCODE_TIP_PGD | 1U << OPCODE_FUP) >>
               (first & IP_OPCODE_BITS) &
           1;
}

/* Outside a block of items. */
static inline _Bool is_short_tnt(unsigned first)
{
    return first % 2 == 0 && first > OPCODE_ESCAPE;
}

static inline unsigned short_tnt_count(unsigned packet)
{
    return 30 - (unsigned)__builtin_clz(packet);
}

#endif
