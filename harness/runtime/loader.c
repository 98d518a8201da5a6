/* This runs with no library, so it reads the little that it needs of ELF itself. */
#include "harness/runtime/loader.h"

#include "harness/runtime/modules.h"
#include "harness/runtime/syscalls.h"

#include <sys/resource.h>

#define MOST_HEADERS 256
#define LARGEST_WATCHED_STACK (UINT64_C(64) << 20)
#define HEAP_RANDOMNESS UINT64_C(0x1fff000)
#define HIGHEST_HEAP (UINT64_C(0x70) << 40)
#define SPARE_HEAP (UINT64_C(0x5555) << 32)

struct loaded {
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_HEADERS];
    uint64_t bias, end, headers;
    bool wants_executable_stack;
    char interpreter[PATH_MAX];
};

bool loader_takes(const void *head)
{
    Elf64_Ehdr header;
    __builtin_memcpy(&header, head, sizeof header);
    return memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ident[EI_CLASS] == ELFCLASS64 &&
           header.e_machine == EM_X86_64 && (header.e_type == ET_EXEC || header.e_type == ET_DYN) &&
           header.e_phentsize == sizeof(Elf64_Phdr) && header.e_phnum <= MOST_HEADERS;
}

Elf64_auxv_t *auxiliary_entry(Elf64_auxv_t *auxiliary, uint64_t type)
{
    while (auxiliary->a_type != AT_NULL && auxiliary->a_type != type)
        auxiliary++;
    return auxiliary;
}

static bool map_segment(int file, const Elf64_Phdr *segment, uint64_t bias)
{
    unsigned protection = (segment->p_flags & PF_R ? PROT_READ : 0) |
                          (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                          (segment->p_flags & PF_X ? PROT_EXEC : 0);
    uint64_t address = bias + segment->p_vaddr, start = page_down(address);
    uint64_t file_end = address + segment->p_filesz, end = page_up(address + segment->p_memsz);
    if (segment->p_filesz) {
        if (failed(memory_map(start, file_end - start, protection, MAP_PRIVATE | MAP_FIXED, file,
                              segment->p_offset - (address - start))))
            return false;
        static const uint8_t zeros[PAGE];
        if (segment->p_memsz > segment->p_filesz)
            guest_write(file_end, zeros, page_up(file_end) - file_end);
        start = page_up(file_end);
    }
    return start >= end || !failed(memory_map(start, end - start, protection | READ_WRITE,
                                              PRIVATE_MEMORY | MAP_FIXED, -1, 0));
}

/* Finds addresses that are free for all segments. */
static bool place(struct loaded *loaded)
{
    uint64_t lowest = UINT64_MAX, alignment = PAGE;
    for (size_t i = 0; i < loaded->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &loaded->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        lowest = MIN(lowest, page_down(segment->p_vaddr));
        loaded->end = MAX(loaded->end, page_up(segment->p_vaddr + segment->p_memsz));
        if (powerof2(segment->p_align))
            alignment = MAX(alignment, segment->p_align);
    }
    bool is_fixed = loaded->header.e_type == ET_EXEC;
    uint64_t size = loaded->end - lowest + (is_fixed ? 0 : alignment - PAGE);
    long start = SYSCALL(mmap, is_fixed ? lowest : 0, size, PROT_NONE,
                         PRIVATE_MEMORY | (is_fixed ? MAP_FIXED_NOREPLACE : 0), -1, 0);
    loaded->bias = is_fixed ? 0 : roundup((uint64_t)start, alignment) - lowest;
    loaded->end += loaded->bias;
    return !failed(start) && SYSCALL(munmap, start, size) == 0;
}

static bool load(int file, struct loaded *loaded)
{
    const Elf64_Ehdr *header = &loaded->header;
    if (SYSCALL(pread64, file, header, sizeof *header, 0) != sizeof *header ||
        !loader_takes(header))
        return false;
    long size = (long)(header->e_phnum * sizeof(Elf64_Phdr));
    if (SYSCALL(pread64, file, loaded->segments, size, header->e_phoff) != size || !place(loaded))
        return false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        const Elf64_Phdr *segment = &loaded->segments[i];
        if (segment->p_type == PT_INTERP)
            SYSCALL(pread64, file, loaded->interpreter, MIN(segment->p_filesz, PATH_MAX - 1),
                    segment->p_offset);
        if (segment->p_type == PT_GNU_STACK)
            loaded->wants_executable_stack = segment->p_flags & PF_X;
        if (segment->p_type != PT_LOAD)
            continue;
        if (!map_segment(file, segment, loaded->bias))
            return false;
        if (header->e_phoff - segment->p_offset < segment->p_filesz)
            loaded->headers = loaded->bias + segment->p_vaddr + header->e_phoff - segment->p_offset;
    }
    SYSCALL(close, file);
    return true;
}

static void add_vdso(const Elf64_Ehdr *vdso)
{
    const Elf64_Phdr *segment = (const Elf64_Phdr *)((const char *)vdso + vdso->e_phoff);
    while (segment->p_type != PT_LOAD)
        segment++;
    uint64_t start = (uintptr_t)vdso;
    mappings_add((struct mapping){start, start + page_up(segment->p_memsz), start, MODULE_VDSO,
                                  PROT_READ | PROT_EXEC, 0});
}

/* As far as it may grow. The name of the executed file is at its top. */
static void add_stack(const char *file_name, bool is_executable, uint64_t origin)
{
    struct rlimit limit = {0};
    SYSCALL(getrlimit, RLIMIT_STACK, &limit);
    uint64_t end = page_up((uintptr_t)file_name + strlen(file_name));
    uint8_t protection = READ_WRITE | (is_executable ? PROT_EXEC : 0);
    if (is_executable)
        SYSCALL(mprotect, end - PAGE, PAGE, protection | PROT_GROWSDOWN);
    mappings_add((struct mapping){end - page_down(MIN(limit.rlim_cur, LARGEST_WATCHED_STACK)), end,
                                  origin, 0, protection, MAPPING_WRITTEN});
}

/* Past a fixed program, or else where the kernel left room for the runtime's own. */
static uint64_t place_heap(const struct loaded *program)
{
    uint64_t own = page_up((uint64_t)SYSCALL(brk, 0));
    if (program->header.e_type == ET_EXEC)
        return program->end + (own & HEAP_RANDOMNESS);
    return own < HIGHEST_HEAP ? own + PAGE : SPARE_HEAP;
}

static void set_entry(Elf64_auxv_t *auxiliary, uint64_t type, uint64_t value)
{
    Elf64_auxv_t *entry = auxiliary_entry(auxiliary, type);
    if (entry->a_type == type)
        entry->a_un.a_val = value;
}

uint64_t loader_load(int file, Elf64_auxv_t *auxiliary, uint64_t *start)
{
    static struct loaded program, interpreter;
    if (!load(file, &program))
        fatal("cannot load ", runtime.program, ": it is damaged, or there is no memory", NULL);
    if (program.interpreter[0] &&
        !load((int)SYSCALL(open, program.interpreter, O_RDONLY | O_CLOEXEC), &interpreter))
        fatal("cannot load ", program.interpreter, ", which ", runtime.program, " needs", NULL);

    uint64_t vdso = auxiliary_entry(auxiliary, AT_SYSINFO_EHDR)->a_un.a_val;
    if (vdso)
        add_vdso((const Elf64_Ehdr *)vdso);
    const char *file_name = (const char *)auxiliary_entry(auxiliary, AT_EXECFN)->a_un.a_val;
    if (!file_name)
        fatal("the kernel gave ptedge's runtime no AT_EXECFN", NULL);
    add_stack(file_name, program.wants_executable_stack, this_thread()->guest.registers[RSP]);
    address_space.heap_start = address_space.program_break = place_heap(&program);

    *start = program.bias + program.header.e_entry;
    set_entry(auxiliary, AT_PHDR, program.headers);
    set_entry(auxiliary, AT_PHNUM, program.header.e_phnum);
    set_entry(auxiliary, AT_BASE, interpreter.bias);
    set_entry(auxiliary, AT_ENTRY, *start);
    return program.interpreter[0] ? interpreter.bias + interpreter.header.e_entry : *start;
}
