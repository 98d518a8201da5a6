/* usage: objdump -d --insn-width=16 -M intel64 FILE | objdump_check 32|64
 * Compares each instruction's length, branch class and target, and prints how many there were. */
#include "libdecode/x86/x86.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_one_of(const char *word, const char *list)
{
    char padded[64];
    snprintf(padded, sizeof padded, " %s ", word);
    return strstr(list, padded);
}

static bool is_prefix(const char *word)
{
    return starts_with(word, "rex") ||
           is_one_of(word,
                     " cs ds es fs gs ss data16 addr16 addr32 lock rep repz repnz bnd notrack "
                     "xacquire xrelease ");
}

static enum ptedge_class class_of(const char *name)
{
    if (starts_with(name, "jmp"))
        return PTEDGE_CLASS_JUMP;
    if (name[0] == 'j' || starts_with(name, "loop"))
        return PTEDGE_CLASS_CONDITIONAL;
    if (starts_with(name, "call"))
        return PTEDGE_CLASS_CALL;
    if (starts_with(name, "ret"))
        return PTEDGE_CLASS_RETURN;
    if (starts_with(name, "ljmp"))
        return PTEDGE_CLASS_FAR_JUMP;
    if (starts_with(name, "lcall") ||
        is_one_of(name, " int int1 int3 into syscall sysenter vmcall "))
        return PTEDGE_CLASS_FAR_CALL;
    if (starts_with(name, "lret") || starts_with(name, "iret") || starts_with(name, "sysret") ||
        starts_with(name, "sysexit") || is_one_of(name, " vmlaunch vmresume uiret "))
        return PTEDGE_CLASS_FAR_RETURN;
    return starts_with(name, "ptwrite") ? PTEDGE_CLASS_PTWRITE : PTEDGE_CLASS_OTHER;
}

enum verdict {
    SKIPPED,
    AGREES,
    DIFFERS
};

static enum verdict check_line(char *line, enum ptedge_mode mode)
{
    char *next, *text;
    uint64_t address = strtoull(line, &next, 16);
    if (!starts_with(next, ":\t") || !(text = strchr(next + 2, '\t')) || strstr(text, "(bad)") ||
        strstr(text, ".byte"))
        return SKIPPED;
    uint8_t bytes[16] = {0};
    size_t size = 0;
    for (next += 2; *next != ' ' && next < text && size < sizeof bytes; next += 3)
        bytes[size++] = (uint8_t)strtoul(next, NULL, 16);
    const char *name = strtok(text, " \t\n");
    while (name && is_prefix(name))
        name = strtok(NULL, " \t\n");
    if (!name)
        return SKIPPED;
    const char *operand = strtok(NULL, " \t\n");

    struct x86_instruction got;
    size_t start = 0;
    enum ptedge_status status = x86_decode(bytes, size, address, mode, &got);
    /* objdump joins FWAIT to the x87 instruction after it; the CPU runs two. */
    if (status == PTEDGE_OK && got.size && got.size < size && bytes[got.size - 1] == 0x9b) {
        start = got.size;
        status = x86_decode(bytes + start, size - start, address + start, mode, &got);
    }
    enum ptedge_class kind = class_of(name);
    bool direct =
        kind >= PTEDGE_CLASS_CONDITIONAL && kind <= PTEDGE_CLASS_CALL && operand && *operand != '*';
    return status == PTEDGE_OK && start + got.size == size && got.kind == kind &&
                   got.direct == direct && (!direct || got.target == strtoull(operand, NULL, 16))
               ? AGREES
               : DIFFERS;
}

int main(int argc, char **argv)
{
    enum ptedge_mode mode =
        argc > 1 && strcmp(argv[1], "32") == 0 ? PTEDGE_MODE_32 : PTEDGE_MODE_64;
    unsigned long counts[3] = {0};
    char line[4096], copy[sizeof line];
    while (fgets(line, sizeof line, stdin)) {
        enum verdict verdict = check_line(memcpy(copy, line, strlen(line) + 1), mode);
        if (++counts[verdict] <= 20 && verdict == DIFFERS)
            fputs(line, stderr);
    }
    printf("%lu\n", counts[AGREES]);
    return counts[DIFFERS] != 0;
}
