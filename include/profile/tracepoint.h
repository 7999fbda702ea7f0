/*
 * The `raw` part of a sample, as its event's format text describes it: kernel tracepoints, and the samples
 * that decoders make. Nothing here reads outside the sample, whatever the format says.
 */
#pragma once

#include "process/recording.h"
#include "profile/parse_trial.h"

enum tracepoint_kind {
    TRACEPOINT_NUMBER,
    TRACEPOINT_STRING,
    TRACEPOINT_ARRAY,
};

struct tracepoint_field {
    const char *name;
    enum tracepoint_kind kind;
    uint32_t offset, size; /* a size of 0 reaches to the end of the sample */
    uint8_t element_size;  /* 1, 2, 4 or 8; a number is one element */
    bool is_signed;
    bool is_dynamic, is_relative; /* __data_loc and __rel_loc: the field says where the bytes are */
    bool is_pointer;              /* reads best in hex */
    bool is_code;                 /* a kernel code address, such as `call_site` */
    bool is_common;               /* one of the `common_` fields that every tracepoint has */
};

struct tracepoint {
    VEC(struct tracepoint_field) fields;      /* in the format's order */
    const struct tracepoint_field *call_site; /* the code that caused the event, or NULL */
    struct print_format *print;               /* NULL if the print format is missing or beyond us */
    struct arena arena;
};

/* NULL if `format` is no format text. `word_size` is that of the recording. */
struct tracepoint *tracepoint_create(struct parse_trial *trial, const char *format, uint8_t word_size);
void tracepoint_destroy(struct tracepoint *tracepoint);

/* Parses each format once; all zeros is empty. */
struct tracepoints {
    struct parse_trial trial;
    struct table by_text;
    VEC(struct tracepoint *) all;
};

/* NULL if the event has no usable format. Cheap enough for every sample. */
const struct tracepoint *tracepoints_get(struct tracepoints *tracepoints, const struct recording *recording,
                                         const struct event *event);
void tracepoints_deinit(struct tracepoints *tracepoints);

/* NULL if there is no such field. Look it up once per tracepoint, not per sample. */
const struct tracepoint_field *tracepoint_field(const struct tracepoint *tracepoint, const char *name);

/* The field's bytes; of a string, those before its zero byte. `size` is 0 if the sample is too short. */
const uint8_t *tracepoint_bytes(const struct tracepoint_field *field, const struct rec_sample *sample,
                                size_t *size);
/* Sign-extended if the field is signed; 0 if the sample is too short. Element 0 of a number is the number. */
uint64_t tracepoint_element(const struct tracepoint_field *field, const struct rec_sample *sample,
                            uint64_t index);

static inline uint64_t tracepoint_number(const struct tracepoint_field *field,
                                         const struct rec_sample *sample)
{
    return tracepoint_element(field, sample, 0);
}

/* Names kernel code: gives the function at `address` and the distance from its start, or NULL. */
struct code_namer {
    const char *(*name)(void *context, uint64_t address, uint64_t *distance);
    void *context;
};

/*
 * These append text that is neither escaped nor terminated. `namer` may be NULL.
 * A field reads as decimal, 0xHEX for a pointer, NAME+0xDISTANCE for code, or {A,B,C} for an array.
 */
void tracepoint_print_field(const struct tracepoint_field *field, const struct rec_sample *sample,
                            const struct code_namer *namer, struct bytes *into);
/* NAME=VALUE pairs, without the common fields. */
void tracepoint_print_fields(const struct tracepoint *tracepoint, const struct rec_sample *sample,
                             const struct code_namer *namer, struct bytes *into);
/*
 * The sample by its print format, or else as pairs. A value that only the kernel could work out reads as `?`,
 * and pairs then follow for the fields that were not shown.
 */
void tracepoint_print(const struct tracepoint *tracepoint, const struct rec_sample *sample,
                      const struct code_namer *namer, struct bytes *into);
