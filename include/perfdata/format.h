/*
 * The layout of perf.data, as tools/perf/Documentation/perf.data-file-format.txt in Linux describes it.
 * The kernel's own records are in <linux/perf_event.h>.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#define PERFDATA_MAGIC "PERFILE2"
#define PERFDATA_MAGIC_SWAPPED "2ELIFREP"
#define PERFDATA_MAGIC_OLD "PERFFILE"
#define PERFDATA_KERNEL_NAME "[kernel.kallsyms]"
#define PERFDATA_TRACING_MAGIC "\x17\x08\x44tracing"

struct rec_header;
/* What FEATURE_ARCH says for the machine of a recording; "" if it is unknown. */
const char *perfdata_arch_name(const struct rec_header *header);

enum {
    PERFDATA_EVENT_UPDATE_NAME = 2,
    PERFDATA_MAGIC_SIZE = 8,
    PERFDATA_PIPE_HEADER_SIZE = 16, /* the pipe form has only `magic` and `size`; records follow */
    PERFDATA_FEATURE_LIMIT = 256,
};

struct perfdata_section {
    uint64_t offset, size;
};

/* After `data` comes one struct perfdata_section for each bit of `features`. */
struct perfdata_header {
    char magic[PERFDATA_MAGIC_SIZE];
    uint64_t size;
    uint64_t attr_size; /* of an entry of `attrs`: a perf_event_attr, then the section of its IDs */
    struct perfdata_section attrs, data, event_types;
    uint64_t features[PERFDATA_FEATURE_LIMIT / 64];
};

/* In a feature, a string is a 32-bit size and that many bytes, padded with zeros. */
enum perfdata_feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OS_RELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_CPU_NAME = 8,
    FEATURE_CPUID = 9,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_DESC = 12,
    FEATURE_BRANCH_STACK = 15,
    FEATURE_AUXTRACE = 18,
    FEATURE_DIR_FORMAT = 24,
    FEATURE_COMPRESSED = 27,
    FEATURE_CLOCK_DATA = 29,
    FEATURE_SIMPLEPERF_META_INFO = 129,
};

/* Record types beyond those of the oldest kernel headers that we build with. */
enum perfdata_type {
    PERFDATA_AUX_OUTPUT_HW_ID = 21,
    PERFDATA_CALLCHAIN_DEFERRED = 22,

    PERFDATA_FIRST_TOOL_TYPE = 64, /* from here on records are perf's own, and have no sample ID */
    PERFDATA_ATTR = 64,
    PERFDATA_EVENT_TYPE = 65,
    PERFDATA_TRACING_DATA = 66,
    PERFDATA_BUILD_ID = 67,
    PERFDATA_FINISHED_ROUND = 68,
    PERFDATA_ID_INDEX = 69,
    PERFDATA_AUXTRACE_INFO = 70,
    PERFDATA_AUXTRACE = 71,
    PERFDATA_EVENT_UPDATE = 78,
    PERFDATA_TIME_CONV = 79,
    PERFDATA_FEATURE = 80,
    PERFDATA_COMPRESSED = 81,
    PERFDATA_COMPRESSED2 = 83,

    SIMPLEPERF_FIRST_TYPE = 32768, /* from here on `misc` is the high half of the size */
    SIMPLEPERF_SPLIT = 32772,
    SIMPLEPERF_SPLIT_END = 32773,
    SIMPLEPERF_EVENT_ID = 32774,
    SIMPLEPERF_TRACING_DATA = 32777,
    SIMPLEPERF_TYPE_LIMIT = 32832,
};

enum {
    PERFDATA_MISC_BUILD_ID_SIZE = 1 << 15,  /* `size` is set */
    PERFDATA_MISC_LOST_BY_FILTER = 1 << 15, /* in LOST_SAMPLES: the user's own filter dropped them */
};

/* Followed by the file's name. */
struct perfdata_build_id {
    struct perf_event_header header;
    int32_t pid;
    uint8_t id[20];
    uint8_t size, reserved[3];
};

/* Followed by `size` bytes, which the header's size leaves out. They end with up to 7 of padding. */
struct perfdata_auxtrace {
    struct perf_event_header header;
    uint64_t size, offset, reference;
    uint32_t index;
    int32_t tid, cpu;
    uint32_t reserved;
};

/* Before Linux 5.10 it ended after `zero`. */
struct perfdata_time_conv {
    struct perf_event_header header;
    uint64_t shift, mult, zero, cycles, mask;
    uint8_t has_zero, is_short, reserved[6];
};

/* An AUXTRACE_INFO record has one of these and a reserved word, then 64-bit words. */
enum perfdata_auxtrace_type {
    AUXTRACE_INTEL_PT = 1,
    AUXTRACE_INTEL_BTS = 2,
    AUXTRACE_CORESIGHT = 3,
    AUXTRACE_ARM_SPE = 4,
};

/* The words for Intel PT. The _BIT and _BITS words are masks for the event's `config`. */
enum perfdata_pt_word {
    PT_WORD_PMU,
    PT_WORD_TIME_SHIFT,
    PT_WORD_TIME_MULT,
    PT_WORD_TIME_ZERO,
    PT_WORD_HAS_TIME_ZERO, /* BTS has the same up to here, then its snapshot flag */
    PT_WORD_TSC_BIT,
    PT_WORD_NORETCOMP_BIT,
    PT_WORD_SWITCH_KIND,
    PT_WORD_SNAPSHOT,
    PT_WORD_PER_CPU,
    PT_WORD_MTC_BIT,
    PT_WORD_MTC_PERIOD_BITS,
    PT_WORD_TSC_CTC_NUMERATOR,
    PT_WORD_TSC_CTC_DENOMINATOR,
    PT_WORD_CYC_BIT,
    PT_WORD_MAX_NONTURBO_RATIO,
    PT_WORD_FILTER_SIZE, /* the text follows */
    PT_WORD_COUNT,
};
