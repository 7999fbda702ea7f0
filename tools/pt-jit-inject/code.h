/* Generated code as stream records: an image for each piece, and mappings that place it. */
#pragma once

#include "base/hash.h"
#include "stream/writer.h"

/* All pieces share one image name, so that equal function names make one row of a report. */
#define JIT_IMAGE_NAME "[jit]"

struct code_lines {
    VEC(struct line_entry) entries;
    struct bytes strings;
};

struct code {
    const char *name;
    uint64_t size;
    const uint8_t *bytes;           /* NULL if only the name is known */
    const struct code_lines *lines; /* or NULL */
    const uint8_t *eh_frame, *eh_frame_hdr;
    size_t eh_frame_size, eh_frame_hdr_size;
    uint64_t eh_frame_offset; /* from the start of the code */
};

/* From `time` on, process `pid` holds `image` from `offset` at `address`. An image of 0 is a removal. */
struct placement {
    uint64_t time;
    uint64_t address, size;
    uint64_t image, offset;
    int32_t pid;
};

struct code_writer {
    struct writer *writer;
    /* If set, sees every record that is written. */
    void (*observe)(void *context, const struct rec *rec);
    void *context;
    uint32_t source;
    bool keep_tiers;
    struct table defined; /* an image to its name */
    struct arena arena;
    struct bytes name;
};

/* The name that reports will show, valid until the next call. */
const char *code_name(struct code_writer *writer, const char *name);
/* Describes the code, unless equal code has been described. Returns its image. */
uint64_t code_define(struct code_writer *writer, const struct code *code);
const char *code_defined_name(const struct code_writer *writer, uint64_t image);
void code_place(struct code_writer *writer, const struct placement *placement);
void code_writer_deinit(struct code_writer *writer);

/* Appends `name` without the marks that tell a function's compiler tiers apart, and a zero byte. */
void name_without_tier(const char *name, struct bytes *into);
