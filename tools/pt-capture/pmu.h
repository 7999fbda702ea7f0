/* The PMUs that sysfs describes, by name. See Documentation/ABI/testing/sysfs-bus-event_source-*. */
#pragma once

#include "options.h"
#include "sysfile.h"

#include <linux/perf_event.h>

/* The names in a folder of a PMU; for "" and "", the PMUs themselves. */
struct names pmu_list(const char *pmu, const char *folder);
/* The PMU of this name, or else those that add a number to it, as arm_spe_0 does. */
struct names pmu_find(const char *name);
/* The PMUs of the kinds of core, if there is more than one kind. */
struct names pmu_hybrid_cores(void);

/* To be freed; NULL if there is no such file. */
char *pmu_text(const char *pmu, const char *folder, const char *file);
int64_t pmu_number(const char *pmu, const char *file, int32_t base, int64_t absent);
/* Adds the CPUs that the PMU is limited to, if it is. */
void pmu_cpus(const char *pmu, struct id_list *cpus);

/* Where a term's value goes. */
struct pmu_field {
    uint32_t word; /* config, config1 or config2 */
    uint64_t mask; /* 0 if there is no such term */
};

/* "config1:0-7,32" */
struct pmu_field pmu_parse_field(const char *text);
struct pmu_field pmu_field(const char *pmu, const char *term);
/* False if the value does not fit. */
bool pmu_field_set(struct pmu_field field, struct perf_event_attr *attr, uint64_t value);
uint64_t pmu_field_get(struct pmu_field field, const struct perf_event_attr *attr);

/* The same by name. A term that the PMU lacks is not set, and reads 0. */
void pmu_set(const char *pmu, const char *term, struct perf_event_attr *attr, uint64_t value);
uint64_t pmu_get(const char *pmu, const char *term, const struct perf_event_attr *attr);
