/* Part of loops_avx2.c: what strip.c does one packet at a time, for the common packets.
 *
 * Any byte that looks like the first of a longer packet is a candidate. The true ones are those
 * that lie in no true one's payload, which a few rounds of bit operations settle for all at once.
 * Each pass is a loop of its own, as one long chain of operations would keep the CPU waiting. */
#include "libdecode/coverage/strip.h"
#include "libdecode/packet/parse.h"

/* A lane has a bit for so many bytes, and room above them for the payload of the last. */
#define LANE_BYTES 56
#define LANE_BITS ((UINT64_C(1) << LANE_BYTES) - 1)
#define LANES_AT_ONCE 32
#define STRIP_LOOKAHEAD 64

typedef uint64_t lanes __attribute__((vector_size(32)));

/* What a byte would be as the first of a packet. */
enum plane {
    PLANE_IP,   /* an IP packet with a payload */
    PLANE_4,    /* ... of 4 bytes or more; or else an MTC */
    PLANE_6,    /* ... of 6 bytes; or else one byte to drop: PAD or a short CYC */
    PLANE_RARE, /* none of these, and no other packet of one byte */
};

/* Each class of first bytes is all pairs of some low and some high nibbles. */
enum {
    IP = 0x80,
    P4 = 0x40,
    P6 = 0x20, /* the planes */
    MT = 0x10, /* MTC */
    PG = 0x08, /* TIP.PGE and TIP.PGD */
    TP = 0x04, /* TIP */
    N2 = 0x02, /* a TNT that ends in 2 */
    B1 = 0x01, /* any other packet of one byte */
};

LOOP_INLINE void store_plane(struct strip *strip, enum plane plane, size_t offset, __m256i bytes)
{
    int bits = _mm256_movemask_epi8(bytes);

    memcpy(strip->planes[plane] + offset / 8, &bits, sizeof bits);
}

LOOP_INLINE void classify(struct strip *strip, const uint8_t *stop)
{
    static const uint8_t by_low[16] = {
        B1, PG | IP | P4 | P6, N2, B1, B1, 0, B1, 0, B1, MT | P4, B1, B1,
        B1, TP | IP | P4 | P6, B1, 0};
    static const uint8_t by_high[16] = {B1 | PG | TP,
                                        B1 | N2 | PG,
                                        B1 | N2 | PG | TP | IP,
                                        B1 | N2 | PG | IP,
                                        B1 | N2 | PG | TP | IP | P4,
                                        B1 | N2 | PG | IP | P4 | MT,
                                        B1 | N2 | PG | TP | IP | P4 | P6,
                                        B1 | N2 | PG | IP | P4 | P6,
                                        B1 | N2,
                                        B1 | N2,
                                        B1 | N2,
                                        B1 | N2,
                                        B1 | N2,
                                        B1 | N2,
                                        B1 | N2,
                                        B1 | N2};
    static const uint8_t is_cyc[16] = {[OPCODE_CYC] = P6, [OPCODE_CYC | 8] = P6};
    const __m256i low = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)by_low));
    const __m256i high = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)by_high));
    const __m256i cyc = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)is_cyc));
    const __m256i nibble = _mm256_set1_epi8(0x0f), zero = _mm256_setzero_si256();
    const uint8_t *first = strip->first;
    size_t offset = (size_t)(strip->classified - first);

    for (; first + offset < stop; offset += 32) {
        __builtin_prefetch(first + offset + TRACE_PREFETCH_DISTANCE);
        __m256i bytes = load(first + offset), lows = bytes & nibble;
        __m256i class = _mm256_shuffle_epi8(low, lows) &
                        _mm256_shuffle_epi8(high, _mm256_srli_epi16(bytes, 4) & nibble);
        store_plane(strip, PLANE_IP, offset, class);
        store_plane(strip, PLANE_4, offset, _mm256_add_epi8(class, class));
        store_plane(strip, PLANE_6, offset,
                    _mm256_slli_epi16(class | _mm256_shuffle_epi8(cyc, lows), 2) |
                        _mm256_cmpeq_epi8(bytes, zero));
        store_plane(strip, PLANE_RARE, offset,
                    _mm256_cmpeq_epi8(class & _mm256_set1_epi8(MT | PG | TP | N2 | B1), zero));
    }
    strip->classified = first + offset;
}

LOOP_INLINE lanes load_lanes(const struct strip *strip, enum plane plane, size_t offset)
{
    const uint8_t *bits = strip->planes[plane] + offset / 8;

    return (lanes)_mm256_shuffle_epi8(
        _mm256_loadu2_m128i((const void *)(bits + 2 * LANE_BYTES / 8), (const void *)bits),
        _mm256_broadcastsi128_si256(
            _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, -1, 7, 8, 9, 10, 11, 12, 13, -1)));
}

/* The payloads of the candidates that are not `hidden`. */
LOOP_INLINE lanes payloads(lanes ip, lanes ip_4, lanes ip_6, lanes mtc, lanes hidden)
{
    lanes pairs = (ip & ~hidden) | (ip_4 & ~hidden) << 2 | (ip_6 & ~hidden) << 4;

    return (pairs | (mtc & ~hidden)) << 1 | pairs << 2;
}

/* Moves what reaches past each lane into the next. The last lane's is `*spill` for the next four.
 */
LOOP_INLINE lanes carry(lanes bits, lanes spilled, lanes *spill)
{
    *spill =
        (lanes)_mm256_permute4x64_epi64((__m256i)(bits >> LANE_BYTES), _MM_SHUFFLE(2, 1, 0, 3));
    return bits | (lanes)_mm256_blend_epi32((__m256i)*spill, (__m256i)spilled, 3);
}

LOOP_INLINE uint32_t nonzero_lanes(lanes bits)
{
    return (uint32_t)_mm256_movemask_pd((__m256d)(bits == 0)) ^ 0xf;
}

/* What the second pass finds. */
struct batch {
    uint64_t kept[LANES_AT_ONCE], starts[LANES_AT_ONCE];
    uint64_t ip_4[LANES_AT_ONCE], ip_6[LANES_AT_ONCE]; /* the starts with so many bytes, or more */
    uint32_t has_kept, has_4, has_6;                   /* a bit for each lane that has any */
    size_t lane_count, size;
};

/* Finds the packets from `skipped` bytes after `offset` on, up to the first that is rare or that
 * starts `most` or more bytes after `offset`. */
LOOP_INLINE void find_packets(const struct strip *strip, size_t offset, size_t skipped, size_t most,
                              struct batch *batch)
{
    const lanes firsts = {0, LANE_BYTES, 2 * LANE_BYTES, 3 * LANE_BYTES}, none = {0};
    lanes spilled = {(UINT64_C(1) << skipped) - 1}, spilled_drops = spilled, stops = none;
    uint32_t has_kept = 0, has_4 = 0, has_6 = 0, has_stops = 0;
    size_t lane = 0;

    for (; !has_stops; lane += 4, offset += 4 * LANE_BYTES) {
        lanes ip = load_lanes(strip, PLANE_IP, offset), four = load_lanes(strip, PLANE_4, offset),
              six = load_lanes(strip, PLANE_6, offset);
        lanes mtc = four & ~ip, ip_4 = four & ip, ip_6 = six & ip;
        lanes guess = payloads(ip, ip_4, ip_6, mtc, none), spill;
        lanes inside = carry(payloads(ip, ip_4, ip_6, mtc, guess), spilled, &spill);
        do {
            guess = inside;
            inside = carry(payloads(ip, ip_4, ip_6, mtc, guess), spilled, &spill);
        } while (!_mm256_testz_si256((__m256i)(inside ^ guess), (__m256i)(ip | mtc)));
        spilled = spill;
        lanes starts = ~inside & LANE_BITS;
        lanes drops =
            carry(((mtc | (six & ~ip)) & starts) | (mtc & starts) << 1, spilled_drops, &spill);
        spilled_drops = spill;
        lanes left =
            (lanes)_mm256_subs_epu16((__m256i)(none + most), (__m256i)(firsts + lane * LANE_BYTES));
        stops = starts & (load_lanes(strip, PLANE_RARE, offset) |
                          (lanes)_mm256_sllv_epi64((__m256i)~none, (__m256i)left));
        lanes before = (stops - 1) & ~stops & LANE_BITS, kept = ~drops & before;
        starts &= before;
        ip_4 &= starts;
        ip_6 &= starts;
        memcpy(batch->kept + lane, &kept, sizeof kept);
        memcpy(batch->starts + lane, &starts, sizeof starts);
        memcpy(batch->ip_4 + lane, &ip_4, sizeof ip_4);
        memcpy(batch->ip_6 + lane, &ip_6, sizeof ip_6);
        has_kept |= nonzero_lanes(kept) << lane;
        has_4 |= nonzero_lanes(ip_4) << lane;
        has_6 |= nonzero_lanes(ip_6) << lane;
        has_stops = nonzero_lanes(stops);
    }
    size_t last = (size_t)__builtin_ctz(has_stops);
    batch->lane_count = lane - 3 + last;
    batch->size = (batch->lane_count - 1) * LANE_BYTES + (size_t)__builtin_ctzll(stops[last]);
    batch->has_kept = has_kept & low_bits(batch->lane_count);
    batch->has_4 = has_4 & low_bits(batch->lane_count);
    batch->has_6 = has_6 & low_bits(batch->lane_count);
}

LOOP_INLINE uint8_t *copy_kept(const uint64_t *picks, const uint8_t *in, const struct batch *batch,
                               uint8_t *out)
{
    for (const uint64_t *lane = batch->kept, *end = lane + batch->lane_count; lane != end;
         lane++, in += LANE_BYTES) {
#pragma GCC unroll 7
        for (size_t i = 0; i < LANE_BYTES / 8; i++) {
            size_t bits = ((const uint8_t *)lane)[i];
            _mm_storeu_si64(
                out, _mm_shuffle_epi8(_mm_loadu_si64(in + 8 * i), _mm_loadu_si64(picks + bits)));
            out += __builtin_popcountll(bits);
        }
    }
    return out;
}

/* The last IP after the last of some packets. */
LOOP_INLINE uint64_t apply_last(const uint8_t *in, const uint64_t *starts, uint32_t has_any,
                                uint64_t last_ip)
{
    size_t lane = 31 - (size_t)__builtin_clz(has_any | 1);
    uint64_t ip = packet_expand_bytes(
        in + lane * LANE_BYTES + 63 - __builtin_clzll(starts[lane] | 1), last_ip);

    return last_ip ^ ((ip ^ last_ip) & -(uint64_t)(has_any != 0));
}

LOOP_TARGET static void strip_bytes(struct strip *strip, const uint8_t *stop)
{
    const size_t longest = LANES_AT_ONCE * LANE_BYTES - PTEDGE_PACKET_MAX_SIZE;
    struct batch batch;

    if (strip->end - strip->in <= STRIP_LOOKAHEAD)
        return;
    stop = stop < strip->end - STRIP_LOOKAHEAD ? stop : strip->end - STRIP_LOOKAHEAD;
    do {
        size_t skipped = (size_t)(strip->in - strip->first) % 8;
        const uint8_t *in = strip->in - skipped;
        size_t most = (size_t)(stop - in) < longest ? (size_t)(stop - in) : longest;
        if (strip->classified < in + most + 8)
            classify(strip, stop - in < 2 * (ptrdiff_t)longest ? stop + 8 : in + 2 * longest);
        find_packets(strip, (size_t)(in - strip->first), skipped, most, &batch);
        strip->out = copy_kept(strip->picks, in, &batch, strip->out);
        strip->in = in + batch.size;
        strip->last_ip = apply_last(in, batch.ip_4, batch.has_4,
                                    apply_last(in, batch.ip_6, batch.has_6, strip->last_ip));
        size_t lane = 31 - (size_t)__builtin_clz(batch.has_kept | 1);
        uint64_t kept = batch.kept[lane], starts = batch.starts[lane];
        strip->after_byte = kept ? (kept & starts) > (kept & ~starts) : strip->after_byte;
    } while (batch.size >= longest && strip->in < stop);
}
