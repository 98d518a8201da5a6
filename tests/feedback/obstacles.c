/* obstacles FILE: comparisons that random changes do not pass. Behind each, the program says
 * "BUG NAME" and aborts. They all read the same bytes, and none depends on another. */
#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define APART static __attribute__((noinline))
#define COUNT(array) (sizeof(array) / sizeof *(array))

static uint8_t data[1024];
static size_t size;
static volatile unsigned effect;

APART _Noreturn void fall(const char *name)
{
    fprintf(stderr, "BUG %s\n", name);
    abort();
}

#define OBSTACLE(name, ...)                                                                        \
    do {                                                                                           \
        if (__VA_ARGS__)                                                                           \
            fall(#name);                                                                           \
    } while (0)

static const char *text(size_t offset)
{
    return (const char *)data + offset;
}

static uint64_t little(size_t offset, size_t width)
{
    uint64_t number = 0;

    memcpy(&number, data + offset, width);
    return number;
}

static uint64_t big(size_t offset, size_t width)
{
    return __builtin_bswap64(little(offset, width)) >> (64 - 8 * width);
}

static uint64_t varint(size_t offset)
{
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 63; shift += 7) {
        number |= (uint64_t)(data[offset] & 0x7f) << shift;
        if (data[offset++] < 0x80)
            break;
    }
    return number;
}

APART bool has_tag(size_t offset, uint32_t tag)
{
    return little(offset, 4) == tag;
}

APART void try_integers(void)
{
    OBSTACLE(little_64, little(3, 8) == 0x0123456789abcdef);
    OBSTACLE(big_64, big(9, 8) == 0xfeedfacecafef00d);
    OBSTACLE(big_24, big(21, 3) == 0x9a7b3c);
    OBSTACLE(two_16, big(30, 2) == 0xa55a && little(34, 2) == 0x1ee7);
    OBSTACLE(negative, (int16_t)little(5, 2) == -12345 && (int32_t)big(12, 4) == -2);
    OBSTACLE(range, little(17, 4) > 0x70000000 && little(17, 4) < 0x70000005);
    OBSTACLE(offset, (uint32_t)(little(6, 4) + effect / 0x80000000 + 977) == 0x5ca1ab1e);
    OBSTACLE(xored, (little(10, 4) ^ (size ? 0x5a5a5a5a : effect)) == 0x0badcafe);
    OBSTACLE(masked, (big(24, 4) >> 3 & 0x3ffffff) == 0x2c0ffee);
    OBSTACLE(bits, (little(28, 4) & 0x0f0ff0ff) == 0x0305a0c3);
    OBSTACLE(scaled, little(2, 4) * 12 + 4 == 0x9000000c4);
    OBSTACLE(varint, varint(13) == 987654321012);
    OBSTACLE(two_fields, little(4, 4) == big(40, 4) + 0x11223344);
    OBSTACLE(helper, has_tag(0, 0x46464952) && has_tag(8, 0x45564157) && has_tag(12, 0x20746d66));
    OBSTACLE(past_the_end, little(70, 4) == 0x31415926);
    OBSTACLE(size, size == 777);
}

APART void try_switches(void)
{
    static const uint32_t tags[] = {0x11aa22bb, 0x33cc44dd, 0x55ee66ff, 0x77118822, 0x9933aa44};

    switch (little(36, 4)) {
    case 0x7a000001:
        effect += 3;
        break;
    case 0x7a000002:
        effect *= 5;
        break;
    case 0x7a000003:
        effect ^= 7;
        break;
    case 0x7a000004:
        effect <<= 1;
        break;
    case 0x7a000006:
        OBSTACLE(jump_table, true);
    case 0x7a000009:
        effect--;
        break;
    default:
        break;
    }
    for (volatile size_t i = 0; i < COUNT(tags); i++)
        if (big(44, 4) == tags[i])
            OBSTACLE(table_of_numbers, effect++, i == 3);
}

APART void try_floats(void)
{
    double wide;
    float narrow;

    memcpy(&wide, data + 8, sizeof wide);
    memcpy(&narrow, data + 20, sizeof narrow);
    OBSTACLE(double, wide == 6.02214076e23);
    OBSTACLE(float_range, narrow > 2.718F && narrow < 2.7181F);
    OBSTACLE(widened_float, narrow + (double)(effect & 0) == 1234.5);
    OBSTACLE(float_text, strtod(text(26), NULL) == 299792.458);
}

APART bool starts_with(const char *string, const char *word)
{
    for (; *word; word++, string++)
        if (tolower((unsigned char)*string) != *word)
            return false;
    return true;
}

APART bool is_secret(const uint8_t *bytes)
{
    static const volatile uint8_t secret[] = "\x91\x07\xe4 secret \xfe";
    unsigned difference = 0;

    for (size_t i = 0; i < sizeof secret; i++)
        difference |= bytes[i] ^ secret[i];
    return !difference;
}

APART bool is_scrambled(const uint8_t *bytes)
{
    static const volatile uint8_t scrambled[] = "q9#Lm2@zX";

    for (size_t i = 0; scrambled[i]; i++)
        if ((uint8_t)(bytes[i] ^ (7 * i + 3)) != scrambled[i])
            return false;
    return true;
}

APART void try_strings(void)
{
    static const char *const volatile words[] = {"select", "insert", "savepoint", "vacuum"};
    size_t word_size = strcspn(text(20), " ");

    OBSTACLE(inlined_14, memcmp(data + 7, "\x89\x01inlined\xff\x00 14", 14) == 0);
    OBSTACLE(inlined_32, memcmp(data + 1, "thirty-two bytes in two vectors.", 32) == 0);
    OBSTACLE(strcmp, strcmp(text(11), "the whole string") == 0);
    OBSTACLE(letter_case, strncasecmp(text(2), "Content-Type:", 13) == 0);
    OBSTACLE(strstr, strstr(text(0), "<![CDATA[") != NULL);
    OBSTACLE(memmem, memmem(data, size, "PK\5\6\0\xff", 6) != NULL);
    OBSTACLE(byte_loop, starts_with(text(5), "x-forwarded-for"));
    OBSTACLE(constant_time, is_secret(data + 30));
    OBSTACLE(scrambled, is_scrambled(data + 18));
    OBSTACLE(length, word_size == 19 && memcmp(data + 20, "nineteen", 8) == 0);
    for (size_t i = 0; i < COUNT(words); i++)
        if (strncmp(text(16), words[i], strlen(words[i])) == 0)
            OBSTACLE(table_of_words, effect++, i == 2);
}

APART void try_text(void)
{
    wchar_t widened[9] = {0}, from_utf16[9] = {0};
    uint8_t decoded[8] = {0};

    for (size_t i = 0; i < 8; i++) {
        widened[i] = data[14 + i];
        from_utf16[i] = (wchar_t)little(24 + 2 * i, 2);
        decoded[i] =
            (uint8_t)strtoul((const char[]){text(48)[2 * i], text(48)[2 * i + 1], 0}, NULL, 16);
    }
    OBSTACLE(decimal, strtol(text(9), NULL, 10) == -80486231);
    OBSTACLE(hexadecimal, strtoul(text(19), NULL, 16) == 0xdecafbad);
    OBSTACLE(widened, wcscmp(widened, L"WideWord") == 0);
    OBSTACLE(utf16, wcsncmp(from_utf16, L"Sixteen", 7) == 0);
    OBSTACLE(hex_bytes, memcmp(decoded, "\xde\xad\x10\xcc\x00\x42\x99", size ? 7 : effect) == 0);
}

APART uint32_t crc32(const uint8_t *bytes, size_t count)
{
    uint32_t crc = UINT32_MAX;

    for (size_t bit = 0; bit < 8 * count; bit++) {
        crc ^= bit % 8 ? 0 : bytes[bit / 8];
        crc = crc >> 1 ^ (0xedb88320 & -(crc & 1));
    }
    return ~crc;
}

APART uint32_t adler32(const uint8_t *bytes, size_t count)
{
    uint32_t low = 1, high = 0;

    for (size_t i = 0; i < count; i++) {
        low = (low + bytes[i]) % 65521;
        high = (high + low) % 65521;
    }
    return high << 16 | low;
}

/* As in PNG: a signature, and chunks of a length, a type, data and the CRC-32 of the last two. */
APART void try_chunks(void)
{
    bool has_header = false;

    if (memcmp(data, "\x89PNG\r\n\x1a\n", 8) != 0)
        return;
    for (size_t at = 8, length; at + 12 <= size; at += 12 + length) {
        length = big(at, 4);
        if (length > size - at - 12 || crc32(data + at + 4, 4 + length) != big(at + 8 + length, 4))
            return;
        if (memcmp(data + at + 4, "IHDR", 4) == 0 && length == 13)
            has_header = true;
        OBSTACLE(png_chunk, has_header && length >= 4 && big(at + 8, 4) == 0x00c0ffee);
    }
}

APART void try_checksums(void)
{
    uint8_t digest[16], sum = 0;

    if (data[0] == 'N' && adler32(data + 8, 40) == big(4, 4) &&
        crc32(data + 12, 20) == little(32, 4))
        OBSTACLE(nested_checksums,
                 little(16, 4) == 0x600df00d && strncmp(text(22), "inner", 5) == 0);

    for (size_t i = 0; data[0] == 'D' && i < sizeof digest; i++)
        digest[i] = (uint8_t)crc32(data + 1, 16 + i);
    if (data[0] == 'D' && memcmp(digest, data + 40, size ? sizeof digest : effect) == 0)
        OBSTACLE(digest, big(5, 4) == 0x7e57ab1e);

    for (size_t i = 1; data[0] == 'S' && i < 24; i++)
        sum = (uint8_t)(sum + data[i]);
    if (data[0] == 'S' && sum == data[24])
        OBSTACLE(byte_sum, little(4, 4) == 0x1badb002 && little(12, 4) == 0x2badb002);
}

int main(int argc, char **argv)
{
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : stdin;

    if (!file)
        return 2;
    size = fread(data, 1, sizeof data - 1, file);
    fclose(file);
    if (size < 64)
        return 1;
    try_integers();
    try_switches();
    try_floats();
    try_strings();
    try_text();
    try_chunks();
    try_checksums();
    return 0;
}
