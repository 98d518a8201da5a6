#include "harness/hardware/family.h"

static struct relative *find(const struct family *family, pid_t pid)
{
    for (uint32_t i = 0; i < family->members.count; i++)
        if (family->members.items[i].pid == pid)
            return &family->members.items[i];
    return NULL;
}

static bool put(struct family *family, struct relative relative)
{
    struct relative *known = find(family, relative.pid);
    if (!known && !ARRAY_RESERVE(family->members, 1))
        return false;
    *(known ? known : &family->members.items[family->members.count++]) = relative;
    return true;
}

enum process_role family_role(const struct family *family, pid_t pid)
{
    const struct relative *relative = find(family, pid);
    if (relative)
        return relative->role;
    return family->has_strangers && pid != family->root ? ROLE_FOREIGN : ROLE_TARGET;
}

void family_reset(struct family *family, pid_t root, bool has_strangers)
{
    family->members.count = 0;
    family->root = root;
    family->has_strangers = has_strangers;
}

bool family_birth(struct family *family, pid_t pid, pid_t parent, bool early)
{
    struct relative *known = find(family, parent);
    if (known && pid == parent) {
        known->threads++;
        return true;
    }
    if (family_role(family, parent) != ROLE_TARGET)
        return put(family, (struct relative){pid, family_role(family, parent), 1});
    if (pid == parent)
        return !early || put(family, (struct relative){pid, ROLE_EARLY, 2});
    return put(family, (struct relative){pid, early ? ROLE_EARLY : ROLE_TARGET, 1});
}

/* The other threads have ended by now. */
bool family_execve(struct family *family, pid_t pid)
{
    return put(family, (struct relative){pid, ROLE_FOREIGN, 1});
}

bool family_death(struct family *family, pid_t pid)
{
    struct relative *relative = find(family, pid);
    if (!relative || --relative->threads)
        return false;
    *relative = family->members.items[--family->members.count];
    return true;
}
