/* What the guest's epoll sets hold: to know what a wait is for, and to put them back. */
#ifndef HARNESS_RUNTIME_EPOLLS_H
#define HARNESS_RUNTIME_EPOLLS_H

#include "harness/runtime/watch.h"

#include <sys/epoll.h>

struct interest {
    int set, descriptor;
    struct epoll_event event;
};

long call_epoll_ctl(const uint64_t *arguments);

/* The descriptor has been closed. */
void epolls_forget(int descriptor);

/* Does this to the descriptor in each set that holds it, with no change to the list. */
void epolls_reapply(int descriptor, int operation);

/* False past the last. */
bool epolls_get(size_t index, struct interest *interest);

void epolls_save(void);
void epolls_restore(void);

#endif
