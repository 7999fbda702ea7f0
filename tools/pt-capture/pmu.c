#include "pmu.h"

#include "values.h"

#define PMU_PATH "%s/bus/event_source/devices/%s"

struct names pmu_list(const char *pmu, const char *folder)
{
    return sysfile_list(PMU_PATH "/%s", sysfs_root(), pmu, folder);
}

static struct names pmus_that(bool (*passes)(const char *pmu, const char *argument), const char *argument)
{
    struct names all = pmu_list("", ""), found = {0};
    VEC_EACH (pmu, all)
        if (passes(*pmu, argument))
            VEC_PUSH(found, mem_string(*pmu));
    names_deinit(&all);
    return found;
}

static bool is_named(const char *pmu, const char *name)
{
    size_t size = strlen(name);
    if (strncmp(pmu, name, size) != 0)
        return false;
    const char *rest = pmu + size;
    return !*rest || (rest[0] == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

struct names pmu_find(const char *name)
{
    return pmus_that(is_named, name);
}

static bool has_file(const char *pmu, const char *file)
{
    return pmu_number(pmu, file, 10, -1) >= 0;
}

struct names pmu_hybrid_cores(void)
{
    struct names cores = pmus_that(has_file, "cpus");
    if (cores.count < 2)
        names_deinit(&cores);
    return cores;
}

char *pmu_text(const char *pmu, const char *folder, const char *file)
{
    return sysfile_text(PMU_PATH "/%s/%s", sysfs_root(), pmu, folder, file);
}

int64_t pmu_number(const char *pmu, const char *file, int32_t base, int64_t absent)
{
    return sysfile_number(absent, base, PMU_PATH "/%s", sysfs_root(), pmu, file);
}

void pmu_cpus(const char *pmu, struct id_list *cpus)
{
    char *text = pmu_text(pmu, "", "cpus");
    if (!text)
        text = pmu_text(pmu, "", "cpumask");
    if (text)
        parse_id_list(text, 0, CPU_LIMIT - 1, cpus);
    free(text);
}

struct pmu_field pmu_parse_field(const char *text)
{
    static const char *const words[] = {"config:", "config1:", "config2:"};
    struct pmu_field field = {0};
    for (uint32_t word = 0; word < COUNT_OF(words); word++) {
        size_t size = strlen(words[word]);
        struct id_list bits = {0};
        if (strncmp(text, words[word], size) == 0 && parse_id_list(text + size, 0, 63, &bits)) {
            field.word = word;
            VEC_EACH (bit, bits)
                field.mask |= UINT64_C(1) << *bit;
        }
        VEC_FREE(bits);
    }
    return field;
}

struct pmu_field pmu_field(const char *pmu, const char *term)
{
    char *text = pmu_text(pmu, "format", term);
    struct pmu_field field = pmu_parse_field(text ? text : "");
    free(text);
    return field;
}

bool pmu_field_set(struct pmu_field field, struct perf_event_attr *attr, uint64_t value)
{
    __u64 *words[] = {&attr->config, &attr->config1, &attr->config2};
    __u64 *word = words[field.word];
    *word &= ~field.mask;
    for (uint64_t rest = field.mask; rest; rest &= rest - 1, value >>= 1)
        if (value & 1)
            *word |= rest & -rest;
    return !value;
}

uint64_t pmu_field_get(struct pmu_field field, const struct perf_event_attr *attr)
{
    const uint64_t words[] = {attr->config, attr->config1, attr->config2};
    uint64_t value = 0;
    for (uint64_t rest = field.mask, bit = 1; rest; rest &= rest - 1, bit <<= 1)
        if (words[field.word] & rest & -rest)
            value |= bit;
    return value;
}

void pmu_set(const char *pmu, const char *term, struct perf_event_attr *attr, uint64_t value)
{
    pmu_field_set(pmu_field(pmu, term), attr, value);
}

uint64_t pmu_get(const char *pmu, const char *term, const struct perf_event_attr *attr)
{
    return pmu_field_get(pmu_field(pmu, term), attr);
}
