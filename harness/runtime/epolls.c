#include "harness/runtime/epolls.h"

#include "harness/runtime/channel.h"

#define MOST_INTERESTS 4096

static struct interest interests[MOST_INTERESTS], saved[MOST_INTERESTS];
static size_t count, saved_count;
static struct descriptor_set open_at_entry;

static long apply(const struct interest *interest, int operation)
{
    return SYSCALL(epoll_ctl, interest->set, operation, interest->descriptor, &interest->event);
}

/* What a run opened leaves every set as it is closed. */
static void note_change(const struct interest *interest)
{
    struct epoll_changes *changes = &watch.shared->epoll_changes;
    if (!watch_is_in_run() || !descriptor_set_has(&open_at_entry, (uint64_t)interest->descriptor))
        return;
    uint32_t used = MIN(changes->count, MOST_EPOLL_CHANGES);
    for (uint32_t i = 0; i < used; i++)
        if (changes->items[i].set == interest->set &&
            changes->items[i].descriptor == interest->descriptor)
            return;
    if ((used = changes->count++) < MOST_EPOLL_CHANGES)
        changes->items[used] = (struct epoll_change){interest->set, interest->descriptor};
}

long call_epoll_ctl(const uint64_t *arguments)
{
    struct interest interest = {.set = (int)arguments[0], .descriptor = (int)arguments[2]};
    bool stays = (int)arguments[1] != EPOLL_CTL_DEL;
    if (stays && !guest_read(&interest.event, arguments[3], sizeof interest.event))
        return -EFAULT;
    note_change(&interest);
    runtime_lock();
    long result = apply(&interest, (int)arguments[1]);
    for (size_t i = count; !result && i-- > 0;)
        if (interests[i].set == interest.set && interests[i].descriptor == interest.descriptor)
            interests[i] = interests[--count];
    if (!result && stays && count < MOST_INTERESTS)
        interests[count++] = interest;
    runtime_unlock();
    return result;
}

void epolls_forget(int descriptor)
{
    runtime_lock();
    for (size_t i = count; i-- > 0;)
        if (interests[i].set == descriptor || interests[i].descriptor == descriptor)
            interests[i] = interests[--count];
    runtime_unlock();
}

bool epolls_get(size_t index, struct interest *interest)
{
    runtime_lock();
    bool exists = index < count;
    if (exists)
        *interest = interests[index];
    runtime_unlock();
    return exists;
}

void epolls_reapply(int descriptor, int operation)
{
    struct interest interest;
    for (size_t i = 0; epolls_get(i, &interest); i++) {
        if (interest.descriptor == descriptor) {
            note_change(&interest);
            apply(&interest, operation);
        }
    }
}

void epolls_save(void)
{
    saved_count = count;
    memcpy(saved, interests, count * sizeof *saved);
    for (uint32_t i = 0; i < DESCRIPTOR_LIMIT; i++)
        if (SYSCALL(fcntl, i, F_GETFD) >= 0)
            descriptor_set_add(&open_at_entry, i);
}

void epolls_restore(void)
{
    struct epoll_changes *changes = &watch.shared->epoll_changes;
    uint32_t changed = MIN(changes->count, MOST_EPOLL_CHANGES);
    for (uint32_t i = 0; i < changed; i++)
        SYSCALL(epoll_ctl, changes->items[i].set, EPOLL_CTL_DEL, changes->items[i].descriptor, 0);
    for (const struct interest *interest = saved; interest < saved + saved_count; interest++) {
        if (changed)
            apply(interest, EPOLL_CTL_ADD);
        if (interest->event.events & EPOLLONESHOT)
            apply(interest, EPOLL_CTL_MOD);
    }
    changes->count = 0;
    count = saved_count;
    memcpy(interests, saved, count * sizeof *saved);
}
