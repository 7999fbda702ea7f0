/* The syntax of -e, and the smaller languages of option values and sysfs. */
#include "fuzz.h"
#include "pt-capture/event.h"
#include "pt-capture/pmu.h"
#include "pt-capture/values.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    const char *text = arena_copy(&arena, data, size);
    struct err err;

    struct event_specs events = {0};
    events_parse(&events, text, size % 2, &err);
    events_deinit(&events);

    struct id_list ids = {0};
    parse_id_list(text, 0, CPU_LIMIT - 1, &ids);
    VEC_FREE(ids);

    struct perf_event_attr attr = {0};
    struct pmu_field field = pmu_parse_field(text);
    if (pmu_field_set(field, &attr, size) && pmu_field_get(field, &attr) != size)
        abort();

    uint64_t number = 0;
    parse_chain(text, &(struct chain_choice){0}, &err);
    parse_branch_filter(text, &number, &err);
    parse_ring_size(text, &number);
    arena_deinit(&arena);
    return 0;
}
