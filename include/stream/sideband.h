/* Records about threads and address spaces. They come in time order, before whatever depends on them. */
#pragma once

#include "stream/format.h"

enum {
    COMM_EXEC = 1
}; /* the process also starts an empty address space */

struct rec_comm {
    struct rec head;
    uint32_t flags, reserved;
    struct span name; /* string */
};

enum {
    FORK_EXISTING = 1
}; /* describes a task that was already running: no mappings are inherited */

/* The head names the child. REC_EXIT is a bare head. */
struct rec_fork {
    struct rec head;
    int32_t parent_pid, parent_tid;
    uint32_t flags, reserved;
};

enum image_kind {
    IMAGE_FILE = 0,    /* offsets are file offsets */
    IMAGE_ANON = 1,    /* executable memory with no file; offsets are addresses */
    IMAGE_VDSO = 2,    /* offsets are offsets in the vDSO */
    IMAGE_KERNEL = 3,  /* offsets are addresses */
    IMAGE_MODULE = 4,  /* offsets are addresses */
    IMAGE_KSYMBOL = 5, /* a BPF program or trampoline, named by `name`; offsets are addresses */
    IMAGE_JIT = 6,     /* one piece of generated code; offsets count from its start */
    IMAGE_MEMORY = 7,  /* a copy of memory, given in REC_CODE records; offsets are addresses */
};

enum map_flags {
    MAP_IS_DATA = 1 << 0,    /* not executable */
    MAP_IS_OVERLAY = 1 << 1, /* wins over every mapping without this flag, even a later one */
    MAP_IS_REMOVAL = 1 << 2, /* from now on the range holds nothing, among mappings of the same rank */
    MAP_IS_CODE_ONLY =
        1 << 3, /* gives the bytes that ran, and wins for decoding; names come from the others */
};

enum {
    BUILD_ID_MAX = 20
};

/* From head.time on, `start` in process head.pid holds the image from `offset`. */
struct rec_map {
    struct rec head;
    uint64_t start, size, offset;
    uint64_t image; /* the code's identity: see image_key() */
    uint8_t build_id[BUILD_ID_MAX];
    uint8_t build_id_size;
    uint8_t kind; /* enum image_kind */
    uint16_t flags;
    uint64_t anchor;           /* IMAGE_KERNEL: the address of the symbol that `name` ends with, or 0 */
    uint64_t inode;            /* 0 if unknown */
    uint64_t inode_generation; /* tells a new file from the one whose inode it took over; 0 if unknown */
    struct span name;          /* string: the path, or "[vdso]", "[kernel.kallsyms]_text", "//anon" */
};

enum switch_flags {
    SWITCH_OUT = 1 << 0,
    SWITCH_PREEMPTED = 1 << 1,
    SWITCH_TRACE_START = 1 << 2, /* not a switch: tracing began with this thread running */
};

/* The thread in the head came onto head.cpu, or left it. `other` is the one it changed places with. */
struct rec_switch {
    struct rec head;
    int32_t other_pid, other_tid;
    uint32_t flags, reserved;
};

/* The kernel changed its own code at head.time. */
struct rec_poke {
    struct rec head;
    uint64_t address;
    struct span before, after;
};

enum {
    CODE_WHOLE_FILE = 1
}; /* the pieces add up to the mapped file */

/* Untimed. Bytes of an image; large ones come in several pieces, in rising order. */
struct rec_code {
    struct rec head;
    uint64_t image;
    uint64_t offset;
    uint32_t flags, reserved;
    struct span bytes;
};
