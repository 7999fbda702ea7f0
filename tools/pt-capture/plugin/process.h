/* The emulated process, and its link to pt-capture. */
#pragma once

#include "../emulate_shared.h"
#include "base/hash.h"

enum {
    SIGNAL_COUNT = 64,
    HANDLER_FILTER_SIZE = 4096,
    GUEST_PAGE_SIZE = 4096, /* the least, and what QEMU ends blocks at */
};

/* A range of addresses that pt-capture has been told about. */
struct region {
    uint64_t start, end;
    uint64_t time;       /* of its mapping in the stream */
    const uint8_t *file; /* what the decoder will find from `start` on; NULL if nothing */
    uint64_t file_size;
    struct point_addresses *points; /* NULL if it has none */
};

/* Sets of signals have bit N - 1 for signal N. */
struct signal_actions {
    _Atomic uint64_t handlers[SIGNAL_COUNT];
    _Atomic uint64_t ignored;
    _Atomic uint64_t never_blocked;           /* not even while their handler runs */
    _Atomic bool filter[HANDLER_FILTER_SIZE]; /* by handler_hash(): whether an address may be a handler */
};

struct process {
    struct shared *shared;
    const struct protocol *protocol;
    int32_t pid;              /* as pt-capture sees it */
    uint64_t namespace_inode; /* of its PID namespace; 0 if that is pt-capture's */
    const char *name, *program;
    uint64_t guest_base; /* a guest address plus this is QEMU's */
    bool has_started;

    pthread_mutex_t lock;       /* guards the next four */
    VEC(struct region) regions; /* by address, without overlaps */
    struct table copied_pages;  /* to struct copied_page */
    struct table blocks;        /* to struct block */
    struct arena arena;

    struct signal_actions signals;
};

/* QEMU's callbacks have no context, so this is the plugin's one global, beside the running thread. */
extern struct process process;

/* False if pt-capture has gone. */
bool process_attach(int32_t segment);
/* Sets `pid`, at the start and after a fork. */
void process_identify(void);
/* The ID under which pt-capture sees a task of the caller's PID namespace, or `absent` if it finds none. */
int32_t process_real_id(int32_t id, int32_t absent);
/* Lets pt-capture read, and waits until it has, or a while. False if it has gone. */
bool process_await_round(void);
/* Waits until pt-capture has dealt with the log up to `position`. False if it has gone. */
bool process_await_log(uint64_t position);

/*
 * Sends a message with message->size bytes of `data`, and sets its time, which is later than `after`.
 * Returns the log's position after it.
 */
uint64_t process_post(struct message *message, const void *data, uint64_t after);
void process_post_name(enum message_kind kind, int32_t tid, const char *name, uint64_t after);

/* The latest time that any of the process's threads has reached. */
uint64_t process_latest_time(void);
/* Says what the death of each of its threads will mean. */
void process_set_ending(enum ending ending);

/* These fail at a bad address. The string is to be freed. */
bool guest_read(uint64_t address, void *data, size_t size);
char *guest_string(uint64_t address);
