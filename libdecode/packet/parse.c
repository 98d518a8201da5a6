#include "libdecode/packet/parse.h"
#include "libdecode/packet/opcodes.h"

#include <endian.h>
#include <string.h>

/* The type and size of each packet that starts with OPCODE_ESCAPE, by its second byte. */
static const struct {
    uint8_t type, size;
} escaped[256] = {
    [ESCAPED_CBR] = {PTEDGE_PACKET_CBR, 4},
    [ESCAPED_PTW] = {PTEDGE_PACKET_PTW, 6},
    [ESCAPED_PTW | FUP_FOLLOWS] = {PTEDGE_PACKET_PTW, 6},
    [ESCAPED_PTW | 0x20] = {PTEDGE_PACKET_PTW, 10},
    [ESCAPED_PTW | 0x20 | FUP_FOLLOWS] = {PTEDGE_PACKET_PTW, 10},
    [ESCAPED_CFE] = {PTEDGE_PACKET_CFE, 4},
    [ESCAPED_PWRE] = {PTEDGE_PACKET_PWRE, 4},
    [ESCAPED_PSBEND] = {PTEDGE_PACKET_PSBEND, 2},
    [ESCAPED_BEP] = {PTEDGE_PACKET_BEP, 2},
    [ESCAPED_BEP | FUP_FOLLOWS] = {PTEDGE_PACKET_BEP, 2},
    [ESCAPED_PIP] = {PTEDGE_PACKET_PIP, 8},
    [ESCAPED_EVD] = {PTEDGE_PACKET_EVD, 11},
    [ESCAPED_EXSTOP] = {PTEDGE_PACKET_EXSTOP, 2},
    [ESCAPED_EXSTOP | FUP_FOLLOWS] = {PTEDGE_PACKET_EXSTOP, 2},
    [ESCAPED_BBP] = {PTEDGE_PACKET_BBP, 3},
    [ESCAPED_TMA] = {PTEDGE_PACKET_TMA, 7},
    [ESCAPED_PSB] = {PTEDGE_PACKET_PSB, PSB_SIZE},
    [ESCAPED_STOP] = {PTEDGE_PACKET_STOP, 2},
    [ESCAPED_PWRX] = {PTEDGE_PACKET_PWRX, 7},
    [ESCAPED_TNT64] = {PTEDGE_PACKET_TNT64, 8},
    [ESCAPED_MWAIT] = {PTEDGE_PACKET_MWAIT, 10},
    [ESCAPED_MNT] = {PTEDGE_PACKET_MNT, 11},
    [ESCAPED_VMCS] = {PTEDGE_PACKET_VMCS, 7},
    [ESCAPED_OVF] = {PTEDGE_PACKET_OVF, 2},
};

static inline uint64_t read_number(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;

    memcpy(&value, bytes, size);
    return le64toh(value);
}

static inline enum ptedge_status frame(struct ptedge_packet *packet, enum ptedge_packet_type type,
                                       size_t needed, size_t size)
{
    packet->type = type;
    packet->size = (uint8_t)needed;
    return size < needed ? PTEDGE_END : PTEDGE_OK;
}

/* The highest set bit of `marked` ends the branch bits. */
static inline void set_tnt(struct ptedge_packet *packet, uint64_t marked)
{
    packet->tnt.count = (uint8_t)(63 - __builtin_clzll(marked));
    packet->tnt.bits = marked ^ UINT64_C(1) << packet->tnt.count;
}

static inline enum ptedge_status parse_ip(const uint8_t *bytes, size_t size,
                                          enum ptedge_packet_type type,
                                          struct ptedge_packet *packet)
{
    int payload = ip_payload_size(bytes[0] >> 5);

    if (payload < 0)
        return PTEDGE_ERROR_PACKET;
    if (frame(packet, type, 1 + (size_t)payload, size) != PTEDGE_OK)
        return PTEDGE_END;
    packet->ip.form = (enum ptedge_ip_form)(bytes[0] >> 5);
    if (size > 8) /* two shifts, as the payload may have all 64 bits */
        packet->ip.bits = read_number(bytes + 1, 8) & ~(UINT64_MAX << 4 * payload << 4 * payload);
    else
        packet->ip.bits = read_number(bytes + 1, (size_t)payload);
    return PTEDGE_OK;
}

static enum ptedge_status parse_cyc(const uint8_t *bytes, size_t size, uint32_t errata,
                                    struct ptedge_packet *packet)
{
    size_t used = 1;

    packet->value = bytes[0] >> 3;
    for (bool more = bytes[0] & 4; more; more = bytes[used++] & 1) {
        if (used == size)
            return PTEDGE_END;
        if (used == CYC_MAX_SIZE)
            return PTEDGE_ERROR_PACKET;
        packet->value |= (uint64_t)(bytes[used] >> 1) << (7 * used - 2);
    }
    /* An OVF that cut a CYC short reads as that CYC's tail and a second CYC. Real CYCs come in
     * pairs only when the counter wraps, and then the first is far larger. */
    if (errata & PTEDGE_SKD007 && used == 2 && bytes[1] == OPCODE_ESCAPE) {
        if (size == 2)
            return PTEDGE_END;
        if (bytes[2] == ESCAPED_OVF)
            return frame(packet, PTEDGE_PACKET_OVF, 3, size);
    }
    return frame(packet, PTEDGE_PACKET_CYC, used, size);
}

static enum ptedge_status parse_mode(const uint8_t *bytes, size_t size,
                                     struct ptedge_packet *packet)
{
    if (size < 2)
        return PTEDGE_END;
    switch (bytes[1] >> 5) {
    case 0:
        packet->exec.cs_l = bytes[1] & 1;
        packet->exec.cs_d = bytes[1] & 2;
        packet->exec.interrupts = bytes[1] & 4;
        return frame(packet, PTEDGE_PACKET_MODE_EXEC, 2, size);
    case 1:
        packet->tsx.in_transaction = bytes[1] & 1;
        packet->tsx.aborted = bytes[1] & 2;
        return frame(packet, PTEDGE_PACKET_MODE_TSX, 2, size);
    default:
        return PTEDGE_ERROR_PACKET;
    }
}

static enum ptedge_status parse_trig(const uint8_t *bytes, size_t size,
                                     struct ptedge_packet *packet)
{
    if (size < 2 || frame(packet, PTEDGE_PACKET_TRIG, bytes[1] & 0x40 ? 5 : 3, size) != PTEDGE_OK)
        return PTEDGE_END;
    packet->trig.ip = bytes[1] & FUP_FOLLOWS;
    packet->trig.has_count = bytes[1] & 0x40;
    packet->trig.multiple = bytes[1] & 0x20;
    packet->trig.vector = bytes[2];
    packet->trig.count = packet->trig.has_count ? (uint16_t)read_number(bytes + 3, 2) : 0;
    return PTEDGE_OK;
}

/* A packet that is one opcode byte and a number. */
static enum ptedge_status parse_value(const uint8_t *bytes, size_t size,
                                      enum ptedge_packet_type type, size_t payload,
                                      struct ptedge_packet *packet)
{
    if (frame(packet, type, 1 + payload, size) != PTEDGE_OK)
        return PTEDGE_END;
    packet->value = read_number(bytes + 1, payload);
    return PTEDGE_OK;
}

static enum ptedge_status parse_tma(const uint8_t *bytes, size_t size, uint32_t errata,
                                    struct ptedge_packet *packet)
{
    packet->tma.ctc = (uint16_t)read_number(bytes + 2, 2);
    packet->tma.fast_counter = (uint16_t)read_number(bytes + 5, 2);
    if (!bytes[4] && bytes[6] <= 1)
        return PTEDGE_OK;
    if (errata & PTEDGE_SKZ84)
        return frame(packet, PTEDGE_PACKET_INVALID, packet->size + 1U, size);
    return PTEDGE_ERROR_PACKET;
}

static void read_power_payload(const uint8_t *payload, struct ptedge_packet *packet)
{
    if (packet->type == PTEDGE_PACKET_MWAIT) {
        packet->mwait.hints = (uint32_t)read_number(payload, 4);
        packet->mwait.extensions = (uint32_t)read_number(payload + 4, 4);
    } else if (packet->type == PTEDGE_PACKET_PWRE) {
        /* The CPU sets bit 7; libipt's encoder sets bit 3, which is otherwise reserved. */
        packet->pwre.hardware = payload[0] & 0x88;
        packet->pwre.state = payload[1] >> 4;
        packet->pwre.sub_state = payload[1] & 0xf;
    } else {
        packet->pwrx.last = payload[0] >> 4;
        packet->pwrx.deepest = payload[0] & 0xf;
        packet->pwrx.interrupt = payload[1] & 1;
        packet->pwrx.store = payload[1] & 4;
        packet->pwrx.autonomous = payload[1] & 8;
    }
}

/* For the escaped packets in which every payload is valid. */
static void read_escaped_payload(const uint8_t *bytes, struct ptedge_packet *packet)
{
    const uint8_t *payload = bytes + 2;

    switch (packet->type) {
    case PTEDGE_PACKET_CBR:
        packet->value = payload[0];
        break;
    case PTEDGE_PACKET_PIP:
        packet->pip.cr3 = read_number(payload, 6) >> 1 << 5;
        packet->pip.non_root = payload[0] & 1;
        break;
    case PTEDGE_PACKET_VMCS:
        packet->value = read_number(payload, 5) << 12;
        break;
    case PTEDGE_PACKET_MNT:
        packet->value = read_number(payload + 1, 8);
        break;
    case PTEDGE_PACKET_EXSTOP:
    case PTEDGE_PACKET_BEP:
        packet->exstop.ip = bytes[1] & FUP_FOLLOWS;
        break;
    case PTEDGE_PACKET_MWAIT:
    case PTEDGE_PACKET_PWRE:
    case PTEDGE_PACKET_PWRX:
        read_power_payload(payload, packet);
        break;
    case PTEDGE_PACKET_PTW:
        packet->ptw.bytes = (uint8_t)(packet->size - 2);
        packet->ptw.payload = read_number(payload, packet->ptw.bytes);
        packet->ptw.ip = bytes[1] & FUP_FOLLOWS;
        break;
    case PTEDGE_PACKET_CFE:
        packet->cfe.type = payload[0] & 0x1f;
        packet->cfe.ip = payload[0] & FUP_FOLLOWS;
        packet->cfe.vector = payload[1];
        break;
    case PTEDGE_PACKET_EVD:
        packet->evd.type = payload[0] & 0x3f;
        packet->evd.payload = read_number(payload + 1, 8);
        break;
    case PTEDGE_PACKET_BBP:
        packet->bbp.type = payload[0] & 0x1f;
        packet->bbp.item_bytes = payload[0] & 0x80 ? 4 : 8;
        break;
    default:
        break;
    }
}

static enum ptedge_status parse_escaped(const uint8_t *bytes, size_t size, uint32_t errata,
                                        struct ptedge_packet *packet)
{
    if (size < 2)
        return PTEDGE_END;
    if (!escaped[bytes[1]].size)
        return (bytes[1] & 0x1f) == ESCAPED_PTW ? PTEDGE_ERROR_PACKET : PTEDGE_ERROR_OPCODE;
    if (bytes[1] == ESCAPED_MNT && size > 2 && bytes[2] != MNT_THIRD_BYTE)
        return PTEDGE_ERROR_OPCODE;
    if (frame(packet, escaped[bytes[1]].type, escaped[bytes[1]].size, size) != PTEDGE_OK)
        return PTEDGE_END;

    switch (packet->type) {
    case PTEDGE_PACKET_PSB:
        return memcmp(bytes, PSB_BYTES, PSB_SIZE) == 0 ? PTEDGE_OK : PTEDGE_ERROR_PACKET;
    case PTEDGE_PACKET_TMA:
        return parse_tma(bytes, size, errata, packet);
    case PTEDGE_PACKET_TNT64:
        if (read_number(bytes + 2, 6) < 2)
            return PTEDGE_ERROR_PACKET;
        set_tnt(packet, read_number(bytes + 2, 6));
        return PTEDGE_OK;
    default:
        read_escaped_payload(bytes, packet);
        return PTEDGE_OK;
    }
}

/* Out of line, so that the common packets need no stack frame. */
__attribute__((noinline)) static enum ptedge_status
parse_rare(const uint8_t *bytes, size_t size, uint32_t errata, struct ptedge_packet *packet)
{
    if ((bytes[0] & 3) == OPCODE_CYC)
        return parse_cyc(bytes, size, errata, packet);
    switch (bytes[0]) {
    case OPCODE_ESCAPE:
        return parse_escaped(bytes, size, errata, packet);
    case OPCODE_MTC:
        return parse_value(bytes, size, PTEDGE_PACKET_MTC, 1, packet);
    case OPCODE_TSC:
        return parse_value(bytes, size, PTEDGE_PACKET_TSC, 7, packet);
    case OPCODE_MODE:
        return parse_mode(bytes, size, packet);
    case OPCODE_TRIG:
        return parse_trig(bytes, size, packet);
    default:
        return PTEDGE_ERROR_OPCODE;
    }
}

static inline enum ptedge_status parse_any(const uint8_t *bytes, size_t size, uint32_t errata,
                                           struct ptedge_packet *packet)
{
    uint8_t first = bytes[0];

    if (!(first & 1) && first > OPCODE_ESCAPE) {
        set_tnt(packet, first >> 1);
        return frame(packet, PTEDGE_PACKET_TNT8, 1, size);
    }
    if (first == OPCODE_PAD)
        return frame(packet, PTEDGE_PACKET_PAD, 1, size);
    switch (first & 0x1f) {
    case OPCODE_TIP:
        return parse_ip(bytes, size, PTEDGE_PACKET_TIP, packet);
    case OPCODE_TIP_PGE:
        return parse_ip(bytes, size, PTEDGE_PACKET_TIP_PGE, packet);
    case OPCODE_TIP_PGD:
        return parse_ip(bytes, size, PTEDGE_PACKET_TIP_PGD, packet);
    case OPCODE_FUP:
        return parse_ip(bytes, size, PTEDGE_PACKET_FUP, packet);
    default:
        return parse_rare(bytes, size, errata, packet);
    }
}

static bool may_appear_in_block(enum ptedge_packet_type type)
{
    switch (type) {
    case PTEDGE_PACKET_PAD:
    case PTEDGE_PACKET_TSC:
    case PTEDGE_PACKET_TMA:
    case PTEDGE_PACKET_MTC:
    case PTEDGE_PACKET_CYC:
    case PTEDGE_PACKET_CBR:
    case PTEDGE_PACKET_FUP:
    case PTEDGE_PACKET_MNT:
    case PTEDGE_PACKET_EXSTOP:
    case PTEDGE_PACKET_PWRE:
    case PTEDGE_PACKET_PWRX:
    case PTEDGE_PACKET_INVALID:
        return true;
    default:
        return false;
    }
}

static enum ptedge_status parse_bip(const uint8_t *bytes, size_t size, uint8_t item_bytes,
                                    struct ptedge_packet *packet)
{
    if (frame(packet, PTEDGE_PACKET_BIP, 1U + item_bytes, size) != PTEDGE_OK)
        return PTEDGE_END;
    packet->bip.id = bytes[0] >> 3;
    packet->bip.bytes = item_bytes;
    packet->bip.payload = read_number(bytes + 1, item_bytes);
    return PTEDGE_OK;
}

enum ptedge_status packet_parse(const uint8_t *bytes, size_t size, uint32_t errata,
                                uint8_t *item_bytes, struct ptedge_packet *packet)
{
    if (!size)
        return PTEDGE_END;
    if (*item_bytes && (bytes[0] & 7) == OPCODE_BIP)
        return parse_bip(bytes, size, *item_bytes, packet);

    enum ptedge_status status = parse_any(bytes, size, errata, packet);
    if (status != PTEDGE_OK)
        return status;
    if (packet->type == PTEDGE_PACKET_BBP)
        *item_bytes = packet->bbp.item_bytes;
    else if (*item_bytes && !may_appear_in_block(packet->type))
        *item_bytes = 0;
    return PTEDGE_OK;
}
