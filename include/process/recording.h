/*
 * What the side-band says about one recording: events, images, and threads and address spaces versioned by
 * time. Nothing is forgotten before the recording is destroyed, so lookups may come in any order and all
 * pointers stay valid. Not thread-safe.
 */
#pragma once

#include "base/hash.h"
#include "stream/record.h"

#include <linux/perf_event.h>

struct event {
    uint16_t number;
    enum event_kind kind;
    const char *name;
    const char *format;          /* "" if none */
    struct perf_event_attr attr; /* zeros where the recording has none */
};

/* Whether the periods of its samples are nanoseconds. */
static inline bool event_counts_time(const struct event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           (event->attr.config == PERF_COUNT_SW_CPU_CLOCK || event->attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

/* Bytes of an image that travelled in the stream. */
struct code_piece {
    uint64_t offset;
    const uint8_t *bytes;
    size_t size;
};

struct image {
    uint64_t key;
    uint32_t index; /* counts from 0 in its recording */
    enum image_kind kind;
    const char *name;       /* as in the mapping; "" until one is seen */
    const char *short_name; /* as reports show it: "libc.so.6", "[kernel.kallsyms]", "[ext4]" */
    uint8_t build_id[BUILD_ID_MAX];
    uint8_t build_id_size;
    bool is_whole_file; /* `pieces` add up to the file */
    uint64_t anchor, inode, inode_generation;
    uint64_t start, size;          /* of its first mapping */
    VEC(struct code_piece) pieces; /* by rising offset */
    struct recording *recording;
    struct image_symbols *symbols; /* belongs to the symbols layer */
};

struct mapping {
    uint64_t start, end;
    uint64_t bias; /* an address minus its offset in the image */
    uint64_t time;
    struct image *image; /* NULL for a removal */
    uint32_t flags;      /* enum map_flags */
};

/* The address space of a process between two execs, or the kernel's. */
struct space;

struct thread_id {
    int32_t pid, tid;
};

struct poke {
    uint64_t time, address;
    const uint8_t *before, *after;
    uint32_t before_size, after_size;
};

struct recording {
    struct rec_header header;
    struct rec_end end;         /* zeros while it is open */
    struct rec_tsc tsc;         /* mult is 0 if there is none */
    uint32_t index;             /* counts the recordings of a tool's run from 0 */
    VEC(struct event *) events; /* by number; may have NULL holes */
    VEC(struct image *) images; /* by index */
    VEC(struct poke) pokes;     /* by time */
    uint64_t generation;        /* changes whenever the answer to a lookup may have */
    bool keep_switches;         /* set it to use recording_running() */
    struct recording_state *state;
};

/* "" if the recording does not say. */
const char *recording_info(const struct recording *recording, const char *key);
/* An event that was never defined gets a stand-in name. */
const struct event *recording_event(struct recording *recording, uint16_t number);
/* Creates the image on its first mention. */
struct image *recording_image(struct recording *recording, uint64_t key);

/* A number above 0 that only the shards of one recording share. The caller keeps `origins` for it. */
uint64_t recording_origin(struct table *origins, const struct recording *recording);

/* Converts through the nearest clock records. False if the clocks cannot be matched. */
bool recording_from_monotonic(const struct recording *recording, uint64_t monotonic, uint64_t *time);

/* Equal names are equal pointers. A thread without a name is ":TID", or "swapper" for 0, as in perf. */
const char *recording_comm(struct recording *recording, int32_t pid, int32_t tid, uint64_t time);
/* When the thread is next renamed, or UINT64_MAX. */
uint64_t recording_comm_until(struct recording *recording, int32_t tid, uint64_t time);
/* The process of a thread, or ID_NONE. */
int32_t recording_pid_of(struct recording *recording, int32_t tid, uint64_t time);

/* Who ran on `cpu` at `time`: ID_NONE if unknown. `until` gets the time of the next known change. */
struct thread_id recording_running(struct recording *recording, int32_t cpu, uint64_t time, uint64_t *until);

/* The space of process `pid`, or the kernel's for ID_NONE. Never NULL. */
struct space *recording_space(struct recording *recording, int32_t pid, uint64_t time);

/* The mapping that names `address` at `time`, or NULL. */
const struct mapping *space_find(struct space *space, uint64_t address, uint64_t time);

struct address_range {
    uint64_t start, end;
};

/* The mapping that has the bytes at `address`. `range` gets a range around it that no other mapping covers.
 */
const struct mapping *space_find_code(struct space *space, uint64_t address, uint64_t time,
                                      struct address_range *range);

/*
 * How many mappings had been made in the space by `time`. With equal space and version, every lookup gives
 * the same answer, so the pair is a cache key. `until` gets the time of the next known change.
 */
uint64_t space_version(const struct space *space, uint64_t time, uint64_t *until);

/* Whether the kernel owns `address`, for addresses that come without a mode. */
bool recording_is_kernel(struct recording *recording, uint64_t address);

/* Looks in the kernel's space or the process's, as `mode` says; MODE_UNKNOWN goes by the address. */
const struct mapping *recording_find(struct recording *recording, int32_t pid, enum cpu_mode mode,
                                     uint64_t address, uint64_t time);

/* The carried bytes at `offset`, and how many follow; NULL if there are none. */
const uint8_t *image_carried(const struct image *image, uint64_t offset, size_t *size);

/* All recordings of a tool's run; all zeros is empty. */
struct recordings {
    VEC(struct recording *) all;
    VEC(struct recording *) by_source; /* the latest of each */
    bool keep_switches;
};

/* Takes every record of an input in turn, learns from the side-band, and returns the record's recording. */
struct recording *recordings_apply(struct recordings *recordings, const struct rec *rec);
/* Fails if a shard of some recording is missing or repeated. */
bool recordings_check_shards(const struct recordings *recordings, struct err *err);
void recordings_deinit(struct recordings *recordings);
