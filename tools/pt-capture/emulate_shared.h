/*
 * The memory that pt-capture shares with the plugin in every emulated process: a slot for each thread's
 * trace, and one log of side-band. Whatever is written there survives the writer. A writer that finds no
 * room waits, so nothing is dropped.
 *
 * Time is a logical clock. A thread's time advances by one for each instruction. It raises the common clock
 * to its time when it enters the kernel, and catches up with that clock when it returns, so that an effect
 * never comes before its cause.
 */
#pragma once

#include "emulate_encoder.h"
#include "emulate_launch.h"

#include <pthread.h>

#define SHARED_MAGIC (UINT64_C(0x70742d656d750000) + sizeof(struct shared))
enum {
    SLOT_LIMIT = 4096, /* threads at one time */
    LOG_SIZE = 1024 * 1024,
    MESSAGE_DATA_MAX = 8192,
    NAMESAKE_LIMIT = 256, /* functions of one name in one file */
    CACHE_LINE = 64,
};

/* The functions that the options name. */
enum point {
    POINT_TRIGGER,
    POINT_START,
    POINT_STOP,
    POINT_COUNT
};

enum phase {
    PHASE_BEFORE_START,
    PHASE_TRACING,
    PHASE_AFTER_STOP,
    PHASE_CLOSED, /* pt-capture has gone */
};

enum slot_state {
    SLOT_FREE,
    SLOT_CLAIMED, /* being set up */
    SLOT_RUNNING,
    SLOT_IN_KERNEL, /* whatever it traces next is not older than the common clock */
};

/* What the death of a thread means. */
enum ending {
    ENDING_SIGNAL,
    ENDING_EXIT,
    ENDING_EXEC,
    ENDING_NATIVE_EXEC, /* of a program that cannot run under QEMU */
};

/* Where the functions of the points start in one mapping. */
struct point_addresses {
    uint32_t count[POINT_COUNT];
    uint64_t at[POINT_COUNT][NAMESAKE_LIMIT];
};

/* pt-capture's answer to MESSAGE_FILE. */
struct file_answer {
    bool is_readable; /* the decoder will have the file */
    struct point_addresses points;
};

struct slot {
    _Alignas(CACHE_LINE) _Atomic uint32_t state; /* enum slot_state */
    _Atomic uint32_t ending;                     /* enum ending */
    _Atomic uint32_t read_chunk;                 /* pt-capture is done with those before it */
    int32_t pid, tid;
    pthread_mutex_t life; /* robust, and held by the thread: the kernel marks it however the thread ends */
    struct file_answer answer;
    char native_program[256]; /* for ENDING_NATIVE_EXEC */
    _Alignas(CACHE_LINE) struct encoder encoder;
};

enum message_kind {
    MESSAGE_EXEC,      /* data: the name */
    MESSAGE_NAME,      /* data: the name */
    MESSAGE_FORK,      /* of a thread or a process */
    MESSAGE_FILE,      /* data: the path; the sender waits for the answer */
    MESSAGE_ANONYMOUS, /* executable memory with no file */
    MESSAGE_CODE,      /* data: the bytes at `start` */
    MESSAGE_TRIGGER,   /* the sender waits until the snapshot is taken */
    MESSAGE_NO_SLOT,
    MESSAGE_WHO, /* `tid` is an ID in another PID namespace; the sender waits for `real_id` */
};

struct fork_message {
    int32_t parent_pid, parent_tid;
    uint64_t ticket; /* unless 0, parent and child both send it, and the first counts */
};

struct map_message {
    uint64_t start, size, offset;
    uint64_t device, inode;
    int32_t fd;    /* the sender's, open while it waits */
    uint32_t slot; /* where to answer */
};

/* In the log, `size` bytes of data follow. Messages are in time order. */
struct message {
    uint32_t kind; /* enum message_kind */
    uint32_t size;
    int32_t pid, tid;
    uint64_t time, monotonic;
    union {
        struct fork_message fork;
        struct map_message map;
        uint64_t namespace_inode;
    };
};

struct shared {
    uint64_t magic;
    struct emulator emulator;
    _Atomic uint32_t phase; /* enum phase */
    _Atomic bool triggered;
    _Atomic uint32_t slot_count; /* no slot from here on has been used */

    _Alignas(CACHE_LINE) _Atomic uint64_t clock;
    _Atomic uint64_t tickets;
    _Atomic uint32_t bell;   /* futex: rung when pt-capture should read */
    _Atomic uint32_t rounds; /* futex: how often it has */
    pthread_mutex_t life;    /* held by pt-capture */

    pthread_mutex_t who_lock; /* robust; held from MESSAGE_WHO until its answer has been read */
    int32_t real_id;          /* negative if there is no such task */

    pthread_mutex_t log_lock; /* robust; guards `log_head` */
    uint64_t log_head;
    _Atomic uint64_t log_tail;
    uint8_t log[LOG_SIZE];

    struct slot slots[SLOT_LIMIT];
};

/* Makes a robust lock for use between processes. */
void shared_lock_init(pthread_mutex_t *lock);
/* Takes it, also from a dead owner. False if that takes longer than `nanoseconds`. */
bool shared_lock(pthread_mutex_t *lock, uint64_t nanoseconds);
/* Whether the thread that took `life` for good has ended. */
bool shared_has_died(pthread_mutex_t *life);

/* Sleeps until `word` is no longer `seen`, for at most `nanoseconds`, which is less than a second. */
void shared_wait(_Atomic uint32_t *word, uint32_t seen, uint64_t nanoseconds);
/* Adds one, and wakes all who wait for it. */
void shared_signal(_Atomic uint32_t *word);

/* Returns the clock, which is then at least `time`. */
uint64_t shared_raise_clock(struct shared *shared, uint64_t time);

void shared_log_write(struct shared *shared, uint64_t position, const void *data, size_t size);
void shared_log_read(const struct shared *shared, uint64_t position, void *data, size_t size);

const struct protocol *shared_protocol(const struct shared *shared);
