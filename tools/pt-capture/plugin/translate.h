/* Describes each block as QEMU translates it, and asks to be called when it runs. */
#pragma once

#include "qemu.h"

void translate_block(struct qemu_plugin_tb *tb);
