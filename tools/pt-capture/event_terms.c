/* What follows an event's name: terms between slashes, and modifiers. */
#include "base/parse.h"
#include "event.h"
#include "event_names.h"
#include "pmu.h"
#include "trace.h"
#include "values.h"

#include <inttypes.h>

enum {
    MOST_PRECISE = 3
};

static const char *const config_words[] = {"config", "config1", "config2"};
static const char *const common_terms[] = {"name", "period", "freq", "call-graph", "stack-size", "max-stack"};

static bool apply_list(struct event_spec *event, const char *terms, bool in_alias, struct err *err);

static bool is_common(const char *term)
{
    for (size_t i = 0; i < COUNT_OF(common_terms); i++)
        if (strcmp(term, common_terms[i]) == 0)
            return true;
    return false;
}

static bool apply_common(struct event_spec *event, const char *term, const char *value, struct err *err)
{
    if (!value || !*value)
        return err_set(err, "%s needs a value", term);
    if (strcmp(term, "name") == 0) {
        size_t size = strlen(value), quote = size > 2 && value[0] == '\'' && value[size - 1] == '\'';
        free(event->name);
        event->name = mem_format("%.*s", (int)(size - 2 * quote), value + quote);
        return true;
    }
    if (strcmp(term, "call-graph") == 0) {
        event->chose_chain = true;
        return parse_chain(value, &event->chain, err);
    }
    if (strcmp(term, "stack-size") == 0)
        return chain_set_stack_size(&event->chain, value, err);
    if (strcmp(term, "max-stack") == 0)
        return chain_set_depth(&event->chain, value, err);
    uint64_t number;
    if (!parse_number(value, &number) || number > INT64_MAX)
        return err_set(err, "%s: '%s' is not a number", term, value);
    event->attr.freq = strcmp(term, "freq") == 0;
    event->attr.sample_period = number;
    return true;
}

static struct pmu_field find_field(const struct event_spec *event, const char *term)
{
    for (uint32_t word = 0; word < COUNT_OF(config_words); word++)
        if (strcmp(term, config_words[word]) == 0)
            return (struct pmu_field){word, UINT64_MAX};
    return event->pmu ? pmu_field(event->pmu, term) : (struct pmu_field){0};
}

static bool fail_unknown_term(const struct event_spec *event, const char *term, struct err *err)
{
    struct names known = {0};
    if (event->pmu) {
        struct names aliases = pmu_list(event->pmu, "events");
        known = pmu_list(event->pmu, "format");
        VEC_EACH (alias, aliases)
            VEC_PUSH(known, *alias);
        VEC_FREE(aliases);
    }
    for (size_t i = 0; i < COUNT_OF(common_terms); i++)
        VEC_PUSH(known, mem_string(common_terms[i]));
    fail_unknown(term, "term", &known, err);
    names_deinit(&known);
    return false;
}

/* An event that the PMU names, or a generic one on this PMU. */
static bool apply_event_name(struct event_spec *event, const char *name, struct err *err)
{
    char *alias = pmu_text(event->pmu, "events", name);
    if (alias) {
        bool good = apply_list(event, alias, true, err);
        free(alias);
        return good;
    }
    struct perf_event_attr generic = {0};
    if (!generic_event(name, &generic) || generic.type == PERF_TYPE_SOFTWARE)
        return fail_unknown_term(event, name, err);
    event->attr.config = generic.config;
    if (generic.type != PERF_TYPE_RAW) {
        if (event->cpus.count)
            event->attr.config |= (uint64_t)event->attr.type << PERF_PMU_TYPE_SHIFT;
        event->attr.type = generic.type;
    }
    return true;
}

static bool apply_term(struct event_spec *event, const char *term, const char *value, bool in_alias,
                       struct err *err)
{
    if (is_common(term))
        return apply_common(event, term, value, err);
    if (*term == '@' && event->format == AUX_CORESIGHT)
        return etm_choose_sink(event, term + 1, err);
    struct pmu_field field = find_field(event, term);
    if (!field.mask)
        return event->pmu && !value && !in_alias ? apply_event_name(event, term, err)
                                                 : fail_unknown_term(event, term, err);
    /* An alias leaves such a term for the user to fill in. */
    if (in_alias && value && strcmp(value, "?") == 0)
        return true;
    uint64_t number = 1;
    if (value && !parse_number(value, &number))
        return err_set(err, "%s: '%s' is not a number", term, value);
    return pmu_field_set(field, &event->attr, number) ||
           err_set(err, "%s: %" PRIu64 " does not fit in %d bits", term, number,
                   __builtin_popcountll(field.mask));
}

static char *trim(char *text)
{
    size_t size = strlen(text);
    while (size && text[size - 1] == ' ')
        text[--size] = 0;
    return text + strspn(text, " ");
}

static bool apply_list(struct event_spec *event, const char *terms, bool in_alias, struct err *err)
{
    char *copy = mem_string(terms), *rest = copy;
    bool good = true;
    for (char *value; good && (value = strsep(&rest, ","));) {
        const char *term = trim(strsep(&value, "="));
        if (*term || value)
            good = apply_term(event, term, value ? trim(value) : NULL, in_alias, err);
    }
    free(copy);
    return good;
}

bool event_apply_terms(struct event_spec *event, const char *terms, struct err *err)
{
    return apply_list(event, terms, false, err);
}

bool event_apply_modifiers(struct event_spec *event, const char *letters, struct err *err)
{
    struct perf_event_attr *attr = &event->attr;
    for (const char *letter = letters; *letter; letter++) {
        event->has_modifiers = true;
        switch (*letter) {
        case 'u':
            event->privileges |= PRIVILEGE_USER;
            break;
        case 'k':
            event->privileges |= PRIVILEGE_KERNEL;
            break;
        case 'h':
            event->privileges |= PRIVILEGE_HYPERVISOR;
            break;
        case 'G':
        case 'H':
            attr->exclude_host = *letter == 'G' && (!event->chose_guest || attr->exclude_host);
            attr->exclude_guest = *letter == 'H' && (!event->chose_guest || attr->exclude_guest);
            event->chose_guest = true;
            break;
        case 'I':
            attr->exclude_idle = 1;
            break;
        case 'p':
            if (attr->precise_ip == MOST_PRECISE)
                return err_set(err, "the modifier p may be given three times at most");
            attr->precise_ip++;
            break;
        case 'P':
            event->most_precise = true;
            break;
        case 'S':
            event->samples_group = true;
            break;
        case 'D':
            attr->pinned = 1;
            break;
        case 'e':
            attr->exclusive = 1;
            break;
        case 'W':
            event->is_weak = true;
            break;
        default:
            return err_set(err, "'%c' is no modifier: they are u, k, h, G, H, I, p, P, S, D, e and W",
                           *letter);
        }
    }
    if (event->most_precise)
        attr->precise_ip = MOST_PRECISE;
    return true;
}
