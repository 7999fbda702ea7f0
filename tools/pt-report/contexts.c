#include "contexts.h"

#include <inttypes.h>

void contexts_init(struct contexts *contexts, struct rows *rows, const struct report_options *options)
{
    *contexts = (struct contexts){
        .options = options,
        .rows = rows,
        .has_pid = keys_have(&options->keys, KEY_BIT(KEY_PID)),
        .has_tid = keys_have(&options->keys, KEY_BIT(KEY_TID)),
        .has_cpu = keys_have(&options->keys, KEY_BIT(KEY_CPU)),
    };
}

void contexts_deinit(struct contexts *contexts)
{
    interner_deinit(&contexts->identities);
    VEC_FREE(contexts->all);
    tracepoints_deinit(&contexts->tracepoints);
}

/* FIELD, or EVENT.FIELD with any part of the event's name, which also reaches a field named like a key. */
static const struct tracepoint_field *find_field(const struct tracepoint *tracepoint,
                                                 const struct event *event, const char *name)
{
    const char *dot = strrchr(name, '.');
    if (!tracepoint || (dot && !memmem(event->name, strlen(event->name), name, (size_t)(dot - name))))
        return NULL;
    const struct tracepoint_field *field = tracepoint_field(tracepoint, dot ? dot + 1 : name);
    return !field && strcmp(name, "call_site") == 0 ? tracepoint->call_site : field;
}

static const struct tracepoint_field *find_weight_field(const struct tracepoint *tracepoint,
                                                        const struct event *event, const char *name)
{
    const struct tracepoint_field *field = find_field(tracepoint, event, name);
    return field && field->kind == TRACEPOINT_NUMBER ? field : NULL;
}

static bool is_builtin_weight(const char *name)
{
    return strcmp(name, "samples") == 0 || strcmp(name, "weight") == 0;
}

static enum unit choose_unit(const struct report_options *options, const struct context *context)
{
    if (options->branch_stack || (context->identity.flow_flags & FLOW_WEIGHT_IS_BRANCHES))
        return UNIT_BRANCHES;
    if (context->identity.is_flow)
        return UNIT_INSTRUCTIONS;
    if (context->weight_field || (options->weight && strcmp(options->weight, "weight") == 0))
        return UNIT_FIELD;
    if (options->weight && strcmp(options->weight, "samples") == 0)
        return UNIT_SAMPLES;
    return event_counts_time(context->identity.event) ? UNIT_NANOSECONDS : UNIT_EVENTS;
}

static void append_name(struct bytes *list, const char *name)
{
    bytes_append(list, ", ", list->count ? 2 : 0);
    bytes_append(list, name, strlen(name));
}

static const char *field_names(struct rows *rows, const struct tracepoint *tracepoint)
{
    struct bytes list = {0};
    VEC_EACH (field, tracepoint->fields)
        if (!field->is_common)
            append_name(&list, field->name);
    VEC_PUSH(list, 0);
    const char *names = rows_text(rows, (const char *)list.at).text;
    VEC_FREE(list);
    return *names ? names : NULL;
}

static struct cell thread_cell(struct rows *rows, enum key_kind kind, const struct item *item)
{
    if (kind == KEY_HOST)
        return rows_text(rows, recording_info(item->recording, INFO_HOSTNAME));
    if (kind == KEY_COMM)
        return rows_text(rows, item->comm);
    int64_t id = kind == KEY_PID ? item->rec->pid : kind == KEY_TID ? item->rec->tid : item->rec->cpu;
    return (struct cell){.kind = CELL_SIGNED, .number = (uint64_t)id};
}

static void describe_keys(struct contexts *contexts, struct context *context, const struct item *item)
{
    const struct keys *keys = &contexts->options->keys;
    context->keys = KEY_BIT(keys->count) - 1;
    if (contexts->options->by_call_site)
        context->keys = context->tracepoint && context->tracepoint->call_site ? KEY_BIT(keys->count - 1)
                                                                              : context->keys >> 1;
    for (size_t i = 0; i < keys->count; i++) {
        const struct key *key = &keys->at[i];
        if (!(context->keys & KEY_BIT(i)))
            continue;
        if (KEY_BIT(key->kind) & THREAD_KEYS)
            context->cells[i] = thread_cell(contexts->rows, key->kind, item);
        if (key->kind == KEY_FIELD)
            context->fields[i] = find_field(context->tracepoint, item->event, key->name);
        if (key->kind < KEY_ADDR && !item->lacks_address)
            continue;
        const struct tracepoint_field *field = context->fields[i];
        bool is_number = field && field->kind == TRACEPOINT_NUMBER;
        context->sole_number = is_number && !context->has_sample_keys ? field : NULL;
        context->has_sample_keys = true;
    }
}

static struct context *describe(struct contexts *contexts, const struct context_identity *identity,
                                const struct item *item)
{
    const struct report_options *options = contexts->options;
    struct context *context = ARENA_NEW(&contexts->identities.arena, struct context);
    context->identity = *identity;
    context->index = (uint32_t)contexts->all.count;
    if (!identity->is_flow)
        context->tracepoint = tracepoints_get(&contexts->tracepoints, item->recording, item->event);
    if (options->weight)
        context->weight_field = find_weight_field(context->tracepoint, item->event, options->weight);
    context->unit = choose_unit(options, context);
    describe_keys(contexts, context, item);

    context->section = rows_section(contexts->rows, item->event->name, item->event->number, context->unit);
    context->section->keys |= context->keys;
    if (context->tracepoint && !context->section->fields)
        context->section->fields = field_names(contexts->rows, context->tracepoint);
    return context;
}

const struct context *contexts_look_up(struct contexts *contexts, const struct item *item)
{
    _Static_assert(sizeof(struct context_identity) == 4 * sizeof(void *) + 16, "it is compared as bytes");
    struct context_identity identity = {
        .event = item->event,
        .event_name = item->event->name,
        .format = item->event->format,
        .comm = item->comm,
        .pid = contexts->has_pid ? item->rec->pid : 0,
        .tid = contexts->has_tid ? item->rec->tid : 0,
        .cpu = contexts->has_cpu ? item->rec->cpu : 0,
        .flow_flags = item->kind == ITEM_FLOW ? item->batch.rec->flags : 0,
        .is_flow = item->kind == ITEM_FLOW,
        .lacks_address = item->lacks_address,
    };
    uint32_t index = intern(&contexts->identities, &identity, sizeof identity);
    if (index == contexts->all.count)
        VEC_PUSH(contexts->all, describe(contexts, &identity, item));
    return contexts->all.at[index];
}

bool sample_weight_value(const struct rec_sample *sample, uint64_t *value)
{
    const struct sample_value *values = REC_ARRAY(struct sample_value, sample, values);
    for (size_t i = 0; i < REC_COUNT(struct sample_value, sample, values); i++)
        if (values[i].kind == VALUE_WEIGHT) {
            *value = values[i].value;
            return true;
        }
    return false;
}

uint64_t contexts_chosen_weight(struct contexts *contexts, const struct context *context,
                                const struct rec_sample *sample)
{
    uint64_t weight = 0;
    if (context->unit != UNIT_FIELD)
        return context->unit == UNIT_SAMPLES ? 1 : sample->period;
    if (!context->weight_field) {
        contexts->missing_weights += !sample_weight_value(sample, &weight);
        return weight;
    }
    weight = tracepoint_number(context->weight_field, sample);
    if (!context->weight_field->is_signed || (int64_t)weight >= 0)
        return weight;
    contexts->negative_weights++;
    return 0;
}

/* If no event has the field, `known` gets the names of those that there are. */
static bool field_exists(struct contexts *contexts, const struct profile *profile, const char *name,
                         bool is_weight, struct bytes *known)
{
    struct interner seen = {0};
    bool exists = false;
    VEC_EACH (recording, profile->recordings.all)
        VEC_EACH (event, (*recording)->events) {
            const struct tracepoint *tracepoint =
                *event ? tracepoints_get(&contexts->tracepoints, *recording, *event) : NULL;
            if (!tracepoint)
                continue;
            exists |= (is_weight ? find_weight_field : find_field)(tracepoint, *event, name) != NULL;
            VEC_EACH (field, tracepoint->fields)
                if (!field->is_common && (!is_weight || field->kind == TRACEPOINT_NUMBER))
                    intern_string(&seen, field->name);
        }
    VEC_EACH (key, seen.keys)
        append_name(known, key->data);
    VEC_PUSH(*known, 0);
    interner_deinit(&seen);
    return exists;
}

static bool check_field(struct contexts *contexts, const struct profile *profile, const char *name,
                        bool is_weight, struct err *err)
{
    struct bytes known = {0};
    if (is_weight)
        append_name(&known, "period, samples, weight");
    else
        keys_list(&known);
    bool exists = field_exists(contexts, profile, name, is_weight, &known);
    if (!exists)
        err_set(err, "cannot %s by '%s': this recording has %s", is_weight ? "weigh" : "sort", name,
                (const char *)known.at);
    VEC_FREE(known);
    return exists;
}

static bool check_fields(struct contexts *contexts, const struct profile *profile, struct err *err)
{
    const struct report_options *options = contexts->options;
    for (size_t i = 0; options->has_sort && i < options->keys.count; i++)
        if (options->keys.at[i].kind == KEY_FIELD &&
            !check_field(contexts, profile, options->keys.at[i].name, false, err))
            return false;
    VEC_EACH (context, contexts->all)
        if ((*context)->identity.cpu == ID_NONE) {
            tool_warn("CPU -1 is what was recorded without its CPU; perf record needs --sample-cpu or -a");
            break;
        }
    if (contexts->missing_weights)
        tool_warn("%" PRIu64 " of the samples were recorded without a weight, and weigh 0",
                  contexts->missing_weights);
    if (!options->weight || is_builtin_weight(options->weight))
        return true;
    if (!check_field(contexts, profile, options->weight, true, err))
        return false;
    VEC_EACH (section, contexts->rows->sections)
        if ((*section)->unit != UNIT_FIELD)
            tool_warn("%s has no field %s, and keeps its usual weight", (*section)->name, options->weight);
    if (contexts->negative_weights)
        tool_warn("%s is negative in %" PRIu64 " of the samples, which weigh 0", options->weight,
                  contexts->negative_weights);
    return true;
}

bool contexts_finish(struct contexts *contexts, struct report *report)
{
    struct err err;
    if (profile_failed(report->profile))
        return false;
    return check_fields(contexts, report->profile, &err) || report_refuse(report, TOOL_USAGE, &err);
}
