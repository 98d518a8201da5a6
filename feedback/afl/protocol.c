#include "feedback/afl/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define OLD_HELLO 0x80000001U
#define OLD_MAP_SIZE 0x40000000U
#define OLD_DICTIONARY 0x10000000U
#define OLD_SHARED_INPUT 0x01000000U

#define NEW_HELLO 0x41464c01U
#define NEW_MAP_SIZE 0x001U
#define NEW_SHARED_INPUT 0x002U
#define NEW_DICTIONARY 0x800U

static bool send_bytes(const void *bytes, size_t size)
{
    for (const char *next = bytes; size;) {
        ssize_t sent = TEMP_FAILURE_RETRY(write(AFL_REPLY_FD, next, size));
        if (sent <= 0)
            return false;
        next += sent;
        size -= (size_t)sent;
    }
    return true;
}

static bool send_word(uint32_t word)
{
    return send_bytes(&word, sizeof word);
}

static bool receive_word(uint32_t *word)
{
    return TEMP_FAILURE_RETRY(read(AFL_COMMAND_FD, word, sizeof *word)) == sizeof *word;
}

bool afl_is_connected(void)
{
    /* This also keeps both from the target. */
    return fcntl(AFL_COMMAND_FD, F_SETFD, FD_CLOEXEC) == 0 &&
           fcntl(AFL_REPLY_FD, F_SETFD, FD_CLOEXEC) == 0;
}

static bool greet_old(struct afl_offer *offer)
{
    uint32_t requests =
        (offer->shared_input ? OLD_SHARED_INPUT : 0) | (offer->dictionary ? OLD_DICTIONARY : 0);
    uint32_t granted = 0;

    if (!send_word(OLD_HELLO | OLD_MAP_SIZE | (uint32_t)(offer->map_size - 1) << 1 | requests) ||
        (requests && !receive_word(&granted)))
        return false;
    offer->shared_input = granted & OLD_SHARED_INPUT;
    offer->dictionary = granted & OLD_DICTIONARY;
    return true;
}

static bool greet_new(const struct afl_offer *offer)
{
    uint32_t answer;

    return send_word(NEW_HELLO) && receive_word(&answer) && answer == ~NEW_HELLO &&
           send_word(NEW_MAP_SIZE | (offer->shared_input ? NEW_SHARED_INPUT : 0) |
                     (offer->dictionary ? NEW_DICTIONARY : 0)) &&
           send_word((uint32_t)offer->map_size) && (offer->dictionary || send_word(NEW_HELLO));
}

bool afl_greet(struct afl_offer *offer)
{
    /* With this set, the tool would not answer the offer, and both sides would wait for ever. */
    if (getenv("AFL_NO_AUTODICT"))
        offer->dictionary = false;
    return offer->new_handshake ? greet_new(offer) : greet_old(offer);
}

bool afl_send_dictionary(const struct afl_offer *offer, const struct dictionary *dictionary)
{
    /* The offer is made before the code is read, and an empty dictionary is an error. */
    static const struct token zero = {.size = 1};
    const struct token *tokens = dictionary->count ? dictionary->tokens : &zero;
    size_t count = dictionary->count ? dictionary->count : 1;
    uint32_t total = 0;

    for (size_t i = 0; i < count; i++)
        total += 1U + tokens[i].size;
    bool sent = send_word(total);
    for (size_t i = 0; sent && i < count; i++)
        sent = send_bytes(&tokens[i].size, 1) && send_bytes(tokens[i].bytes, tokens[i].size);
    return sent && (!offer->new_handshake || send_word(NEW_HELLO));
}

bool afl_receive_command(bool *killed)
{
    uint32_t word;

    if (!receive_word(&word))
        return false;
    *killed = word != 0;
    return true;
}

bool afl_send(const int32_t *words, size_t count)
{
    return send_bytes(words, count * sizeof *words);
}
