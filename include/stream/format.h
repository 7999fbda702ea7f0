/*
 * The stream's frames, the head of every record, and the records that describe a recording.
 * pt-stream(5) is the specification. Structures are little-endian, free of padding, and used in place.
 */
#pragma once

#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are used in place");

#define FRAME_MAGIC "\x89PTS"
enum {
    STREAM_VERSION = 1,
    FRAME_TARGET_SIZE = 256 * 1024,
    FRAME_MAX_SIZE = 64 * 1024 * 1024, /* and so the limit of one record */
};

enum frame_encoding {
    FRAME_PLAIN = 0,
    FRAME_ZLIB = 1,
};

/* Followed by `stored_size` bytes and zeros up to a multiple of 8. Decoded, they are whole records. */
struct frame {
    char magic[4];
    uint16_t version;
    uint16_t encoding;
    uint32_t stored_size;
    uint32_t size;
    uint64_t payload_check; /* XXH3-64 of the stored bytes */
    uint32_t sequence;      /* counts from 0 in each writer's output */
    uint32_t header_check;  /* low half of XXH3-64 of the 28 bytes before */
};

enum rec_type {
    REC_HEADER = 1,
    REC_END = 2,
    REC_INFO = 3,
    REC_EVENT = 4,
    REC_CLOCK = 5,
    REC_TSC = 6,
    REC_WATERMARK = 7,
    REC_LOST = 8,

    /* stream/sideband.h */
    REC_COMM = 16,
    REC_FORK = 17,
    REC_EXIT = 18,
    REC_MAP = 19,
    REC_SWITCH = 20,
    REC_POKE = 21,
    REC_CODE = 22,

    /* stream/sample.h */
    REC_SAMPLE = 32,

    /* stream/aux.h */
    REC_AUX = 48,
    REC_PT_INFO = 49,
    REC_ETM_UNIT = 50,

    /* stream/flow.h */
    REC_REGION = 64,
    REC_PATHS = 65,
    REC_FLOW = 66,
    REC_RETIRE = 67,
    REC_GAP = 68,

    /* stream/symbols.h */
    REC_SYMBOLS = 80,
    REC_LINES = 81,
    REC_UNWIND = 82,

    REC_TYPE_LIMIT = 96,
};

enum rec_flags {
    REC_MUST_UNDERSTAND = 1 << 0,
    REC_UNTIMED = 1 << 1,  /* a definition: it has no time, and stays ahead of all that follows it */
    REC_SIDEBAND = 1 << 2, /* sorts first among records of equal time */
    REC_TIME_ESTIMATED = 1 << 3,
    REC_BORROWED = 1 << 15, /* only in memory: see rec_bulk() */
};

/* In `pid`, `tid` or `cpu`: unknown or not applicable. A mapping with this pid is the kernel's. */
enum {
    ID_NONE = -1
};

struct rec {
    uint16_t type;
    uint16_t flags;
    uint32_t size; /* of the whole record; a multiple of 8 */
    uint64_t time; /* nanoseconds of the recording's clock */
    int32_t pid, tid, cpu;
    uint32_t source; /* which open recording this belongs to; every other number is local to it */
};
enum {
    SOURCE_LIMIT = 65536
};

/*
 * A variable part of a record: `size` bytes at `offset` from the record's start, aligned to 8. A string's
 * size includes its zero byte; size 0 is an empty part. Later versions add fields before the parts.
 */
struct span {
    uint32_t offset, size;
};

enum stream_clock {
    STREAM_CLOCK_PERF = 0,
    STREAM_CLOCK_MONOTONIC = 1,
    STREAM_CLOCK_INSTRUCTIONS = 2, /* emulation: one nanosecond stands for one instruction */
    STREAM_CLOCK_OTHER = 3,
};

enum stream_stage {
    STAGE_AUX_DECODE = 1 << 0,
    STAGE_JIT_INJECT = 1 << 1,
    STAGE_SORT = 1 << 2,
    STAGE_SYMBOLIZE = 1 << 3,
};

/* Opens a source. */
struct rec_header {
    struct rec head;
    uint8_t id[16];         /* equal in all shards of a recording */
    uint32_t shard, shards; /* from 1; 1 of 1 is the whole */
    uint32_t stages;        /* enum stream_stage */
    uint16_t machine;       /* ELF e_machine of the kernel, or of the emulated program; 0 if unknown */
    uint8_t word_size;      /* 4 or 8 */
    uint8_t clock;          /* enum stream_clock */
};

enum end_flags {
    END_DAMAGED = 1 << 0, /* this stage or an earlier one met cut or damaged input, or failed */
    END_EXITED = 1 << 1,  /* `status` is the command's exit status */
    END_KILLED = 1 << 2,  /* `status` is the signal that killed it */
};

/* Closes a source, whose number is then free. */
struct rec_end {
    struct rec head;
    uint32_t flags;
    uint32_t status;
};

#define INFO_HOSTNAME "hostname"
#define INFO_KERNEL "kernel"   /* uname -r */
#define INFO_BOOT_ID "boot-id" /* /proc/sys/kernel/random/boot_id */
#define INFO_CPUID "cpuid"     /* as perf has it: "GenuineIntel,6,78,3" */
#define INFO_CPU "cpu"         /* the model's name */
#define INFO_COMMAND "command"
#define INFO_REALTIME_OFFSET "realtime-offset" /* nanoseconds from the recording's clock to the epoch's */
#define INFO_KCORE "kcore"                     /* the path of a folder with kcore, kallsyms and modules */

struct rec_info {
    struct rec head;
    struct span key, value; /* strings */
};

enum event_kind {
    EVENT_SAMPLED = 0,
    EVENT_TRACEPOINT = 1,
    EVENT_TRACE = 2,       /* hardware trace: AUX records, then flow */
    EVENT_SIDEBAND = 3,    /* has no samples of its own */
    EVENT_SYNTHESIZED = 4, /* samples made from trace */
};

enum {
    EVENT_LIMIT = 65536
};

/* Defines an event, or replaces its description. */
struct rec_event {
    struct rec head;
    uint32_t event;     /* a small number, below EVENT_LIMIT */
    uint32_t kind;      /* enum event_kind */
    struct span name;   /* string */
    struct span attr;   /* struct perf_event_attr of any size; may be empty */
    struct span format; /* string: a tracefs `format` file, which describes the samples' `raw` part */
};

/* At head.time, CLOCK_MONOTONIC read `monotonic`. */
struct rec_clock {
    struct rec head;
    uint64_t monotonic;
};

/* Converts the hardware counter (TSC, or Arm's) to the recording's clock, as perf_event_mmap_page says. */
struct rec_tsc {
    struct rec head;
    uint64_t zero;
    uint64_t cycles, mask; /* both 0 unless the counter is short */
    uint32_t mult, shift;
};

/* REC_WATERMARK is a bare head: no later record of the source, nor trace in one, is older than its time. */

enum lost_kind {
    LOST_RECORDS = 0,   /* the kernel's ring was full */
    LOST_SAMPLES = 1,   /* the kernel dropped samples */
    LOST_SPILL = 2,     /* records dropped at the disk bound */
    LOST_THROTTLED = 3, /* sampling was throttled; `count` is 0 */
};

struct rec_lost {
    struct rec head;
    uint64_t count;
    uint32_t kind; /* enum lost_kind */
    uint32_t reserved;
};
