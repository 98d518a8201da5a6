/* What strip.c does one packet at a time, for the common packets. A file that includes this first
 * defines a vector type `lanes` of uint64_t, and these functions:
 *
 *   classify_lane   the planes of a lane's bytes
 *   shift_lanes     moves each lane up by one, and takes the first from the last of another vector
 *   nonzero_lanes   a bit for each lane
 *   copy_lane       copies the bytes of a lane that have a bit, and may write a lane's worth more
 *
 * Any byte that looks like the first of a longer packet is a candidate. The true ones are those
 * that lie in no true one's payload, which a few rounds of bit operations settle for all at once.
 * Each pass is a loop of its own, as one long chain of operations would keep the CPU waiting. */
#include "libdecode/coverage/strip.h"
#include "libdecode/packet/parse.h"

#define LANES_AT_ONCE (sizeof(lanes) / sizeof(uint64_t))
#define LANE_BITS ((UINT64_C(1) << LANE_BYTES) - 1)
#define LANE_READ_SIZE 64
#define SURE_ROUNDS 2 /* that nearly any bytes need, so they go unchecked */

LOOP_INLINE lanes load_lanes(const uint64_t *from)
{
    lanes bits;

    memcpy(&bits, from, sizeof bits);
    return bits;
}

LOOP_INLINE void store_lanes(struct byte_set *set, size_t first, lanes bits)
{
    memcpy(set->lanes + first, &bits, sizeof bits);
    set->nonzero |= (uint64_t)nonzero_lanes(bits) << first;
}

/* The payloads of the candidates that are not `hidden`. */
LOOP_INLINE lanes payloads(lanes ip, lanes ip_4, lanes ip_6, lanes mtc, lanes hidden)
{
    lanes pairs = (ip & ~hidden) | (ip_4 & ~hidden) << 2 | (ip_6 & ~hidden) << 4;

    return (pairs | (mtc & ~hidden)) << 1 | pairs << 2;
}

/* Adds what reaches past each lane to the next. `before` is the vector before. */
LOOP_INLINE lanes carry(lanes bits, lanes before)
{
    return bits | shift_lanes(bits, before) >> LANE_BYTES;
}

LOOP_INLINE void find_packets(struct survey *survey, size_t lane_count)
{
    lanes last_inside = {0}, last_drops = {0};

    survey->kept.nonzero = survey->stops.nonzero = survey->ip_4.nonzero = survey->ip_6.nonzero = 0;
    for (size_t lane = 0; lane < lane_count; lane += LANES_AT_ONCE) {
        lanes ip = load_lanes(survey->planes[PLANE_IP] + lane) & LANE_BITS,
              four = load_lanes(survey->planes[PLANE_4] + lane) & LANE_BITS,
              six = load_lanes(survey->planes[PLANE_6] + lane) & LANE_BITS;
        lanes mtc = four & ~six & ~ip, ip_4 = four & ip, ip_6 = six & ip, guess = {0}, inside;
#pragma GCC unroll 4
        for (int round = 0; round < SURE_ROUNDS; round++)
            guess = payloads(ip, ip_4, ip_6, mtc, guess);
        inside = carry(guess, last_inside);
        do {
            guess = inside;
            inside = carry(payloads(ip, ip_4, ip_6, mtc, guess), last_inside);
        } while (nonzero_lanes((inside ^ guess) & (ip | mtc)));
        lanes starts = ~inside & LANE_BITS, other = six & ~ip & starts;
        lanes drops = carry((other & ~four) | (mtc & starts) | (mtc & starts) << 1, last_drops);
        last_inside = inside;
        last_drops = drops;
        memcpy(survey->starts + lane, &starts, sizeof starts);
        store_lanes(&survey->kept, lane, ~drops & LANE_BITS);
        store_lanes(&survey->stops, lane, other & four);
        store_lanes(&survey->ip_4, lane, ip_4 & starts);
        store_lanes(&survey->ip_6, lane, ip_6 & starts);
    }
}

LOOP_INLINE size_t last_bit(uint64_t bits)
{
    return 63 - (size_t)__builtin_clzll(bits | 1);
}

/* Surveys the bytes from `in` up to about `stop`. False if too few are left. */
LOOP_INLINE bool survey_bytes(struct strip *strip, const uint8_t *stop)
{
    struct survey *survey = &strip->survey;
    const uint8_t *in = strip->in;

    if (strip->end - in < LANE_READ_SIZE)
        return false;
    stop = stop < strip->end - LANE_READ_SIZE ? stop : strip->end - LANE_READ_SIZE;
    size_t last = (size_t)(stop - in) / LANE_BYTES;
    last = last < SURVEY_LANES ? last : SURVEY_LANES - 1;
    for (size_t lane = 0; lane <= last; lane++)
        classify_lane(strip, in + lane * LANE_BYTES, lane);
    find_packets(survey, last + 1);
    /* The last packet may reach past what was looked at. */
    size_t end = last_bit(survey->starts[last]);
    survey->stops.lanes[last] |= UINT64_C(1) << end;
    survey->stops.nonzero |= UINT64_C(1) << last;
    survey->first = in;
    survey->end = in + last * LANE_BYTES + end;
    return true;
}

/* A place in a survey. */
struct lane_place {
    size_t lane, byte;
};

LOOP_INLINE size_t offset_of(struct lane_place place)
{
    return place.lane * LANE_BYTES + place.byte;
}

/* There must be one. */
LOOP_INLINE struct lane_place first_from(const struct byte_set *set, struct lane_place from)
{
    uint64_t here = set->lanes[from.lane] & ~low_bits(from.byte);
    uint64_t lanes_on = (set->nonzero >> from.lane & ~UINT64_C(1)) | (here != 0);
    size_t lane = from.lane + (size_t)__builtin_ctzll(lanes_on);

    return (struct lane_place){
        lane, (size_t)__builtin_ctzll(here | (set->lanes[lane] & -(uint64_t)!here))};
}

/* Whether there is one from `from` on and before `to`. `*last` is in the survey even if not. */
LOOP_INLINE bool last_between(const struct byte_set *set, struct lane_place from,
                              struct lane_place to, struct lane_place *last)
{
    uint64_t here = set->lanes[to.lane] & low_bits(to.byte);
    uint64_t lanes_before = (set->nonzero & low_bits(to.lane)) | (uint64_t)(here != 0) << to.lane;

    last->lane = last_bit(lanes_before);
    last->byte = last_bit(here | (set->lanes[last->lane] & -(uint64_t)!here));
    return (lanes_before != 0) & (offset_of(*last) >= offset_of(from));
}

/* The last IP after the last of some packets. */
LOOP_INLINE uint64_t apply_last(const struct survey *survey, const struct byte_set *packets,
                                struct lane_place from, struct lane_place to, uint64_t last_ip)
{
    struct lane_place last;
    bool has_any = last_between(packets, from, to, &last);
    uint64_t ip = packet_expand_bytes(survey->first + offset_of(last), last_ip);

    return last_ip ^ ((ip ^ last_ip) & -(uint64_t)has_any);
}

/* Copies up to the next stop, unless the survey has no packet at `in`. */
LOOP_INLINE void copy_surveyed(struct strip *strip)
{
    const struct survey *survey = &strip->survey;
    size_t offset = (size_t)(strip->in - survey->first);
    struct lane_place from = {offset / LANE_BYTES, offset % LANE_BYTES}, last;

    if (!(survey->starts[from.lane] >> from.byte & 1))
        return;
    struct lane_place to = first_from(&survey->stops, from);
    const uint8_t *in = strip->in - from.byte;
    uint64_t kept = survey->kept.lanes[from.lane] & ~low_bits(from.byte);
    uint8_t *out = strip->out;
    strip->last_ip = apply_last(survey, &survey->ip_4, from, to,
                                apply_last(survey, &survey->ip_6, from, to, strip->last_ip));
    if (last_between(&survey->kept, from, to, &last))
        strip->after_byte = survey->starts[last.lane] >> last.byte & 1;
    for (size_t lane = from.lane; lane < to.lane; in += LANE_BYTES) {
        __builtin_prefetch(in + SURVEY_LANES * LANE_BYTES, 0, 2);
        out = copy_lane(strip, in, kept, out);
        kept = survey->kept.lanes[++lane];
    }
    strip->out = copy_lane(strip, in, kept & low_bits(to.byte), out);
    strip->in = in + to.byte;
}

LOOP_TARGET static void strip_bytes(struct strip *strip, const uint8_t *stop)
{
    while (strip->in < strip->survey.end || (strip->in < stop && survey_bytes(strip, stop))) {
        copy_surveyed(strip);
        if (strip->in != strip->survey.end)
            break;
    }
}
