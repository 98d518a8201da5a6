#include "feedback/mutator/messages.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

/* afl-fuzz's signals can cut a call short. */
static bool transfer(int socket, bool sends, struct iovec *parts, size_t count)
{
    for (struct msghdr header = {.msg_iov = parts, .msg_iovlen = count};
         parts[count - 1].iov_len;) {
        ssize_t done = TEMP_FAILURE_RETRY(sends ? sendmsg(socket, &header, MSG_NOSIGNAL)
                                                : recvmsg(socket, &header, 0));
        if (done <= 0)
            return false;
        for (struct iovec *part = parts; part < parts + count; part++) {
            size_t size = (size_t)done < part->iov_len ? (size_t)done : part->iov_len;
            *part = (struct iovec){(char *)part->iov_base + size, part->iov_len - size};
            done -= (ssize_t)size;
        }
    }
    return true;
}

bool message_send(int socket, struct message message, const void *bytes)
{
    struct iovec parts[] = {{&message, sizeof message}, {(void *)bytes, message.size}};

    return transfer(socket, true, parts, message.size ? 2 : 1);
}

bool message_receive(int socket, struct message *message, void *bytes)
{
    return transfer(socket, false, &(struct iovec){message, sizeof *message}, 1) &&
           message->size <= LARGEST_MESSAGE &&
           transfer(socket, false, &(struct iovec){bytes, message->size}, 1);
}
