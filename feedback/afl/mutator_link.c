#include "feedback/afl/mutator_link.h"

#include "feedback/mutator/messages.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

static void *answer_mutator(void *context)
{
    static uint8_t entry[LARGEST_MESSAGE];
    struct mutator_link *link = context;

    for (struct message question; message_receive(link->socket, &question, entry);) {
        struct candidate candidate = {0};
        bool is_visit = question.kind == MESSAGE_VISIT;
        link->guide.seed = question.number;
        bool yes =
            link->guide.runner &&
            (is_visit ? guide_visit(&link->guide, &(struct target_input){entry, question.size})
                      : guide_next(&link->guide, &candidate));
        struct message answer = {yes ? MESSAGE_YES : MESSAGE_NO,
                                 (uint32_t)MIN(candidate.input.size, LARGEST_MESSAGE),
                                 candidate.branch};
        if (!message_send(link->socket, answer, candidate.input.data))
            break;
    }
    guide_close(&link->guide);
    return NULL;
}

void mutator_link_open(struct mutator_link *link)
{
    const char *text = getenv(MUTATOR_VARIABLE);

    if (!text)
        return;
    link->socket = (int)strtol(text, NULL, 10);
    unsetenv(MUTATOR_VARIABLE);
    link->is_open = link->socket > STDERR_FILENO && fcntl(link->socket, F_SETFD, FD_CLOEXEC) == 0 &&
                    pthread_create(&link->thread, NULL, answer_mutator, link) == 0;
    if (link->is_open)
        message_send(link->socket, (struct message){.kind = MESSAGE_READY}, NULL);
}

void mutator_link_close(struct mutator_link *link)
{
    if (!link->is_open)
        return;
    shutdown(link->socket, SHUT_RDWR);
    pthread_join(link->thread, NULL);
}
