/* The bytes of one input: a mapped file, or a window on a pipe. */
#pragma once

#include "base/file.h"

struct feed {
    const uint8_t *at, *end; /* read and not yet consumed */
    uint64_t position;       /* of `at` in the input */
    struct mapped_file file; /* the whole input, if it is a regular file */
    struct bytes window;
    const char *name;
    int fd;
    bool is_pipe, ended, owns_file;
    int32_t read_error; /* the errno that ended the input, or 0 */
    /* Called before a read that would wait. */
    void (*idle)(void *context);
    void *idle_context;
};

/* A `path` of "-" is standard input; a terminal is refused. */
bool feed_init(struct feed *feed, const char *path, struct err *err);
/* Over bytes in memory, which are aligned to 8 and outlive the feed. */
void feed_init_memory(struct feed *feed, const uint8_t *data, size_t size);
/* Gives up the descriptor of a feed that is read to its end. A mapped file stays readable. */
void feed_close_file(struct feed *feed);
void feed_deinit(struct feed *feed);

/* Reads until `size` bytes are there or the input ends. False if monotonic_now() reaches `deadline` first. */
bool feed_wait(struct feed *feed, size_t size, uint64_t deadline);

size_t feed_refill(struct feed *feed, size_t size);

/*
 * Reads until `size` bytes are at `at`, and returns how many are: fewer only at the end. On a pipe this may
 * move them. `at` is always aligned as `position` is, modulo 8.
 */
static inline size_t feed_need(struct feed *feed, size_t size)
{
    size_t left = (size_t)(feed->end - feed->at);
    return LIKELY(left >= size) ? left : feed_refill(feed, size);
}

static inline void feed_skip(struct feed *feed, size_t size)
{
    feed->at += size;
    feed->position += size;
}
