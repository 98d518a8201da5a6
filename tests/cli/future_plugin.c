/* A plugin for a version of QEMU's interface that does not exist. */
#define EXPORTED __attribute__((visibility("default")))

EXPORTED int qemu_plugin_version = 999;

EXPORTED int qemu_plugin_install(void)
{
    return 0;
}
