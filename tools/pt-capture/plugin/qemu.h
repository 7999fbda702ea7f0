/*
 * The part of QEMU's plugin API that we use; distributions ship no header. The plugin is built once for each
 * QEMU_API that some release demands as the least:
 *
 *     1  QEMU 7.2 to 8.2
 *     2  QEMU 9.0 to 11.0; these functions are as in 1
 *     7  QEMU 11.1: callbacks lose the plugin's ID as first argument, and gain a pointer as last
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifndef QEMU_API
#define QEMU_API 1
#endif

#if QEMU_API < 7
#define CALLBACK_PARAMETERS(...) __attribute__((unused)) uint64_t id, __VA_ARGS__
#define CALLBACK_DATA_PARAMETER
#define NO_CALLBACK_DATA
#else
#define CALLBACK_PARAMETERS(...) __VA_ARGS__, __attribute__((unused)) void *data
#define CALLBACK_DATA_PARAMETER , void *data
#define NO_CALLBACK_DATA , NULL
#endif

struct qemu_info;
struct qemu_plugin_tb;
struct qemu_plugin_insn;

enum qemu_plugin_cb_flags {
    QEMU_PLUGIN_CB_NO_REGS
};

typedef void qemu_translation_callback(CALLBACK_PARAMETERS(struct qemu_plugin_tb *tb));
typedef void qemu_syscall_callback(CALLBACK_PARAMETERS(unsigned vcpu, int64_t number, uint64_t a1,
                                                       uint64_t a2, uint64_t a3, uint64_t a4, uint64_t a5,
                                                       uint64_t a6, uint64_t a7, uint64_t a8));
typedef void qemu_return_callback(CALLBACK_PARAMETERS(unsigned vcpu, int64_t number, int64_t result));
typedef void qemu_execution_callback(unsigned vcpu, void *data);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id,
                                           qemu_translation_callback *callback CALLBACK_DATA_PARAMETER);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id,
                                          qemu_syscall_callback *callback CALLBACK_DATA_PARAMETER);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id,
                                              qemu_return_callback *callback CALLBACK_DATA_PARAMETER);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *tb, qemu_execution_callback *callback,
                                          enum qemu_plugin_cb_flags flags, void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn *insn, qemu_execution_callback *callback,
                                            enum qemu_plugin_cb_flags flags, void *data);

size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *tb, size_t index);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *insn);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *insn);
void *qemu_plugin_insn_haddr(const struct qemu_plugin_insn *insn);

__attribute__((visibility("default"))) extern const int qemu_plugin_version;
__attribute__((visibility("default"))) int qemu_plugin_install(uint64_t id, const struct qemu_info *info,
                                                               int argc, char **argv);
