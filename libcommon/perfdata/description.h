/* What a perf.data says about its events and its machine: in the header, or in records of the pipe form. */
#pragma once

#include "base/hash.h"
#include "container.h"
#include "perfdata/convert.h"

struct described_event {
    struct perf_event_attr attr;
    struct cursor whole_attr; /* as long as the file has it */
    const char *name;         /* NULL until it is known */
};

struct tracepoint {
    const char *name, *format;
};

struct info {
    const char *key, *value;
};

/* Strings are in `arena` or in the container. */
struct description {
    struct converter *converter;
    struct damage *damage;
    VEC(struct described_event) events;
    struct table events_by_id; /* to the index + 1 */
    struct table tracepoints;  /* by `config` */
    VEC(struct info) infos;
    const char *arch;
    struct bytes split_record; /* simpleperf's pieces of a long record */
    struct arena arena;
};

/* Takes the events and the features of the file form. Fails if no event can be read. */
bool description_read_header(struct description *description, const struct container *container,
                             struct err *err);
/* Takes any record that is not the kernel's, with the data that follows it. */
void description_read_record(struct description *description, const uint8_t *record, size_t extent);
void description_deinit(struct description *description);

void description_add_info(struct description *description, const char *key, const char *value);
/* Sets the machine and the clock. */
void description_fill_header(const struct description *description, struct rec_header *header);
/* Appends the info and event records. Events of the PMU `trace_pmu`, if there is one, record trace. */
void description_append(const struct description *description, const uint32_t *trace_pmu, struct bytes *into);

/* For the files of the description. */
void description_read_feature(struct description *description, uint64_t feature, struct cursor data);
void description_read_build_id(struct description *description, struct cursor record);
void description_read_tracing_data(struct description *description, struct cursor data);
void description_name_event(struct description *description, uint64_t id, size_t index, const char *name);
/* The text up to the first zero byte, or all of it. */
const char *description_text(struct description *description, struct cursor text);
/* The name that perf gives an event that has none. The caller frees it. */
char *attr_name(const struct perf_event_attr *attr);
