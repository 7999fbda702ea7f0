/* Names for the events of recordings that have none: old ones, and those that were cut short. */
#include "description.h"

#include <inttypes.h>

static char *cache_name(uint64_t config)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
    static const char *const accesses[][2] = {
        {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};
    uint8_t cache = (uint8_t)config, operation = (uint8_t)(config >> 8), result = (uint8_t)(config >> 16);
    if (cache >= COUNT_OF(caches) || operation >= COUNT_OF(accesses) || result >= COUNT_OF(*accesses))
        return NULL;
    return mem_format("%s-%s", caches[cache], accesses[operation][result]);
}

static char *base_name(const struct perf_event_attr *attr)
{
    static const char *const hardware[] = {
        "cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
        "branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"};
    static const char *const software[] = {
        "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
        "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
        "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches"};
    /* On hybrid CPUs the high half says which kind of core. */
    uint32_t generic = (uint32_t)attr->config;
    char *name;
    if (attr->type == PERF_TYPE_HARDWARE && generic < COUNT_OF(hardware))
        return mem_string(hardware[generic]);
    if (attr->type == PERF_TYPE_SOFTWARE && attr->config < COUNT_OF(software))
        return mem_string(software[attr->config]);
    if (attr->type == PERF_TYPE_HW_CACHE && (name = cache_name(generic)))
        return name;
    if (attr->type == PERF_TYPE_RAW)
        return mem_format("raw 0x%" PRIx64, (uint64_t)attr->config);
    if (attr->type == PERF_TYPE_BREAKPOINT)
        return mem_format("mem:0x%" PRIx64, (uint64_t)attr->bp_addr);
    return mem_format("%u/config=0x%" PRIx64 "/", attr->type, (uint64_t)attr->config);
}

char *attr_name(const struct perf_event_attr *attr)
{
    const bool is_limited = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    /* perf names host and guest only where they differ from what the other modifiers imply. */
    const bool names_host = attr->exclude_host || attr->exclude_guest == (is_limited || attr->precise_ip);
    char *base = base_name(attr);
    char *name =
        mem_format("%s:%s%s%s%.*s%s%s", base, is_limited && !attr->exclude_kernel ? "k" : "",
                   is_limited && !attr->exclude_user ? "u" : "", is_limited && !attr->exclude_hv ? "h" : "",
                   (int)attr->precise_ip, "ppp", names_host && !attr->exclude_host ? "H" : "",
                   names_host && !attr->exclude_guest ? "G" : "");
    if (!name[strlen(base) + 1])
        name[strlen(base)] = 0;
    free(base);
    return name;
}
