/* AFL++'s custom mutator interface. It never reads afl-fuzz's own state, whose layout changes from
 * release to release. */
#include "feedback/mutator/messages.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

/* How many candidates there will be depends on what they find, so this is an upper bound. afl-fuzz
 * skips the calls that give none, but copies the entry for each. */
#define MOST_CALLS 4096
#define FEWEST_CALLS 256
#define MOST_COPIED_BYTES ((size_t)16 << 20)

struct mutator {
    int socket, proxys_socket; /* the second is -1 once the proxy has it */
    unsigned seed;
    bool has_proxy, has_more;
    struct message answer;
    char label[48];
    uint8_t candidate[LARGEST_MESSAGE];
};

EXPORTED struct mutator *afl_custom_init(void *afl, unsigned seed);
EXPORTED void afl_custom_deinit(struct mutator *mutator);
EXPORTED uint32_t afl_custom_fuzz_count(struct mutator *mutator, const uint8_t *input, size_t size);
EXPORTED size_t afl_custom_fuzz(struct mutator *mutator, uint8_t *input, size_t size,
                                uint8_t **candidate, const uint8_t *other, size_t other_size,
                                size_t max_size);
EXPORTED const char *afl_custom_describe(struct mutator *mutator, size_t max_length);

struct mutator *afl_custom_init(void *afl, unsigned seed)
{
    struct mutator *mutator = calloc(1, sizeof *mutator);
    int sockets[2];
    char number[16];

    (void)afl;
    /* afl-fuzz does not check for NULL. */
    if (!mutator || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0 ||
        fcntl(sockets[0], F_SETFD, FD_CLOEXEC) != 0 ||
        snprintf(number, sizeof number, "%d", sockets[1]) < 0 ||
        setenv(MUTATOR_VARIABLE, number, 1) != 0)
        err(EXIT_FAILURE, "ptedge's mutator cannot connect to the proxy");
    mutator->socket = sockets[0];
    mutator->proxys_socket = sockets[1];
    mutator->seed = seed;
    return mutator;
}

void afl_custom_deinit(struct mutator *mutator)
{
    close(mutator->socket);
    free(mutator);
}

/* By the first queue entry afl-fuzz has started its target, perhaps twice, and that may not be
 * ours.
 */
static void find_proxy(struct mutator *mutator)
{
    close(mutator->proxys_socket);
    mutator->proxys_socket = -1;
    while (recv(mutator->socket, &mutator->answer, sizeof mutator->answer, MSG_DONTWAIT) > 0)
        mutator->has_proxy = true;
}

static bool ask(struct mutator *mutator, struct message question, const void *bytes)
{
    mutator->has_proxy = mutator->has_proxy && message_send(mutator->socket, question, bytes) &&
                         message_receive(mutator->socket, &mutator->answer, mutator->candidate);
    return mutator->has_more = mutator->has_proxy && mutator->answer.kind == MESSAGE_YES;
}

uint32_t afl_custom_fuzz_count(struct mutator *mutator, const uint8_t *input, size_t size)
{
    if (mutator->proxys_socket >= 0)
        find_proxy(mutator);
    if (size > LARGEST_MESSAGE ||
        !ask(mutator, (struct message){MESSAGE_VISIT, (uint32_t)size, mutator->seed}, input))
        return 0;
    return (uint32_t)MAX(FEWEST_CALLS, MIN(MOST_CALLS, MOST_COPIED_BYTES / (size + 1)));
}

size_t afl_custom_fuzz(struct mutator *mutator, uint8_t *input, size_t size, uint8_t **candidate,
                       const uint8_t *other, size_t other_size, size_t max_size)
{
    (void)input, (void)size, (void)other, (void)other_size;
    *candidate = mutator->candidate;
    return mutator->has_more && ask(mutator, (struct message){.kind = MESSAGE_NEXT}, NULL)
               ? MIN(mutator->answer.size, max_size)
               : 0;
}

const char *afl_custom_describe(struct mutator *mutator, size_t max_length)
{
    size_t room = MIN(max_length, sizeof mutator->label);

    if (mutator->answer.number)
        snprintf(mutator->label, room, "op:ptedge,branch:%" PRIx64, mutator->answer.number);
    else
        snprintf(mutator->label, room, "op:ptedge,probe");
    return mutator->label;
}
