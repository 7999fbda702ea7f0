#include "preamble.h"

#include "machine.h"
#include "perfdata/convert.h"
#include "trace.h"

#include <stdio.h>

void preamble_describe_recording(const struct plan *plan, struct bytes *into)
{
    struct rec_header header = header_create(0);
    header.clock = plan->is_monotonic ? STREAM_CLOCK_MONOTONIC : STREAM_CLOCK_PERF;
    REC_APPEND_FIXED(into, header);
    machine_describe(into, plan->options->command);
    machine_describe_cpu(into);
    for (uint32_t number = 0; number < plan->events.count; number++) {
        const struct event_spec *spec = &plan->events.at[number];
        struct rec_event event = {.head = rec_head(REC_EVENT, 0, 0), .event = number, .kind = spec->kind};
        REC_APPEND(into, event, rec_string_part(&event.name, spec->name),
                   {&event.attr, &spec->attr, sizeof spec->attr},
                   rec_string_part(&event.format, spec->tracepoint_format));
        trace_describe(spec, number, &plan->cpus, into);
    }
}

static void describe_process(const struct plan *plan, int32_t pid, struct images *images, struct spill *spill)
{
    process_describe(pid, spill_buffer(spill));
    struct process_maps maps = process_maps_read(pid);
    VEC_EACH (each, maps.all) {
        if (!each->is_code && !plan->options->data_addresses)
            continue;
        struct rec_map map = {.head = rec_head(REC_MAP, 0, 0),
                              .start = each->start,
                              .size = each->end - each->start,
                              .offset = each->offset,
                              .inode = each->inode,
                              .flags = each->is_code ? 0 : MAP_IS_DATA};
        map.head.pid = map.head.tid = pid;
        struct bytes *into = spill_buffer(spill);
        size_t start = into->count;
        map_append(into, &map, *each->name ? each->name : "//anon");
        images_identify(images, (struct rec_map *)(into->at + start), each->offset,
                        options_cpu_wide(plan->options));
    }
    process_maps_deinit(&maps);
}

/* The kernel starts the events a moment before it gives the process its new name. */
static void name_command(const struct plan *plan, struct target child, struct bytes *into)
{
    enum {
        NAME_SIZE = 16
    };
    char name[NAME_SIZE] = "";
    snprintf(name, sizeof name, "%s", basename(plan->options->command[0]));
    struct rec_comm comm = {.head = rec_head(REC_COMM, 0, 0)};
    comm.head.pid = comm.head.tid = child.pid;
    REC_APPEND(into, comm, rec_string_part(&comm.name, name));
}

void preamble_describe_tasks(const struct plan *plan, const struct targets *targets, struct images *images,
                             struct spill *spill)
{
    if (plan->follows_command) {
        name_command(plan, targets->at[0], spill_buffer(spill));
    } else if (options_cpu_wide(plan->options)) {
        struct id_list pids = tasks_list(ID_NONE);
        VEC_EACH (pid, pids)
            describe_process(plan, *pid, images, spill);
        VEC_FREE(pids);
    } else {
        VEC_EACH (target, *targets)
            if (target == targets->at || target->pid != target[-1].pid)
                describe_process(plan, target->pid, images, spill);
    }
}
