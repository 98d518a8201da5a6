/* The harness's end of the keeper and of the channels that it holds. */
#ifndef HARNESS_KEEPER_LINK_H
#define HARNESS_KEEPER_LINK_H

#include "harness/common/protocol.h"
#include "harness/target.h"

struct keeper {
    pid_t pid;
    int fds[CHANNEL_COUNT];
    size_t unread_size;
    uint8_t unread[64 * sizeof(struct event)];
};

struct keeper_setup {
    const char *scratch; /* a folder to remove at the end, or NULL */
    int input;           /* the target's standard input; -1 for /dev/null */
    bool show_output;
};

void keeper_init(struct keeper *keeper);
bool keeper_start(struct keeper *keeper, const struct keeper_setup *setup, struct error *error);

/* Returns when all of the target's processes are dead. */
void keeper_close(struct keeper *keeper);

static inline int keeper_fd(const struct keeper *keeper, enum channel channel)
{
    return keeper->fds[channel - CHANNEL_KEEPER];
}

/* Gives one of the channels that are memory its size, and maps it. NULL on failure. */
void *channel_map(int fd, size_t size, const char *purpose, struct error *error);

/* The keeper's answer, or -EPIPE if it is dead. */
int keeper_ask(struct keeper *keeper, enum keeper_command command);
int keeper_ask_about(struct keeper *keeper, enum keeper_command command, uint64_t address,
                     uint64_t size);

/* The two halves of asking. The request fails if the keeper is dead. */
bool keeper_request(struct keeper *keeper, struct keeper_request request);
int keeper_answer(struct keeper *keeper);

/* Neither blocks. */
void keeper_write_byte(struct keeper *keeper, enum channel channel, uint8_t byte);
void keeper_empty(struct keeper *keeper, enum channel channel);

/* Passes on what one read of the events gives, without blocking. True if there may be more. */
bool keeper_read_events(struct keeper *keeper,
                        void (*handle)(void *context, const struct event *event), void *context);

#endif
