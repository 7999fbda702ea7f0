#include "event.h"

#include "base/parse.h"
#include "event_names.h"
#include "pmu.h"
#include "trace.h"

#include <linux/hw_breakpoint.h>

#define DELIMITERS ",/:{} "
#define MODIFIERS "ukhGHIpPSDeW"

struct parser {
    struct event_specs *events;
    const char *at;
    bool per_thread;
    struct arena words;
    struct err *err;
};

/* One event as written. */
struct phrase {
    const char *name;
    const char *second; /* after a colon: a tracepoint's name, or modifiers; may be NULL */
    const char *terms;  /* NULL without slashes */
    const char *modifiers;
    const char *text;
};

static bool accept(struct parser *parser, char letter)
{
    bool found = *parser->at == letter;
    parser->at += found;
    return found;
}

static void skip_spaces(struct parser *parser)
{
    parser->at += strspn(parser->at, " ");
}

static const char *take_until(struct parser *parser, const char *delimiters)
{
    size_t size = strcspn(parser->at, delimiters);
    parser->at += size;
    return arena_copy(&parser->words, parser->at - size, size);
}

static struct event_spec *add_event(struct parser *parser, struct perf_event_attr attr, char *name)
{
    VEC_PUSH(*parser->events, (struct event_spec){.name = name, .attr = attr});
    return &VEC_LAST(*parser->events);
}

static struct event_spec *add_pmu_event(struct parser *parser, const char *pmu, char *name)
{
    struct perf_event_attr attr = {.type = (uint32_t)pmu_number(pmu, "type", 10, UINT32_MAX)};
    struct event_spec *event = add_event(parser, attr, name);
    event->pmu = mem_string(pmu);
    pmu_cpus(pmu, &event->cpus);
    event->format = trace_format_of(pmu);
    if (event->format) {
        event->kind = EVENT_TRACE;
        trace_set_defaults(event, parser->per_thread);
    }
    return event;
}

/* On a hybrid CPU, a hardware event stands for one on each kind of core. */
static void add_generic(struct parser *parser, const struct phrase *phrase, struct perf_event_attr attr)
{
    struct names cores = attr.type == PERF_TYPE_SOFTWARE ? (struct names){0} : pmu_hybrid_cores();
    if (!cores.count)
        add_event(parser, attr, mem_string(phrase->text));
    VEC_EACH (core, cores) {
        char *name = mem_format("%s/%s/%s", *core, phrase->name, phrase->modifiers);
        struct perf_event_attr *own = &add_pmu_event(parser, *core, name)->attr;
        own->config = attr.config;
        if (attr.type != PERF_TYPE_RAW) {
            own->config |= (uint64_t)own->type << PERF_PMU_TYPE_SHIFT;
            own->type = attr.type;
        }
    }
    names_deinit(&cores);
}

static void add_pmus(struct parser *parser, const struct phrase *phrase)
{
    struct names pmus = pmu_find(phrase->name);
    VEC_EACH (pmu, pmus)
        add_pmu_event(parser, *pmu, mem_format("%s%s", *pmu, phrase->text + strlen(phrase->name)));
    names_deinit(&pmus);
}

static bool add_aliases(struct parser *parser, const struct phrase *phrase)
{
    struct names pmus = pmu_list("", "");
    size_t first = parser->events->count;
    VEC_EACH (pmu, pmus) {
        char *alias = pmu_text(*pmu, "events", phrase->name);
        if (alias)
            add_pmu_event(parser, *pmu, mem_format("%s/%s/%s", *pmu, phrase->name, phrase->modifiers));
        free(alias);
    }
    names_deinit(&pmus);
    for (size_t i = first; i < parser->events->count; i++)
        if (!event_apply_terms(&parser->events->at[i], phrase->name, parser->err))
            return false;
    return true;
}

static bool add_tracepoint(struct parser *parser, const char *folder, char *name, const char *modifiers)
{
    struct event_spec *event = add_event(parser, (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT},
                                         mem_format("%s%s%s", name, *modifiers ? ":" : "", modifiers));
    event->kind = EVENT_TRACEPOINT;
    *strchr(name, ':') = '/';
    int64_t id = sysfile_number(-1, 10, "%s/%s/id", folder, name);
    event->attr.config = (uint64_t)id;
    event->tracepoint_format = id < 0 ? NULL : sysfile_text("%s/%s/format", folder, name);
    return event->tracepoint_format || err_set(parser->err, "cannot read %s/%s: %m", folder, name);
}

static bool add_tracepoints(struct parser *parser, const struct phrase *phrase)
{
    const char *folder = tracepoint_folder(parser->err);
    if (!folder)
        return err_prefix(parser->err, "%s", phrase->text);
    struct names found = {0};
    tracepoints_matching(folder, phrase->name, phrase->second, &found);
    bool good = found.count;
    if (!good) {
        char *name = mem_format("%s:%s", phrase->name, phrase->second);
        fail_unknown_event(name, parser->err);
        free(name);
    }
    VEC_EACH (name, found)
        good = good && add_tracepoint(parser, folder, *name, phrase->modifiers);
    names_deinit(&found);
    return good;
}

static bool fail_unknown_name(struct parser *parser, const char *name)
{
    if (trace_format_of(name))
        return err_set(parser->err,
                       "%s: this machine has no such trace hardware; --emulate traces without it", name);
    return fail_unknown_event(name, parser->err);
}

static bool add_named(struct parser *parser, struct phrase *phrase)
{
    struct perf_event_attr attr = {0};
    bool is_generic = generic_event(phrase->name, &attr);
    if (phrase->second && !is_generic && phrase->second[strspn(phrase->second, MODIFIERS)])
        return add_tracepoints(parser, phrase);
    if (phrase->second) {
        if (phrase->terms || *phrase->modifiers)
            return err_set(parser->err, "%s: modifiers come last", phrase->text);
        phrase->modifiers = phrase->second;
    }
    size_t first = parser->events->count;
    if (is_generic)
        add_generic(parser, phrase, attr);
    else
        add_pmus(parser, phrase);
    if (parser->events->count == first && !add_aliases(parser, phrase))
        return false;
    return parser->events->count > first || fail_unknown_name(parser, phrase->name);
}

/* mem:ADDRESS[/LENGTH][:ACCESS] */
static bool add_breakpoint(struct parser *parser, struct phrase *phrase)
{
    const char *start = parser->at - strlen("mem:");
    uint64_t address, length = 0;
    if (!parse_number(take_until(parser, DELIMITERS), &address) ||
        (accept(parser, '/') && !parse_number(take_until(parser, DELIMITERS), &length)))
        return err_set(parser->err, "%s: expected mem:ADDRESS[/LENGTH][:ACCESS]", start);
    const char *access = accept(parser, ':') ? take_until(parser, DELIMITERS) : "";
    if (access[strspn(access, "rwx")]) {
        phrase->modifiers = access;
        access = "";
    } else if (accept(parser, ':')) {
        phrase->modifiers = take_until(parser, DELIMITERS);
    }
    uint32_t type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
                    (strchr(access, 'w') ? HW_BREAKPOINT_W : 0) | (strchr(access, 'x') ? HW_BREAKPOINT_X : 0);
    if (!length)
        length = type == HW_BREAKPOINT_X ? CODE_BREAKPOINT_LENGTH : HW_BREAKPOINT_LEN_4;
    add_event(parser,
              (struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
                                       .bp_type = type ? type : HW_BREAKPOINT_RW,
                                       .bp_addr = address,
                                       .bp_len = length},
              mem_format("%.*s", (int)(parser->at - start), start));
    return true;
}

static bool read_phrase(struct parser *parser, struct phrase *phrase)
{
    const char *start = parser->at;
    phrase->name = take_until(parser, DELIMITERS);
    if (!*phrase->name)
        return *start ? err_set(parser->err, "expected an event at '%s'", start)
                      : err_set(parser->err, "an event's name is missing");
    if (accept(parser, ':')) {
        if (strcmp(phrase->name, "mem") == 0)
            return add_breakpoint(parser, phrase);
        phrase->second = take_until(parser, DELIMITERS);
    }
    if (accept(parser, '/')) {
        phrase->terms = take_until(parser, "/");
        if (!accept(parser, '/'))
            return err_set(parser->err, "%s: the closing slash is missing", start);
    }
    if (accept(parser, ':') || phrase->terms)
        phrase->modifiers = take_until(parser, DELIMITERS);
    phrase->text = arena_copy(&parser->words, start, (size_t)(parser->at - start));
    return add_named(parser, phrase);
}

static bool parse_event(struct parser *parser)
{
    skip_spaces(parser);
    struct phrase phrase = {.modifiers = ""};
    size_t first = parser->events->count;
    if (!read_phrase(parser, &phrase))
        return false;
    if (parser->events->count > MAX_EVENTS)
        return err_set(parser->err, "more than the limit of %u events", MAX_EVENTS);
    for (size_t i = first; i < parser->events->count; i++) {
        struct event_spec *event = &parser->events->at[i];
        if ((phrase.terms && !event_apply_terms(event, phrase.terms, parser->err)) ||
            !event_apply_modifiers(event, phrase.modifiers, parser->err) ||
            (event->format && !trace_check(event, parser->err)))
            return err_prefix(parser->err, "%s", event->name);
    }
    skip_spaces(parser);
    return true;
}

static bool parse_group(struct parser *parser)
{
    size_t first = parser->events->count;
    do {
        if (!parse_event(parser))
            return false;
    } while (accept(parser, ','));
    if (!accept(parser, '}'))
        return err_set(parser->err, "a group's closing brace is missing");
    const char *modifiers = accept(parser, ':') ? take_until(parser, DELIMITERS) : "";
    for (size_t i = first; i < parser->events->count; i++) {
        parser->events->at[i].group = (uint32_t)first + 1;
        if (!event_apply_modifiers(&parser->events->at[i], modifiers, parser->err))
            return false;
    }
    skip_spaces(parser);
    return true;
}

bool events_parse(struct event_specs *events, const char *text, bool per_thread, struct err *err)
{
    struct parser parser = {.events = events, .at = text, .per_thread = per_thread, .err = err};
    bool good;
    do {
        skip_spaces(&parser);
        good = accept(&parser, '{') ? parse_group(&parser) : parse_event(&parser);
    } while (good && accept(&parser, ','));
    arena_deinit(&parser.words);
    return good && (!*parser.at || err_set(err, "expected a comma at '%s'", parser.at));
}

void events_deinit(struct event_specs *events)
{
    VEC_EACH (event, *events) {
        free(event->name);
        free(event->pmu);
        free(event->tracepoint_format);
        free(event->filter);
        VEC_FREE(event->cpus);
    }
    VEC_FREE(*events);
}

bool event_is_cycles(const struct event_spec *event)
{
    return event->attr.type == PERF_TYPE_HARDWARE && event->attr.config == PERF_COUNT_HW_CPU_CYCLES;
}

bool events_share_group(const struct event_spec *a, const struct event_spec *b)
{
    return a->group && a->group == b->group &&
           (!a->cpus.count || !b->cpus.count || a->cpus.at[0] == b->cpus.at[0]);
}
