#include "process/selection.h"

#include "base/parse.h"

enum {
    OPTION_PID = 0x1100,
    OPTION_TID,
    OPTION_COMM,
    OPTION_CPU,
    OPTION_TIME,
    OPTION_EVENT,
    OPTION_DSO,
    OPTION_SYMBOL
};

static const struct argp_option scope_options[] = {
    {"pid", OPTION_PID, "LIST", 0, "Only these processes", 0},
    {"tid", OPTION_TID, "LIST", 0, "Only these threads", 0},
    {"cpu", OPTION_CPU, "LIST", 0, "Only these CPUs, as in 0,2-3", 0},
    {"time", OPTION_TIME, "FROM,TO", 0, "Only this period, in seconds; either end may be empty", 0},
    {0},
};

static const struct argp_option name_options[] = {
    {"comm", OPTION_COMM, "LIST", 0, "Only threads with these names", 0},
    {"event", OPTION_EVENT, "LIST", 0, "Only these events", 0},
    {"dso", OPTION_DSO, "LIST", 0, "Only code in these files", 0},
    {"symbol", OPTION_SYMBOL, "LIST", 0, "Only code in these functions", 0},
    {0},
};

/* Commas inside brackets belong to a name, as in "map<int, int>::at"; for events, so do those in "pmu/a,b/".
 */
static void add_names(struct name_list *list, const char *text, bool slashes_quote)
{
    int32_t depth = 0;
    bool quoted = false;
    for (const char *start = text, *at = text;; at++) {
        depth += (*at == '<' || *at == '(' || *at == '{') - (*at == '>' || *at == ')' || *at == '}');
        quoted ^= slashes_quote && *at == '/';
        if (*at && (*at != ',' || depth > 0 || quoted))
            continue;
        VEC_PUSH(*list, mem_format("%.*s", (int)(at - start), start));
        if (!*at)
            return;
        start = at + 1;
    }
}

static void free_names(struct name_list *list)
{
    VEC_EACH (name, *list)
        free(*name);
    VEC_FREE(*list);
}

static bool add_ids(struct id_list *list, const char *text)
{
    struct name_list words = {0};
    add_names(&words, text, false);
    bool good = true;
    VEC_EACH (word, words) {
        char *rest = *word;
        const char *from = strsep(&rest, "-");
        uint64_t first = 0, last = 0;
        good = good && parse_number(from, &first) && parse_number(rest ? rest : from, &last) &&
               first <= last && last <= INT32_MAX;
        VEC_PUSH(*list, (struct id_range){(int32_t)first, (int32_t)last});
    }
    free_names(&words);
    return good;
}

static bool set_time(struct selection *selection, const char *text)
{
    char *copy = mem_string(text), *to = copy;
    const char *from = strsep(&to, ",");
    selection->has_time = true;
    selection->from = 0;
    selection->to = UINT64_MAX;
    bool good = (!*from || parse_duration(from, &selection->from)) &&
                (!to || !*to || parse_duration(to, &selection->to));
    free(copy);
    return good && selection->from <= selection->to;
}

static error_t parse_scope(int key, char *argument, struct argp_state *state)
{
    struct selection *selection = state->input;
    switch (key) {
    case OPTION_PID:
    case OPTION_TID:
    case OPTION_CPU:
        if (!add_ids(key == OPTION_PID   ? &selection->pids
                     : key == OPTION_TID ? &selection->tids
                                         : &selection->cpus,
                     argument))
            argp_error(state, "cannot read '%s': expected numbers and ranges, as in 0,2-3", argument);
        return 0;
    case OPTION_TIME:
        if (!set_time(selection, argument))
            argp_error(state, "cannot read --time '%s': expected FROM,TO in seconds, the earlier first",
                       argument);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static error_t parse_names(int key, char *argument, struct argp_state *state)
{
    struct selection *selection = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = selection;
        return 0;
    case OPTION_COMM:
        add_names(&selection->comms, argument, false);
        return 0;
    case OPTION_EVENT:
        add_names(&selection->events, argument, true);
        return 0;
    case OPTION_DSO:
        add_names(&selection->dsos, argument, false);
        return 0;
    case OPTION_SYMBOL:
        add_names(&selection->symbols, argument, false);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp selection_scope_argp = {.options = scope_options, .parser = parse_scope};
const struct argp selection_argp = {.options = name_options,
                                    .parser = parse_names,
                                    .children =
                                        (const struct argp_child[]){{.argp = &selection_scope_argp}, {0}}};

void selection_deinit(struct selection *selection)
{
    VEC_FREE(selection->pids);
    VEC_FREE(selection->tids);
    VEC_FREE(selection->cpus);
    free_names(&selection->comms);
    free_names(&selection->events);
    free_names(&selection->dsos);
    free_names(&selection->symbols);
}

bool id_list_accepts(const struct id_list *list, int32_t id)
{
    VEC_EACH (range, *list)
        if (range->first <= id && id <= range->last)
            return true;
    return !list->count;
}

/* A name also selects the longer ones that go on with one of `separators`, but not its PLT stub. */
static bool names_accept(const struct name_list *list, const char *name, const char *separators)
{
    VEC_EACH (wanted, *list) {
        size_t length = strlen(*wanted);
        if (name && strncmp(name, *wanted, length) == 0 && strchr(separators, name[length]) &&
            strcmp(name + length, "@plt") != 0)
            return true;
    }
    return !list->count;
}

bool selection_accepts_scope(const struct selection *selection, const struct rec *rec)
{
    return id_list_accepts(&selection->pids, rec->pid) && id_list_accepts(&selection->tids, rec->tid) &&
           id_list_accepts(&selection->cpus, rec->cpu);
}

bool selection_accepts(const struct selection *selection, const struct rec *rec, const char *comm,
                       const struct event *event)
{
    return selection_accepts_scope(selection, rec) && names_accept(&selection->comms, comm, "") &&
           names_accept(&selection->events, event ? event->name : NULL, ":/");
}

bool selection_accepts_time(const struct selection *selection, uint64_t from, uint64_t to)
{
    return !selection->has_time || (from <= selection->to && to >= selection->from);
}

bool selection_accepts_code(const struct selection *selection, const struct image *image, const char *symbol)
{
    return (names_accept(&selection->dsos, image ? image->short_name : "[unknown]", "") ||
            (image && names_accept(&selection->dsos, image->name, ""))) &&
           names_accept(&selection->symbols, symbol, "(@");
}
