#include "feedback/novelty.h"

#include "base/index.h"

#include <immintrin.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LINE 64
/* skip_known_lines reads the records of empty lines too, which in a larger map costs more. */
#define MOST_SKIPPED_LINES 8192
#define SAMPLE_COUNTERS (1 << 16)
#define EXACT_LENGTHS 128

/* For each byte of the map. */
struct line {
    _Alignas(LINE) uint8_t classes[LINE]; /* a bit for each */
    uint8_t highest[LINE];
    uint8_t longest[LINE]; /* as length_step gives it */
};

struct novelty {
    struct sample_counter {
        uint16_t taken, to_skip;
    } samples[SAMPLE_COUNTERS];
    uint8_t class_of[256];
    uint8_t class_of_sixteens[16]; /* by a count's upper four bits */
    size_t line_count;
    struct line lines[];
};

struct novelty *novelty_new(size_t map_size)
{
    static const unsigned lowest_counts[] = {1, 2, 3, 4, 8, 16, 32, 128};
    size_t size = sizeof(struct novelty) + map_size / LINE * sizeof(struct line);
    struct novelty *novelty = aligned_alloc(LINE, size);

    if (!novelty)
        return NULL;
    memset(novelty, 0, size);
    novelty->line_count = map_size / LINE;
    for (unsigned bit = 0; bit < 8; bit++)
        for (unsigned count = lowest_counts[bit]; count < 256; count++)
            novelty->class_of[count] = (uint8_t)(1 << bit);
    for (size_t i = 0; i < sizeof novelty->class_of_sixteens; i++)
        novelty->class_of_sixteens[i] = novelty->class_of[16 * i];
    return novelty;
}

void novelty_free(struct novelty *novelty)
{
    free(novelty);
}

/* Short lengths as they are, and then eight steps for each doubling. */
static uint8_t length_step(size_t size)
{
    if (size < EXACT_LENGTHS)
        return (uint8_t)size;
    unsigned shift = 60 - (unsigned)__builtin_clzll(size);
    return (uint8_t)MIN(EXACT_LENGTHS + 8 * (shift - 4) + (size >> shift & 7), UINT8_MAX);
}

/* A bit for each byte of the line that is not zero. */
static uint64_t taken_edges(const uint8_t *counts)
{
    uint64_t zeros = 0;

#pragma GCC unroll 4
    for (unsigned i = 0; i < LINE; i += 16)
        zeros |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(
                     _mm_loadu_si128((const __m128i *)(counts + i)), _mm_setzero_si128()))
                 << i;
    return ~zeros;
}

#define WITH_AVX2 __attribute__((target("avx2")))

WITH_AVX2 static __m256i load(const uint8_t *bytes)
{
    return _mm256_loadu_si256((const __m256i *)bytes);
}

/* Looks up each byte's lower four bits. */
WITH_AVX2 static __m256i look_up(const uint8_t *table, __m256i bytes)
{
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table)),
                               _mm256_and_si256(bytes, _mm256_set1_epi8(15)));
}

/* The first line from `n` on that has anything new. Most runs have none, and a loop over their
 * edges would mispredict a branch in each line. */
WITH_AVX2 static size_t skip_known_lines(const struct novelty *novelty, const uint8_t *map,
                                         size_t n, uint8_t length)
{
    for (; n < novelty->line_count; n++) {
        const struct line *line = &novelty->lines[n];
        __m256i news = _mm256_setzero_si256();
#pragma GCC unroll 2
        for (size_t i = 0; i < LINE; i += sizeof news) {
            __m256i counts = load(map + n * LINE + i);
            __m256i classes =
                _mm256_max_epu8(look_up(novelty->class_of, counts),
                                look_up(novelty->class_of_sixteens, _mm256_srli_epi16(counts, 4)));
            __m256i longer =
                _mm256_subs_epu8(_mm256_set1_epi8((char)length), load(line->longest + i));
            news |= _mm256_andnot_si256(load(line->classes + i), classes) |
                    _mm256_subs_epu8(counts, load(line->highest + i)) |
                    _mm256_min_epu8(counts, longer);
        }
        if (!_mm256_testz_si256(news, news))
            break;
    }
    return n;
}

enum novelty_kind novelty_of(const struct novelty *novelty, const uint8_t *map, size_t input_size)
{
    uint8_t length = length_step(input_size);
    bool new_class = false, further = false;
    bool skips = novelty->line_count <= MOST_SKIPPED_LINES && __builtin_cpu_supports("avx2");

    for (size_t n = 0; n < novelty->line_count; n++) {
        if (skips && (n = skip_known_lines(novelty, map, n, length)) == novelty->line_count)
            break;
        const uint8_t *counts = map + n * LINE;
        const struct line *line = &novelty->lines[n];
        for (uint64_t taken = taken_edges(counts); taken; taken &= taken - 1) {
            int i = __builtin_ctzll(taken);
            if (!line->classes[i])
                return NOVELTY_EDGE;
            new_class |= !(line->classes[i] & novelty->class_of[counts[i]]);
            further |= (counts[i] > line->highest[i]) | (length > line->longest[i]);
        }
    }
    return new_class ? NOVELTY_CLASS : further ? NOVELTY_FURTHER : NOVELTY_NONE;
}

void novelty_add(struct novelty *novelty, const uint8_t *map, size_t input_size)
{
    uint8_t length = length_step(input_size);

    for (size_t n = 0; n < novelty->line_count; n++, map += LINE) {
        struct line *line = &novelty->lines[n];
        for (uint64_t taken = taken_edges(map); taken; taken &= taken - 1) {
            int i = __builtin_ctzll(taken);
            line->classes[i] |= novelty->class_of[map[i]];
            line->highest[i] = MAX(line->highest[i], map[i]);
            line->longest[i] = MAX(line->longest[i], length);
        }
    }
}

bool novelty_takes_sample(struct novelty *novelty, const uint8_t *map)
{
    struct sample_counter *counter =
        &novelty->samples[XXH3_64bits(map, novelty->line_count * LINE) % SAMPLE_COUNTERS];

    if (counter->to_skip) {
        counter->to_skip--;
        return false;
    }
    counter->taken = (uint16_t)MIN(counter->taken + 1, UINT16_MAX);
    counter->to_skip = counter->taken;
    return true;
}
