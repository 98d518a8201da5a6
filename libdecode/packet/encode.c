/* Calls nothing else in the library, so that the QEMU plugin can link this file alone. */
#include "libdecode/packet/opcodes.h"
#include "ptedge/packet.h"

#include <string.h>

static bool fits(uint64_t value, size_t bits)
{
    return bits >= 64 || !(value >> bits);
}

/* Appends a number of `bytes` bytes at `used`. Returns the new size, or 0 if it does not fit. */
static size_t put(uint8_t *out, size_t used, uint64_t value, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        out[used + i] = (uint8_t)(value >> 8 * i);
    return fits(value, 8 * bytes) ? used + bytes : 0;
}

static size_t plain(uint8_t *out, unsigned opcode, uint64_t payload, size_t bytes)
{
    out[0] = (uint8_t)opcode;
    return put(out, 1, payload, bytes);
}

static size_t escaped(uint8_t *out, unsigned opcode, uint64_t payload, size_t bytes)
{
    out[0] = OPCODE_ESCAPE;
    out[1] = (uint8_t)opcode;
    return put(out, 2, payload, bytes);
}

static unsigned flag(bool set, unsigned bit)
{
    return set ? bit : 0;
}

static size_t encode_tnt(const struct ptedge_packet *packet, uint8_t *out)
{
    bool is_short = packet->type == PTEDGE_PACKET_TNT8;
    unsigned count = packet->tnt.count;

    if (!count || count > (is_short ? 6 : 47) || !fits(packet->tnt.bits, count))
        return 0;
    uint64_t marked = packet->tnt.bits | UINT64_C(1) << count;
    return is_short ? put(out, 0, marked << 1, 1) : escaped(out, ESCAPED_TNT64, marked, 6);
}

static size_t encode_ip(const struct ptedge_packet *packet, unsigned opcode, uint8_t *out)
{
    int bytes = ip_payload_size(packet->ip.form);

    if (bytes < 0)
        return 0;
    plain(out, opcode | (unsigned)packet->ip.form << 5, packet->ip.bits, (size_t)bytes);
    return 1 + (size_t)bytes;
}

static size_t encode_cyc(uint64_t cycles, uint8_t *out)
{
    size_t used = 1;

    if (!fits(cycles, 7 * CYC_MAX_SIZE - 2))
        return 0;
    out[0] = (uint8_t)(OPCODE_CYC | cycles << 3 | flag(cycles >> 5, 4));
    for (cycles >>= 5; cycles; cycles >>= 7)
        out[used++] = (uint8_t)(cycles << 1 | flag(cycles >> 7, 1));
    return used;
}

static size_t encode_trig(const struct ptedge_packet *packet, uint8_t *out)
{
    out[0] = OPCODE_TRIG;
    out[1] = (uint8_t)(flag(packet->trig.ip, FUP_FOLLOWS) | flag(packet->trig.has_count, 0x40) |
                       flag(packet->trig.multiple, 0x20));
    out[2] = packet->trig.vector;
    return packet->trig.has_count ? put(out, 3, packet->trig.count, 2) : 3;
}

static size_t encode_pwre(const struct ptedge_packet *packet, uint8_t *out)
{
    uint64_t states = (uint64_t)packet->pwre.state << 4 | packet->pwre.sub_state;

    if (!fits(packet->pwre.sub_state, 4))
        return 0;
    return escaped(out, ESCAPED_PWRE, states << 8 | flag(packet->pwre.hardware, 0x80), 2);
}

static size_t encode_pwrx(const struct ptedge_packet *packet, uint8_t *out)
{
    uint64_t states = (uint64_t)packet->pwrx.last << 4 | packet->pwrx.deepest;
    uint64_t reasons = flag(packet->pwrx.interrupt, 1) | flag(packet->pwrx.store, 4) |
                       flag(packet->pwrx.autonomous, 8);

    if (!fits(packet->pwrx.last, 4) || !fits(packet->pwrx.deepest, 4))
        return 0;
    return escaped(out, ESCAPED_PWRX, reasons << 8 | states, 5);
}

static bool is_word_size(unsigned bytes)
{
    return bytes == 4 || bytes == 8;
}

/* The packets of PTWRITE, event tracing and PEBS. */
static size_t encode_data(const struct ptedge_packet *packet, uint8_t *out)
{
    unsigned head;

    switch (packet->type) {
    case PTEDGE_PACKET_PTW:
        head = ESCAPED_PTW | flag(packet->ptw.bytes == 8, 0x20) | flag(packet->ptw.ip, FUP_FOLLOWS);
        if (!is_word_size(packet->ptw.bytes))
            return 0;
        return escaped(out, head, packet->ptw.payload, packet->ptw.bytes);
    case PTEDGE_PACKET_CFE:
        escaped(out, ESCAPED_CFE, packet->cfe.type | flag(packet->cfe.ip, FUP_FOLLOWS), 1);
        return fits(packet->cfe.type, 5) ? put(out, 3, packet->cfe.vector, 1) : 0;
    case PTEDGE_PACKET_EVD:
        escaped(out, ESCAPED_EVD, packet->evd.type, 1);
        return fits(packet->evd.type, 6) ? put(out, 3, packet->evd.payload, 8) : 0;
    case PTEDGE_PACKET_BBP:
        if (!is_word_size(packet->bbp.item_bytes) || !fits(packet->bbp.type, 5))
            return 0;
        head = packet->bbp.type | flag(packet->bbp.item_bytes == 4, 0x80);
        return escaped(out, ESCAPED_BBP, head, 1);
    case PTEDGE_PACKET_BIP:
        if (!is_word_size(packet->bip.bytes) || !fits(packet->bip.id, 5))
            return 0;
        head = OPCODE_BIP | (unsigned)packet->bip.id << 3;
        return plain(out, head, packet->bip.payload, packet->bip.bytes);
    case PTEDGE_PACKET_BEP:
        return escaped(out, ESCAPED_BEP | flag(packet->bep.ip, FUP_FOLLOWS), 0, 0);
    default:
        return 0;
    }
}

/* The packets that describe the processor's state and time. */
static size_t encode_state(const struct ptedge_packet *packet, uint8_t *out)
{
    switch (packet->type) {
    case PTEDGE_PACKET_MODE_EXEC:
        return plain(out, OPCODE_MODE,
                     flag(packet->exec.cs_l, 1) | flag(packet->exec.cs_d, 2) |
                         flag(packet->exec.interrupts, 4),
                     1);
    case PTEDGE_PACKET_MODE_TSX:
        return plain(out, OPCODE_MODE,
                     0x20 | flag(packet->tsx.in_transaction, 1) | flag(packet->tsx.aborted, 2), 1);
    case PTEDGE_PACKET_PIP:
        if (packet->pip.cr3 & 0x1f)
            return 0;
        return escaped(out, ESCAPED_PIP, packet->pip.cr3 >> 4 | packet->pip.non_root, 6);
    case PTEDGE_PACKET_VMCS:
        return packet->value & 0xfff ? 0 : escaped(out, ESCAPED_VMCS, packet->value >> 12, 5);
    case PTEDGE_PACKET_CBR:
        return fits(packet->value, 8) ? escaped(out, ESCAPED_CBR, packet->value, 2) : 0;
    case PTEDGE_PACKET_TSC:
        return plain(out, OPCODE_TSC, packet->value, 7);
    case PTEDGE_PACKET_TMA:
        escaped(out, ESCAPED_TMA, packet->tma.ctc, 3);
        return fits(packet->tma.fast_counter, 9) ? put(out, 5, packet->tma.fast_counter, 2) : 0;
    case PTEDGE_PACKET_MTC:
        return plain(out, OPCODE_MTC, packet->value, 1);
    case PTEDGE_PACKET_CYC:
        return encode_cyc(packet->value, out);
    case PTEDGE_PACKET_MNT:
        return put(out, escaped(out, ESCAPED_MNT, MNT_THIRD_BYTE, 1), packet->value, 8);
    case PTEDGE_PACKET_EXSTOP:
        return escaped(out, ESCAPED_EXSTOP | flag(packet->exstop.ip, FUP_FOLLOWS), 0, 0);
    case PTEDGE_PACKET_MWAIT:
        return put(out, escaped(out, ESCAPED_MWAIT, packet->mwait.hints, 4),
                   packet->mwait.extensions, 4);
    case PTEDGE_PACKET_PWRE:
        return encode_pwre(packet, out);
    case PTEDGE_PACKET_PWRX:
        return encode_pwrx(packet, out);
    case PTEDGE_PACKET_TRIG:
        return encode_trig(packet, out);
    default:
        return encode_data(packet, out);
    }
}

size_t ptedge_packet_encode(const struct ptedge_packet *packet, uint8_t out[PTEDGE_PACKET_MAX_SIZE])
{
    switch (packet->type) {
    case PTEDGE_PACKET_TNT8:
    case PTEDGE_PACKET_TNT64:
        return encode_tnt(packet, out);
    case PTEDGE_PACKET_TIP:
        return encode_ip(packet, OPCODE_TIP, out);
    case PTEDGE_PACKET_TIP_PGE:
        return encode_ip(packet, OPCODE_TIP_PGE, out);
    case PTEDGE_PACKET_TIP_PGD:
        return encode_ip(packet, OPCODE_TIP_PGD, out);
    case PTEDGE_PACKET_FUP:
        return encode_ip(packet, OPCODE_FUP, out);
    case PTEDGE_PACKET_PAD:
        return plain(out, OPCODE_PAD, 0, 0);
    case PTEDGE_PACKET_PSB:
        memcpy(out, PSB_BYTES, sizeof PSB_BYTES - 1);
        return sizeof PSB_BYTES - 1;
    case PTEDGE_PACKET_PSBEND:
        return escaped(out, ESCAPED_PSBEND, 0, 0);
    case PTEDGE_PACKET_STOP:
        return escaped(out, ESCAPED_STOP, 0, 0);
    case PTEDGE_PACKET_OVF:
        return escaped(out, ESCAPED_OVF, 0, 0);
    default:
        return encode_state(packet, out);
    }
}
