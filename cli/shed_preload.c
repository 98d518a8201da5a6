/* An AFL++ tool that the user starts takes us for the target, and has the loader put AFL_PRELOAD
 * into us. Before any of that has run, this starts us again without it. The C library is not ready
 * yet, and its functions may have been replaced, so none is called. */
#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

/* What follows `prefix` in `text`, or NULL. */
static char *after(char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (*text != *prefix)
            return NULL;
    return text;
}

static char *find(char **variables, const char *prefix)
{
    char *value = NULL;
    while (*variables && !(value = after(*variables++, prefix)))
        continue;
    return value;
}

static bool mentions(char *text, const char *word)
{
    while (text && *text && !after(text, word))
        text++;
    return text && *text;
}

/* Not /proc/self/exe, which would give the process the name "exe". */
static unsigned long own_file(char **variables)
{
    while (*variables++)
        continue;
    const Elf64_auxv_t *entry = (const Elf64_auxv_t *)variables;
    while (entry->a_type != AT_EXECFN && entry->a_type != AT_NULL)
        entry++;
    return entry->a_un.a_val;
}

static void shed_preload(int argc, char **argv, char **variables)
{
    char *preload = find(variables, "LD_PRELOAD=");
    (void)argc;
    if (!preload || !*preload || !find(variables, "__AFL_SHM_ID=") ||
        !(mentions(find(variables, "AFL_PRELOAD="), preload) ||
          mentions(find(variables, "AFL_TARGET_ENV="), preload)))
        return;
    *preload = '\0';
    long result = SYS_execve;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(own_file(variables)), "S"(argv), "d"(variables)
                     : "rcx", "r11", "memory");
}

__attribute__((section(".preinit_array"), used)) static void (*const first)(int, char **,
                                                                            char **) = shed_preload;
