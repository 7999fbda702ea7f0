/*
 * A queue that gives records back in the stable order of their keys. It merges the ordered runs that the
 * records come in, so nearly sorted input is cheap. What does not fit its memory goes to a scratch file.
 */
#pragma once

#include "stream/record.h"

enum {
    SORTER_MIN_MEMORY = 64 * 1024
};

struct sort_key {
    uint64_t time;
    uint64_t rank : 1; /* orders equal times */
    uint64_t tag : 63; /* the caller's; not compared */
};

struct sorter;

struct sorter *sorter_create(size_t memory);
void sorter_destroy(struct sorter *sorter);

/* Returns a copy, whose fields may be changed until the next call; NULL on failure. Borrowed bytes stay so.
 */
struct rec *sorter_push(struct sorter *sorter, struct sort_key key, const struct rec *rec, struct err *err);
/* The least key, or NULL if the sorter is empty. Valid until the next push or take. */
const struct sort_key *sorter_first(const struct sorter *sorter);
/* Removes that key's record, which is valid until the next push or take. NULL on failure. */
const struct rec *sorter_take(struct sorter *sorter, struct err *err);
/* The bytes that it holds, in memory and on disk. */
uint64_t sorter_size(const struct sorter *sorter);
