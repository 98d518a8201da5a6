/* usage: run_cases FILE file|anonymous|writable low|far|mapped|ADDRESS once|stepped|REPEATS
 * Maps the cases of FILE in that way and at that place, runs each, and prints:
 *
 *     address ADDRESS                      where the code is
 *     fault CASE SIGNAL ... and result CASE REGISTER... HASH...
 *     state CASE OFFSET HASH               registers between two instructions
 *     edge FROM TO
 *
 * `stepped` sets the trap flag, and prints every state and edge. With REPEATS, a timer interrupts
 * the cases; it prints the states that the timer saw, and a result again only if it has changed. */
#include "fuzz/generator/dice.h"
#include "harness/step/branch.h"
#include "layout.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define CODE_IN_FILE PAGE
#define ARITHMETIC_FLAGS 0x8d5
#define DIRECTION_FLAG 0x400
#define TRAP_FLAG 0x100
#define PAGE_WAS_PRESENT UINT64_C(1) /* of an error code; the kernel decides when pages are */
#define SYSCALL_SIZE 2
#define MAX_FAULTS 512
#define MAX_STATES 65536
#define MAX_DELAY_US 60

/* The places in an XSAVE area. */
#define XSAVE_CONTROL_WORD 0
#define XSAVE_LAST_INSTRUCTION 6
#define XSAVE_MXCSR 24
#define XSAVE_XMM 160
#define XSAVE_UNUSED 416
#define XSAVE_IN_USE 512
#define XSAVE_YMM 576
#define VECTOR_BYTES 256

struct fault {
    uint64_t signal, code, trap, error, offset, address, state;
};

struct result {
    uint64_t registers[REGISTER_COUNT], data, stack, vectors, fault_count;
    struct fault faults[MAX_FAULTS];
};

struct state {
    uint64_t offset, hash, branched_from;
};

static uint8_t *start;
static struct case_header header;
static bool stepping, entered;
static struct result result;
static struct state states[MAX_STATES];
static volatile size_t state_count;
static uint64_t last_offset;

static uint64_t *variable(int offset)
{
    return (uint64_t *)(start + offset);
}

static uint64_t offset_of(greg_t address)
{
    return (uint64_t)address - (uintptr_t)start;
}

static bool is_in_case(const greg_t *registers)
{
    return offset_of(registers[REG_RSP]) - (uint64_t)LOWEST <= STACK_TOP - LOWEST;
}

static uint64_t hash_context(const mcontext_t *context)
{
    uint64_t offset = offset_of(context->gregs[REG_RIP]);
    uint64_t flags = (uint64_t)context->gregs[REG_EFL] & (ARITHMETIC_FLAGS | DIRECTION_FLAG);
    /* CPUs differ in the flags of an unfinished REPNE CMPS. */
    if (offset < header.end && start[offset] == 0xf2)
        flags = 0;
    return XXH3_64bits_withSeed(context->gregs, REG_EFL * sizeof(greg_t), flags) ^
           XXH3_64bits(context->fpregs->_xmm, VECTOR_BYTES);
}

static void note_state(const mcontext_t *context, uint64_t branched_from)
{
    last_offset = offset_of(context->gregs[REG_RIP]);
    if (state_count < MAX_STATES)
        states[state_count++] = (struct state){last_offset, hash_context(context), branched_from};
}

static void note_step(mcontext_t *context)
{
    if (!is_in_case(context->gregs)) {
        if (entered)
            context->gregs[REG_EFL] &= ~TRAP_FLAG;
        return;
    }
    enum branch_kind kind = BRANCH_NONE;
    if (entered && last_offset < header.end && offset_of(context->gregs[REG_RIP]) < header.end)
        kind = branch_classify(start + last_offset, 64).kind;
    note_state(context, kind == BRANCH_NONE || kind == BRANCH_KERNEL ? 0 : last_offset);
    entered = true;
    context->gregs[REG_EFL] |= TRAP_FLAG; /* after a POPF */
}

static uint64_t next_item(uint64_t offset)
{
    const uint32_t *item = (uint32_t *)(start + header.items);
    size_t count = (header.items_end - header.items) / sizeof *item;
    if (offset >= item[count - 1])
        errx(EXIT_FAILURE, "a fault outside the cases, at offset %" PRIx64, offset);
    for (; count > 1; count -= count / 2)
        item += item[count / 2] <= offset ? count / 2 : 0;
    return item[1];
}

static void on_fault(int number, siginfo_t *info, void *user_context)
{
    mcontext_t *context = &((ucontext_t *)user_context)->uc_mcontext;
    greg_t *registers = context->gregs;
    if (stepping && number == SIGTRAP && info->si_code == TRAP_TRACE) {
        note_step(context);
        return;
    }
    uint64_t offset = offset_of(registers[REG_RIP]), resume = *variable(RESUME_AT);
    result.faults[result.fault_count++ % MAX_FAULTS] =
        (struct fault){(uint64_t)number,
                       (uint64_t)info->si_code,
                       (uint64_t)registers[REG_TRAPNO],
                       (uint64_t)registers[REG_ERR] & ~PAGE_WAS_PRESENT,
                       offset,
                       (uintptr_t)info->si_addr,
                       hash_context(context)};
    if (resume)
        registers[REG_RSP] = (greg_t)(start + STACK_POINTER);
    else
        resume = number == SIGTRAP ? offset : next_item(offset);
    registers[REG_RIP] = (greg_t)(start + resume);
    if (stepping)
        note_state(context, 0);
}

static void set_timer(void)
{
    static struct dice dice;
    struct itimerval timer = {.it_value.tv_usec = 1 + dice_below(&dice, MAX_DELAY_US)};
    setitimer(ITIMER_REAL, &timer, NULL);
}

static void on_timer(int number, siginfo_t *info, void *user_context)
{
    (void)number, (void)info;
    const mcontext_t *context = &((ucontext_t *)user_context)->uc_mcontext;
    /* The trap flag stops the CPU neither right after a system call, nor before its restart. */
    uint64_t call = offset_of(context->gregs[REG_RCX]) - SYSCALL_SIZE;
    bool is_in_call = call < header.end - SYSCALL_SIZE &&
                      memcmp(start + call, "\x0f\x05", SYSCALL_SIZE) == 0 &&
                      offset_of(context->gregs[REG_RIP]) - call <= SYSCALL_SIZE;
    if (is_in_case(context->gregs) && !is_in_call)
        note_state(context, 0);
    set_timer();
}

static void handle_signals(bool on_own_stack)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
    static char stack[16 * PAGE];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_timer,
                               .sa_flags =
                                   SA_SIGINFO | SA_RESTART | (on_own_stack ? SA_ONSTACK : 0)};
    sigaddset(&action.sa_mask, SIGALRM);
    sigaction(SIGALRM, &action, NULL);
    action.sa_sigaction = on_fault;
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaction(faults[i], &action, NULL);
}

/* 0 leaves the choice to the kernel, which picks a place among the libraries. */
static uintptr_t address_named(const char *place)
{
    if (strcmp(place, "low") == 0)
        return 0x30000000;
    if (strcmp(place, "far") == 0)
        return 0x234500000000;
    return strtoull(place, NULL, 16);
}

static void map_cases(const char *path, const char *way, uintptr_t address)
{
    int fd = open(path, O_RDONLY), anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
    if (pread(fd, &header, sizeof header, CODE_IN_FILE) != sizeof header)
        err(EXIT_FAILURE, "%s", path);
    uint8_t *lowest = mmap((void *)(address ? address + (uintptr_t)LOWEST : 0),
                           header.end + PAGE - (size_t)LOWEST, PROT_NONE,
                           anonymous | (address ? MAP_FIXED_NOREPLACE : 0), -1, 0);
    if (lowest == MAP_FAILED || mprotect(lowest, GUARD - LOWEST, PROT_READ | PROT_WRITE) != 0)
        err(EXIT_FAILURE, "memory at %#" PRIxPTR, address);
    start = lowest - LOWEST;

    int protection = PROT_READ | PROT_EXEC | (strcmp(way, "writable") == 0 ? PROT_WRITE : 0);
    if (strcmp(way, "file") == 0 ? mmap(start, header.end, protection, MAP_PRIVATE | MAP_FIXED, fd,
                                        CODE_IN_FILE) != start
                                 : mprotect(start, header.end, PROT_READ | PROT_WRITE) != 0 ||
                                       pread(fd, start, header.end, CODE_IN_FILE) != header.end ||
                                       mprotect(start, header.end, protection) != 0)
        err(EXIT_FAILURE, "mapping %s", path);
    printf("address %p\n", (void *)start);
}

static void fill(struct dice *dice, int offset, size_t size)
{
    static const uint64_t special[] = {0, 0, 1, 63, UINT64_MAX, INT64_MAX, UINT32_MAX};
    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        variable(offset)[i] = dice_one_in(dice, 4) ? DICE_PICK(dice, special) : dice_bits(dice);
}

static void set_inputs(size_t number)
{
    struct dice dice = {.state = number};
    fill(&dice, STACK_POINTER - RED_ZONE, STACK_TOP - STACK_POINTER + RED_ZONE);
    memset(variable(VARIABLES), 0, DATA - VARIABLES);
    fill(&dice, DATA, PAGE);
    fill(&dice, VECTORS_IN + XSAVE_XMM, VECTOR_BYTES);
    fill(&dice, VECTORS_IN + XSAVE_YMM, VECTOR_BYTES);
    *variable(VECTORS_IN + XSAVE_CONTROL_WORD) = 0x37f;
    *variable(VECTORS_IN + XSAVE_MXCSR) = 0x1f80;
    *variable(VECTORS_IN + XSAVE_IN_USE) = 7;
    fill(&dice, REGISTERS, REGISTER_COUNT * sizeof(uint64_t));
    uint64_t *flags = variable(REGISTERS) + REGISTER_COUNT - 1;
    *flags = (*flags & ARITHMETIC_FLAGS) | (stepping ? TRAP_FLAG : 0);
    *variable(CASE_ENTRY) = (uintptr_t)start + ((uint32_t *)(start + header.cases))[number];
}

static void take_result(void)
{
    uint8_t *vectors = start + VECTORS_OUT;
    memset(vectors + XSAVE_LAST_INSTRUCTION, 0, XSAVE_MXCSR - XSAVE_LAST_INSTRUCTION);
    memset(vectors + XSAVE_UNUSED, 0, XSAVE_YMM - XSAVE_UNUSED);
    memcpy(result.registers, variable(REGISTERS), sizeof result.registers);
    result.data = XXH3_64bits(start + DATA, PAGE);
    result.stack =
        XXH3_64bits(start + STACK_POINTER - RED_ZONE, STACK_TOP - STACK_POINTER + RED_ZONE);
    result.vectors = XXH3_64bits(vectors, XSAVE_SIZE);
}

static void print_result(size_t number)
{
    for (const struct fault *it = result.faults;
         it < result.faults + result.fault_count % MAX_FAULTS; it++)
        printf("fault %zu signal %" PRIu64 " code %" PRIu64 " trap %" PRIu64 " error %" PRIx64
               " offset %" PRIx64 " address %" PRIx64 " state %" PRIx64 "\n",
               number, it->signal, it->code, it->trap, it->error, it->offset, it->address,
               it->state);
    printf("result %zu", number);
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        printf(" %" PRIx64, result.registers[i]);
    printf(" data %" PRIx64 " stack %" PRIx64 " vectors %" PRIx64 "\n", result.data, result.stack,
           result.vectors);
}

static void run_case(size_t number, unsigned long repeats)
{
    static uint8_t inputs[GUARD - STACK_POINTER + RED_ZONE];
    set_inputs(number);
    memcpy(inputs, start + GUARD - sizeof inputs, sizeof inputs);
    state_count = 0;
    for (uint64_t last_hash = 0; repeats; repeats--) {
        memcpy(start + GUARD - sizeof inputs, inputs, sizeof inputs);
        result.fault_count = 0;
        entered = false;
        ((void (*)(void))(uintptr_t)(start + header.enter))();
        take_result();
        uint64_t hash =
            XXH3_64bits(&result, offsetof(struct result, faults) +
                                     result.fault_count % MAX_FAULTS * sizeof(struct fault));
        if (hash != last_hash)
            print_result(number);
        last_hash = hash;
    }
    for (const struct state *it = states; it < states + state_count; it++) {
        printf("state %zu %" PRIx64 " %" PRIx64 "\n", number, it->offset, it->hash);
        if (it->branched_from)
            printf("edge %" PRIx64 " %" PRIx64 "\n", it->branched_from, it->offset);
    }
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: run_cases FILE WAY PLACE once|stepped|REPEATS");
    unsigned long repeats = strtoul(argv[4], NULL, 10);
    stepping = strcmp(argv[4], "stepped") == 0;
    map_cases(argv[1], argv[2], address_named(argv[3]));
    handle_signals(false);
    if (repeats)
        set_timer();
    for (size_t number = 0; number < (header.items - header.cases) / sizeof(uint32_t); number++) {
        handle_signals(number / 2 % 2);
        /* A case with faults spends its time in the kernel, where the timer sees little. */
        run_case(number, !repeats ? 1 : number % 2 ? (repeats + 31) / 32 : repeats);
    }
    signal(SIGALRM, SIG_IGN);
    return EXIT_SUCCESS;
}
