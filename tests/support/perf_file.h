/* Builds a perf.data in memory, and reads any input back. The numbers are spelled out, not the importer's. */
#pragma once

#include "perfdata/input.h"

#include <linux/perf_event.h>

#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__})
#define PAIR(low, high) ((uint64_t)(uint32_t)(low) | (uint64_t)(uint32_t)(high) << 32)

enum {
    FILE_PID = 500
};

/* All zeros is an empty file. Event N has the ID N + 1. */
struct perf_file {
    VEC(struct perf_event_attr) attrs;
    struct bytes data;
    size_t attr_size; /* as written; 0 for the size of our headers */
    int32_t cpu;      /* of the records to come */
};

void perf_file_event(struct perf_file *file, struct perf_event_attr attr);
/* A record of exactly this body. */
void perf_file_put(struct perf_file *file, uint32_t type, uint16_t misc, const void *body, size_t size);
/* The body, `text` if there is one, and the sample ID that event 0 has. */
void perf_file_sideband(struct perf_file *file, uint32_t type, uint16_t misc, uint64_t time, const void *body,
                        size_t size, const char *text);
void perf_file_mmap(struct perf_file *file, uint64_t time, uint64_t start, const char *name);
/* For an event 0 with IP, TID and perhaps TIME. */
void perf_file_sample(struct perf_file *file, uint64_t time, uint64_t ip);
/* An AUXTRACE record of file->cpu, or of thread FILE_PID if that is -1, padded as perf does. */
void perf_file_chunk(struct perf_file *file, uint64_t offset, uint64_t reference, const void *data,
                     size_t size);
/* Replaces the records with compressed ones of `type`, each from `step` bytes. */
void perf_file_compress(struct perf_file *file, uint32_t type, size_t step);

struct bytes perf_file_bytes(const struct perf_file *file, bool pipe_form);
void perf_file_deinit(struct perf_file *file);
/* These two free the file. The first writes it to standard output. */
bool perf_file_print(struct perf_file *file, bool pipe_form);
/* Changes a few bytes, and checks that what is read is still well formed. */
void perf_file_check_mutation(struct perf_file *file, bool pipe_form, uint64_t *seed);

struct read_back {
    struct bytes records;
    VEC(const struct rec *) list;
    bool opened, damaged;
};

struct read_back read_back(const uint8_t *data, size_t size);
/* Frees the file. It must be read without damage. */
struct read_back perf_file_read(struct perf_file *file, bool pipe_form);
/* The nth record of a type, which must be there. */
const struct rec *read_back_nth(const struct read_back *read, enum rec_type type, size_t n);
#define NTH(read, name, type, n) REC_AS(name, read_back_nth(&(read), type, n))
size_t read_back_count(const struct read_back *read, enum rec_type type);
void read_back_deinit(struct read_back *read);
