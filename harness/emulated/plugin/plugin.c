#include "harness/emulated/plugin/plugin.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int qemu_plugin_version;

struct guest_layout guest;
static qemu_plugin_id_t plugin_id;

/* The calls that we use are the same in versions 1 and 2 of the interface, but no QEMU takes both.
 * Scoreboards came with version 2, in QEMU 9. */
static __attribute__((constructor)) void choose_version(void)
{
    qemu_plugin_version = dlsym(RTLD_DEFAULT, "qemu_plugin_scoreboard_new") ? 2 : 1;
}

static void register_callbacks(qemu_plugin_id_t id)
{
    qemu_plugin_register_vcpu_tb_trans_cb(id, translate_block);
    qemu_plugin_register_flush_cb(id, warming_on_flush);
    syscalls_register(id);
}

void plugin_retranslate(void)
{
    qemu_plugin_reset(plugin_id, register_callbacks);
}

static void after_fork(void)
{
    packets_forget();
    crashes_forget_handler();
    code_after_fork();
    changes_after_fork();
    placement_after_fork();
    syscalls_after_fork();
    warming_after_fork();
}

static int number_argument(int argc, char **argv, const char *prefix)
{
    for (int i = 0; i < argc; i++)
        if (strncmp(argv[i], prefix, strlen(prefix)) == 0)
            return (int)strtol(argv[i] + strlen(prefix), NULL, 10);
    return 0;
}

/* The arguments are keeper=PID, and agent=1 if the trace begins when the agent says. */
int qemu_plugin_install(qemu_plugin_id_t id, const struct qemu_info *info, int argc, char **argv)
{
    guest.is_64_bit = strcmp(info->target_name, "x86_64") == 0;
    if (!guest.is_64_bit && strcmp(info->target_name, "i386") != 0) {
        fprintf(stderr, "this QEMU emulates %s, not x86\n", info->target_name);
        return -1;
    }
    if (!slots_connect(number_argument(argc, argv, "keeper="))) {
        perror("ptedge's plugin cannot reach ptedge");
        return -1;
    }
    plugin_id = id;
    packets_close(number_argument(argc, argv, "agent=") != 0);
    pthread_atfork(NULL, NULL, after_fork);
    register_callbacks(id);
    return 0;
}
