/*
 * Call stacks of threads, rebuilt from flow. The top frame is always the function that runs, and every frame
 * that is entered is left, innermost first. profile/calls.h sets this up with a profile's functions.
 *
 * A tail call or a PLT stub replaces its frame, as on the real stack. Interrupts, system calls and signal
 * handlers nest in what they interrupted. longjmp and exceptions leave the frames that they skip. A stack
 * that the thread switches away from is left, and entered again when it resumes. After a gap or an exec,
 * and where a thread's trace starts, the stack starts from the function that runs.
 */
#pragma once

#include "flow/dictionary.h"

enum {
    CALLS_MAX_DEPTH = 1 << 20 /* a deeper stack is refused */
};

struct function;

enum call_flags {
    CALL_NO_START = 1 << 0, /* it was already running: its start was not seen */
    CALL_NO_END = 1 << 1,   /* set on leaving: a gap, a stack switch or the trace's edge hid its end */
    CALL_TAIL = 1 << 2,     /* entered by a jump, in place of the frame just left */
    CALL_PART = 1 << 3,     /* not a call: a detached part of the frame below, such as NAME.cold */
    CALL_ENTRY = 1 << 4,    /* entered by a system call or an interrupt */
    CALL_SIGNAL = 1 << 5,   /* entered from untraced code: a signal handler, or a callback */
    CALL_UNWOUND = 1 << 6,  /* set on leaving: skipped by longjmp or an exception */
    CALL_JUMPED = 1 << 7,   /* set on leaving: a CALL_TAIL frame takes its place */
};

struct call_frame {
    const struct function *function; /* NULL if the visitor has no `describe` */
    uint64_t address;                /* where it was entered */
    uint64_t return_address;         /* 0 if unknown */
    uint64_t time, weight;           /* the thread's, when it was entered */
    uint64_t data;                   /* the visitor's; 0 on entering */
    uint32_t scope;                  /* see struct call_code */
    uint16_t flags;                  /* enum call_flags */
    uint8_t mode;                    /* enum cpu_mode */
    uint8_t state;                   /* private */
};

struct call_thread {
    int32_t pid, tid, cpu;
    uint32_t index;                /* counts from 0 */
    struct recording *recording;   /* of its latest batch */
    uint16_t event;                /* of its latest batch */
    uint64_t time;                 /* now; it never falls */
    uint64_t weight;               /* instructions so far, or taken branches for BTS */
    VEC(struct call_frame) frames; /* outermost first */
};

enum call_code_flags {
    CODE_IS_START = 1 << 0,    /* the function's first instruction */
    CODE_IS_UNKNOWN = 1 << 1,  /* in no known function */
    CODE_IS_PART = 1 << 2,     /* in a detached part of some function */
    CODE_IS_NAMELESS = 1 << 3, /* in a function without a name, which may be such a part */
    CODE_SWITCHES = 1 << 4,    /* in a function whose indirect jumps go to another stack */
};

struct call_code {
    const struct function *function;
    uint32_t scope; /* not 0; equal within one function, or within the unknown code of one image */
    uint32_t flags; /* enum call_code_flags */
};

/* Each function may be NULL. In `enter` and `leave`, `frame` is the top of thread->frames. */
struct calls_visitor {
    void (*enter)(void *context, const struct call_thread *thread, struct call_frame *frame);
    void (*leave)(void *context, const struct call_thread *thread, struct call_frame *frame);
    /* A thread's time has advanced by `step` from one block to the next. */
    void (*tick)(void *context, uint64_t step);
    void *context;
    /* `image` is NULL, and `offset` the address, where nothing is mapped. */
    struct call_code (*describe)(void *context, struct image *image, uint64_t offset, bool is_kernel);
    void *describe_context;
};

struct calls;

struct calls *calls_create(const struct calls_visitor *visitor);
/* Leaves all frames that are still open, thread by thread. */
void calls_finish(struct calls *calls);
void calls_destroy(struct calls *calls);

/*
 * The thread of a batch, made ready for it. NULL if the batch is from a shard, unless all shards come
 * merged in time order. The thread lives until calls_destroy().
 */
struct call_thread *calls_thread(struct calls *calls, const struct batch *batch, struct err *err);
/* Follows the rest of the batch. Fails past CALLS_MAX_DEPTH. */
bool calls_run(struct calls *calls, struct call_thread *thread, struct batch *batch, struct err *err);

/* In place of calls_run(), for those who need the stack at each block: after this, the step's block runs. */
bool calls_step(struct calls *calls, struct call_thread *thread, const struct batch *batch, uint32_t step,
                struct err *err);
void calls_mark(struct calls *calls, struct call_thread *thread, const struct batch *batch,
                const struct mark *mark);

/* Takes every record but flow, and heeds gaps and the headers of shards. */
void calls_apply(struct calls *calls, struct recording *recording, const struct rec *rec);
/* Comes before the dictionary is freed. */
void calls_retire(struct calls *calls, const struct dictionary *dictionary);
