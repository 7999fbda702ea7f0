/* The plugin's entry point, and the callbacks whose form depends on the version of QEMU's API. */
#include "signals.h"
#include "syscalls.h"
#include "translate.h"

#include <sys/prctl.h>

enum {
    NAME_LENGTH_MAX = 15 /* the kernel's */
};

const int qemu_plugin_version = QEMU_API;

static void on_translation(CALLBACK_PARAMETERS(struct qemu_plugin_tb *tb))
{
    translate_block(tb);
}

static void on_syscall(CALLBACK_PARAMETERS(unsigned vcpu, int64_t number, uint64_t a1, uint64_t a2,
                                           uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6, uint64_t a7,
                                           uint64_t a8))
{
    (void)vcpu, (void)a7, (void)a8;
    syscalls_enter(number, (const uint64_t[]){a1, a2, a3, a4, a5, a6});
}

static void on_return(CALLBACK_PARAMETERS(unsigned vcpu, int64_t number, int64_t result))
{
    (void)vcpu;
    syscalls_leave(number, result);
}

/* The value of KEY= among the plugin's arguments, or "". */
static const char *setting(int argc, char **argv, const char *key)
{
    for (int i = 0; i < argc; i++)
        if (!strncmp(argv[i], key, strlen(key)))
            return argv[i] + strlen(key);
    return "";
}

int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc, char **argv)
{
    (void)info;
    char *name = mem_string(setting(argc, argv, "name="));
    name[strnlen(name, NAME_LENGTH_MAX)] = 0;
    prctl(PR_SET_NAME, name);
    process.name = name;
    process.program = mem_string(setting(argc, argv, "program="));
    signals_init(strtoull(setting(argc, argv, "blocked="), NULL, 10));

    /* A program that outlives the recording goes on without a trace. */
    if (!process_attach((int32_t)strtol(setting(argc, argv, "segment="), NULL, 10)))
        return 0;
    syscalls_init();
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation NO_CALLBACK_DATA);
    qemu_plugin_register_vcpu_syscall_cb(id, on_syscall NO_CALLBACK_DATA);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, on_return NO_CALLBACK_DATA);
    return 0;
}
