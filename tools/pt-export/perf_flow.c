#include "perf_flow.h"

/* One thread on one CPU. */
struct flow_runner {
    struct recording *recording;
    const struct event *event;
    struct rec head; /* of the first batch that is counted */
    bool is_open, weighs_branches;
    struct table counts; /* (address, the lengths of the instructions from there) */
};

struct flow_process {
    VEC(struct flow_runner *) open;
};

struct counting {
    struct flow_runner *runner;
    const struct dictionary *dictionary;
};

static void count_step(void *context, uint32_t step, uint64_t count)
{
    const struct counting *counting = context;
    const struct block_entry *block = &counting->dictionary->blocks.at[STEP_BLOCK(step)];
    uint64_t address = block_address(counting->dictionary, block);
    struct table *counts = &counting->runner->counts;
    if (counting->runner->weighs_branches) {
        if (step_is_branch(block, step))
            table_put(counts, address + block_last(block), 1)->number += count;
    } else if (block->count) {
        uint64_t used = UINT64_MAX >> (4 * (BLOCK_MAX_INSTRUCTIONS - block->count));
        table_put(counts, address, block->lengths & used)->number += count;
    }
}

static struct flow_process *process_of(struct perf_flow *flow, const struct recording *recording, int32_t pid)
{
    union table_value *value =
        table_put(&flow->processes, recording_origin(&flow->file->ids.origins, recording), (uint32_t)pid);
    if (!value->pointer)
        value->pointer = NEW(struct flow_process);
    return value->pointer;
}

void perf_flow_add(struct perf_flow *flow, struct item *item)
{
    const struct rec *rec = item->rec;
    const bool weighs_branches = item->batch.rec->flags & FLOW_WEIGHT_IS_BRANCHES;
    union table_value *value = table_put(&flow->runners, (uintptr_t)item->event | weighs_branches,
                                         (uint64_t)(uint32_t)rec->tid << 32 | (uint32_t)rec->cpu);
    if (!value->pointer) {
        value->pointer = NEW(struct flow_runner);
        VEC_PUSH(flow->all, value->pointer);
    }
    struct flow_runner *runner = value->pointer;
    if (!runner->is_open) {
        *runner = (struct flow_runner){item->recording, item->event, *rec, true, weighs_branches, {0}};
        runner->head.time = item->batch.time;
        struct flow_process *process = process_of(flow, item->recording, rec->pid);
        VEC_PUSH(process->open, runner);
        flow->open_count++;
    }
    /* A batch may shift its regions, so its paths cannot wait for those of the next. */
    path_counts_add(&flow->counts, &item->batch);
    path_counts_drain(&flow->counts, item->dictionary, count_step,
                      &(struct counting){runner, item->dictionary});
}

struct executions {
    uint64_t address, count;
};

static int compare_executions(const void *left, const void *right)
{
    return COMPARE(((const struct executions *)left)->address, ((const struct executions *)right)->address);
}

static void put_executions(struct perf_file *file, const struct flow_runner *runner,
                           struct executions executions)
{
    const struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE,
        .config = runner->weighs_branches ? PERF_COUNT_HW_BRANCH_INSTRUCTIONS : PERF_COUNT_HW_INSTRUCTIONS,
        .sample_period = 1,
        .exclude_user = runner->event->attr.exclude_user,
        .exclude_kernel = runner->event->attr.exclude_kernel,
    };
    const struct rec_sample sample = {
        .head = runner->head,
        .mode = recording_is_kernel(runner->recording, executions.address) ? MODE_KERNEL : MODE_USER,
        .ip = executions.address,
        .period = executions.count,
    };
    const struct selection *selection = &file->exporter->options->profile.selection;
    const struct item item = {.rec = &sample.head, .recording = runner->recording};
    if ((selection->dsos.count || selection->symbols.count) &&
        !profile_place(file->exporter->profile, &item, sample.mode, sample.ip)->function->is_selected)
        return;
    perf_put_sample(file, runner->recording, runner->event, &attr, &sample, NULL);
}

static void settle_runner(struct perf_flow *flow, struct flow_runner *runner)
{
    VEC(struct executions) all = {0};
    for (size_t i = 0; i < runner->counts.capacity; i++) {
        const struct table_slot *slot = &runner->counts.slots[i];
        for (uint64_t address = slot->a, lengths = slot->b; slot->value.number && lengths; lengths >>= 4) {
            VEC_PUSH(all, (struct executions){address, slot->value.number});
            address += lengths & 15;
        }
    }
    VEC_SORT(all, compare_executions);
    for (size_t i = 0; i < all.count; i++) {
        if (i + 1 < all.count && all.at[i + 1].address == all.at[i].address)
            all.at[i + 1].count += all.at[i].count;
        else
            put_executions(flow->file, runner, all.at[i]);
    }
    VEC_FREE(all);
    table_deinit(&runner->counts);
    runner->is_open = false;
    flow->open_count--;
}

static void settle_process(struct perf_flow *flow, struct flow_process *process)
{
    VEC_EACH (runner, process->open)
        settle_runner(flow, *runner);
    process->open.count = 0;
}

void perf_flow_settle(struct perf_flow *flow, const struct recording *recording, int32_t pid)
{
    if (flow->open_count && pid != ID_NONE)
        settle_process(flow, process_of(flow, recording, pid));
    for (size_t i = 0; pid == ID_NONE && flow->open_count && i < flow->all.count; i++)
        if (flow->all.at[i]->is_open)
            settle_process(flow, process_of(flow, flow->all.at[i]->recording, flow->all.at[i]->head.pid));
}

void perf_flow_deinit(struct perf_flow *flow)
{
    VEC_EACH (runner, flow->all) {
        table_deinit(&(*runner)->counts);
        free(*runner);
    }
    for (size_t i = 0; i < flow->processes.capacity; i++) {
        struct flow_process *process = flow->processes.slots[i].value.pointer;
        if (process)
            VEC_FREE(process->open);
        free(process);
    }
    VEC_FREE(flow->all);
    table_deinit(&flow->runners);
    table_deinit(&flow->processes);
    path_counts_deinit(&flow->counts);
}
