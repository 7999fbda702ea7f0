#include "event_names.h"

#include "base/out.h"
#include "pmu.h"
#include "trace.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

enum {
    NAME_COLUMN = 48,
    LONGEST_NAME = 127, /* that is compared with others */
};

#define HARDWARE(name, config)                                                                               \
    {                                                                                                        \
        name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config                                                     \
    }
#define SOFTWARE(name, config)                                                                               \
    {                                                                                                        \
        name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config                                                     \
    }
static const struct generic {
    const char *name;
    uint32_t type, config;
} generics[] = {
    HARDWARE("cycles", CPU_CYCLES),
    HARDWARE("cpu-cycles", CPU_CYCLES),
    HARDWARE("instructions", INSTRUCTIONS),
    HARDWARE("cache-references", CACHE_REFERENCES),
    HARDWARE("cache-misses", CACHE_MISSES),
    HARDWARE("branches", BRANCH_INSTRUCTIONS),
    HARDWARE("branch-instructions", BRANCH_INSTRUCTIONS),
    HARDWARE("branch-misses", BRANCH_MISSES),
    HARDWARE("bus-cycles", BUS_CYCLES),
    HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND),
    HARDWARE("idle-cycles-frontend", STALLED_CYCLES_FRONTEND),
    HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND),
    HARDWARE("idle-cycles-backend", STALLED_CYCLES_BACKEND),
    HARDWARE("ref-cycles", REF_CPU_CYCLES),
    SOFTWARE("cpu-clock", CPU_CLOCK),
    SOFTWARE("task-clock", TASK_CLOCK),
    SOFTWARE("page-faults", PAGE_FAULTS),
    SOFTWARE("faults", PAGE_FAULTS),
    SOFTWARE("context-switches", CONTEXT_SWITCHES),
    SOFTWARE("cs", CONTEXT_SWITCHES),
    SOFTWARE("cpu-migrations", CPU_MIGRATIONS),
    SOFTWARE("migrations", CPU_MIGRATIONS),
    SOFTWARE("minor-faults", PAGE_FAULTS_MIN),
    SOFTWARE("major-faults", PAGE_FAULTS_MAJ),
    SOFTWARE("alignment-faults", ALIGNMENT_FAULTS),
    SOFTWARE("emulation-faults", EMULATION_FAULTS),
    SOFTWARE("cgroup-switches", CGROUP_SWITCHES),
    SOFTWARE("dummy", DUMMY),
};

/* In the order of enum perf_hw_cache_id; and by enum perf_hw_cache_op_id, then by result. */
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
static const char *const accesses[] = {"loads",        "load-misses", "stores",
                                       "store-misses", "prefetches",  "prefetch-misses"};

static bool cache_event(const char *name, struct perf_event_attr *attr)
{
    for (uint32_t cache = 0; cache < COUNT_OF(caches); cache++) {
        size_t size = strlen(caches[cache]);
        if (strncasecmp(name, caches[cache], size) != 0 || name[size] != '-')
            continue;
        for (uint32_t access = 0; access < COUNT_OF(accesses); access++) {
            if (strcasecmp(name + size + 1, accesses[access]) == 0) {
                attr->type = PERF_TYPE_HW_CACHE;
                attr->config = cache | (access / 2) << 8 | (access % 2) << 16;
                return true;
            }
        }
    }
    return false;
}

static bool raw_event(const char *name, struct perf_event_attr *attr)
{
    if (*name != 'r')
        return false;
    const char *digits = name + (strncmp(name, "r0x", 3) == 0 ? 3 : 1);
    size_t count = strspn(digits, "0123456789abcdefABCDEF");
    if (!count || count > 16 || digits[count])
        return false;
    attr->type = PERF_TYPE_RAW;
    attr->config = strtoull(digits, NULL, 16);
    return true;
}

bool generic_event(const char *name, struct perf_event_attr *attr)
{
    for (size_t i = 0; i < COUNT_OF(generics); i++) {
        if (strcasecmp(name, generics[i].name) == 0) {
            attr->type = generics[i].type;
            attr->config = generics[i].config;
            return true;
        }
    }
    return cache_event(name, attr) || raw_event(name, attr);
}

const char *tracepoint_folder(struct err *err)
{
    static const char *const folders[] = {"/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"};
    bool is_closed = false;
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (eaccess(folders[i], R_OK | X_OK) == 0)
            return folders[i];
        is_closed |= errno == EACCES;
    }
    err_set(err, is_closed ? "tracefs may not be read by this user; run as root"
                           : "tracefs is not mounted; run: mount -t tracefs nodev /sys/kernel/tracing");
    return NULL;
}

static struct names folders_matching(const char *parent, const char *pattern)
{
    struct names all = sysfile_list("%s", parent), found = {0};
    VEC_EACH (name, all)
        if (fnmatch(pattern, *name, 0) == 0 && strcmp(*name, "enable") != 0 && strcmp(*name, "filter") != 0)
            VEC_PUSH(found, mem_string(*name));
    names_deinit(&all);
    return found;
}

void tracepoints_matching(const char *folder, const char *system, const char *name, struct names *found)
{
    struct names systems = folders_matching(folder, system);
    VEC_EACH (each, systems) {
        char *path = mem_format("%s/%s", folder, *each);
        struct names events = folders_matching(path, name);
        VEC_EACH (event, events) {
            /* Those of ftrace's own that have no number cannot be opened. */
            if (strcmp(*each, "ftrace") != 0 || sysfile_number(-1, 10, "%s/%s/id", path, *event) >= 0)
                VEC_PUSH(*found, mem_format("%s:%s", *each, *event));
        }
        names_deinit(&events);
        free(path);
    }
    names_deinit(&systems);
}

static void add_generic_names(struct names *names)
{
    for (size_t i = 0; i < COUNT_OF(generics); i++)
        VEC_PUSH(*names, mem_string(generics[i].name));
    for (size_t cache = 0; cache < COUNT_OF(caches); cache++)
        for (size_t access = 0; access < COUNT_OF(accesses); access++)
            VEC_PUSH(*names, mem_format("%s-%s", caches[cache], accesses[access]));
}

/* "pmu/event/" for each event that a PMU names, or with `bare` both words; and "pmu//" for trace. */
static void add_pmu_names(struct names *names, bool bare)
{
    struct names pmus = pmu_list("", "");
    VEC_EACH (pmu, pmus) {
        if (bare || trace_format_of(*pmu))
            VEC_PUSH(*names, mem_format("%s%s", *pmu, bare ? "" : "//"));
        struct names aliases = pmu_list(*pmu, "events");
        VEC_EACH (alias, aliases)
            if (!strchr(*alias, '.')) /* NAME.scale and NAME.unit describe NAME */
                VEC_PUSH(*names, bare ? mem_string(*alias) : mem_format("%s/%s/", *pmu, *alias));
        names_deinit(&aliases);
    }
    names_deinit(&pmus);
}

static void add_tracepoint_names(struct names *names)
{
    struct err err;
    const char *folder = tracepoint_folder(&err);
    if (folder)
        tracepoints_matching(folder, "*", "*", names);
}

/* Levenshtein's, without regard to case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t size = strlen(b), row[LONGEST_NAME + 1];
    if (size > LONGEST_NAME || strlen(a) > LONGEST_NAME)
        return SIZE_MAX;
    for (size_t j = 0; j <= size; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= size; j++) {
            size_t replace = diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[size];
}

bool fail_unknown(const char *name, const char *what, const struct names *known, struct err *err)
{
    const char *nearest = NULL;
    size_t least = strlen(name) / 4 + 2;
    VEC_EACH (each, *known) {
        const char *colon = strchr(*each, ':');
        size_t distance = colon && strcmp(colon + 1, name) == 0 ? 0 : edit_distance(name, *each);
        if (distance < least && strcmp(name, *each) != 0) {
            least = distance;
            nearest = *each;
        }
    }
    return nearest ? err_set(err, "%s: no such %s; did you mean %s?", name, what, nearest)
                   : err_set(err, "%s: no such %s", name, what);
}

bool fail_unknown_event(const char *name, struct err *err)
{
    struct names known = {0};
    add_generic_names(&known);
    add_pmu_names(&known, true);
    add_tracepoint_names(&known);
    fail_unknown(name, "event", &known, err);
    names_deinit(&known);
    if (err->text[strlen(err->text) - 1] != '?')
        err_set(err, "%s; see --list", err->text);
    return false;
}

/* NULL if this machine lacks the event. */
static const char *kind_of(const struct perf_calls *calls, const char *name)
{
    struct perf_event_attr attr = dummy_attr();
    if (!generic_event(name, &attr))
        return strchr(name, ':') ? "tracepoint" : strstr(name, "//") ? "trace" : "pmu";
    attr.sample_period = 0;
    attr.exclude_guest = 1;
    int cause = perf_probe(calls, &attr);
    if (cause && cause != EACCES && cause != EPERM)
        return NULL;
    return attr.type == PERF_TYPE_SOFTWARE   ? "software"
           : attr.type == PERF_TYPE_HARDWARE ? "hardware"
                                             : "cache";
}

static bool matches(char *const *patterns, const char *name, const char *kind)
{
    for (char *const *pattern = patterns; pattern && *pattern; pattern++)
        if (strcasestr(name, *pattern) || fnmatch(*pattern, name, 0) == 0 || strcmp(*pattern, kind) == 0)
            return true;
    return !patterns;
}

bool events_list(const struct perf_calls *calls, char *const *patterns, const char *path, struct err *err)
{
    struct out out;
    if (!out_init(&out, path, 0, err))
        return false;
    struct names names = {0};
    add_generic_names(&names);
    add_pmu_names(&names, false);
    add_tracepoint_names(&names);
    VEC_EACH (name, names) {
        const char *kind = kind_of(calls, *name);
        if (kind && matches(patterns, *name, kind))
            out_format(&out, "%-*s %s\n", NAME_COLUMN, *name, kind);
    }
    names_deinit(&names);
    return out_finish(&out, err);
}
