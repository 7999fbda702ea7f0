/* Follows a thread from block to block, and drives its encoder. */
#pragma once

#include "process.h"

#define NOWHERE UINT64_MAX

/* What QEMU translated as a unit. Only the next block tells how its last instruction ended. */
struct block {
    uint64_t start;
    uint64_t fall, target; /* the successors that need no packet of their own, or NOWHERE */
    _Atomic uint64_t born; /* from this time on, the stream has these bytes at `start` */
    uint32_t count;        /* instructions */
    uint8_t outcomes;      /* how many bits going to `fall` or `target` adds to the trace: 0 or 1 */
    uint8_t transfer;      /* enum transfer */
    bool is_kernels;       /* the vsyscall page */
    uint64_t end, callee;
};

enum {
    INTERRUPTION_LIMIT = 16,
    SILENT_CALL_LIMIT = 16,
    SYSCALL_ARGUMENT_COUNT = 6,
};

/* Where a signal came. `block` is NULL if that was in the kernel. */
struct interruption {
    const struct block *block;
    uint64_t place;
    uint64_t signals; /* those that have the handler that ran */
};

struct thread {
    const struct block *block; /* the running one */
    struct slot *slot;
    bool has_shared_slot;
    int32_t tid;
    enum phase phase;

    struct interruption interruptions[INTERRUPTION_LIMIT]; /* a stack that forgets its oldest */
    uint32_t interruption_top, interruption_depth;
    bool is_returning; /* from a signal handler */

    uint64_t silent_callees[SILENT_CALL_LIMIT]; /* of the direct calls since the last other branch */
    uint32_t silent_count;

    /* The system call under way. */
    uint64_t arguments[SYSCALL_ARGUMENT_COUNT];
    uint64_t new_action[2]; /* rt_sigaction: the handler and the flags */
    uint64_t fork_ticket;
    int32_t renamed_tid, rename_fd; /* a `comm` file that is open */
};

/* The calling thread, which is announced on the first call. */
struct thread *thread_current(void);
/* Gives the thread that fork(2) left its own slot. */
void thread_forked(struct thread *thread);

/* QEMU calls these before a block runs, before an instruction that may fault, and before one at a point. */
void thread_on_block(unsigned vcpu, void *data);
void thread_on_place(unsigned vcpu, void *place);
void thread_on_point(unsigned vcpu, void *place_and_points);

void thread_enter_kernel(struct thread *thread);
void thread_leave_kernel(struct thread *thread);
