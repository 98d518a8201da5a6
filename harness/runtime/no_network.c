#include "harness/runtime/no_network.h"

#include "harness/runtime/kernel.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/socket.h>

#define X32_BIT 0x40000000u
#define I386_SOCKETCALL 102
#define I386_SOCKET 359
#define SOCKETCALL_SOCKET 1

enum step {
    STEP_IS_64,
    STEP_64 = 2,
    STEP_32 = STEP_64 + 3,
    STEP_RING = STEP_32 + 3,
    STEP_SOCKETCALL,
    STEP_FAMILY = STEP_SOCKETCALL + 2,
    STEP_ALLOW = STEP_FAMILY + 3,
    STEP_REFUSE,
};

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF_EQUAL(here, value, then, otherwise)                                                     \
    [here] = BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, (then) - (here)-1, (otherwise) - (here)-1)

void forbid_network(void)
{
    static struct sock_filter steps[] = {
        [STEP_IS_64] = LOAD(arch),
        IF_EQUAL(STEP_IS_64 + 1, AUDIT_ARCH_X86_64, STEP_64, STEP_32),
        [STEP_64] = LOAD(nr),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ~X32_BIT),
        IF_EQUAL(STEP_64 + 2, SYS_socket, STEP_FAMILY, STEP_RING),
        [STEP_32] = LOAD(nr),
        IF_EQUAL(STEP_32 + 1, I386_SOCKET, STEP_FAMILY, STEP_32 + 2),
        IF_EQUAL(STEP_32 + 2, I386_SOCKETCALL, STEP_SOCKETCALL, STEP_RING),
        /* A ring can make sockets with no system call. */
        IF_EQUAL(STEP_RING, SYS_io_uring_setup, STEP_REFUSE, STEP_ALLOW),
        [STEP_SOCKETCALL] = LOAD(args),
        IF_EQUAL(STEP_SOCKETCALL + 1, SOCKETCALL_SOCKET, STEP_REFUSE, STEP_ALLOW),
        [STEP_FAMILY] = LOAD(args),
        IF_EQUAL(STEP_FAMILY + 1, AF_UNIX, STEP_ALLOW, STEP_FAMILY + 2),
        IF_EQUAL(STEP_FAMILY + 2, AF_NETLINK, STEP_ALLOW, STEP_REFUSE),
        [STEP_ALLOW] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        [STEP_REFUSE] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog filter = {COUNT(steps), steps};
    if (SYSCALL(prctl, PR_SET_NO_NEW_PRIVS, 1) ||
        SYSCALL(seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter))
        fatal("--socket needs a kernel with seccomp, to keep the target off the network", NULL);
}
