#include "columns.h"

static const char *const column_names[COLUMN_COUNT] = {
    "comm",     "pid",         "tid",      "cpu",        "misc",       "time",      "period",  "event",
    "flags",    "depth",       "ip",       "sym",        "symoff",     "dso",       "srcline", "addr",
    "addr_sym", "addr_symoff", "addr_dso", "trace",      "fields",     "data_src",  "weight",  "phys_addr",
    "counters", "uregs",       "brstack",  "brstacksym", "brstackoff", "callchain",
};
static const char *const class_names[CLASS_COUNT] = {"hw", "sw", "trace", "raw", "break", "synth"};

const char *column_name(enum column column)
{
    return column_names[column];
}

static uint32_t find_name(const char *const *names, uint32_t count, const char *name)
{
    uint32_t index = 0;
    while (index < count && strcmp(names[index], name) != 0)
        index++;
    return index;
}

static void choose(struct column_choice *choice, uint32_t classes, uint32_t columns, bool wanted)
{
    for (uint32_t class = 0; class < CLASS_COUNT; class ++) {
        if (!(classes >> class & 1))
            continue;
        choice->by_class[class].removed |= columns;
        choice->by_class[class].added &= ~columns;
        choice->by_class[class].added |= wanted ? columns : 0;
    }
}

static bool parse_word(struct column_choice *choice, uint32_t classes, const char *word, struct err *err)
{
    const char *name = word + (*word == '+' || *word == '-');
    /* The payload of a synthesized sample is described as a tracepoint's is. */
    uint32_t column = find_name(column_names, COLUMN_COUNT, strcmp(name, "synth") != 0 ? name : "trace");
    if (column == COLUMN_COUNT)
        return err_set(err, "there is no field '%s'; --help lists the fields", name);
    choose(choice, classes, UINT32_C(1) << column, *word != '-');
    if (*word != '-' && !memchr(choice->order, (int)column, choice->named))
        choice->order[choice->named++] = (uint8_t)column;
    return true;
}

static bool parse_list(struct column_choice *choice, char *list, struct err *err)
{
    uint32_t classes = UINT32_MAX;
    if (strchr(list, ':')) {
        const char *name = strsep(&list, ":");
        uint32_t class = find_name(class_names, CLASS_COUNT, name);
        if (class == CLASS_COUNT)
            return err_set(err, "there is no event type '%s': use hw, sw, trace, raw, break or synth", name);
        classes = UINT32_C(1) << class;
        choice->names_a_class = true;
    } else if (!list[strspn(list, ",")]) {
        return err_set(err, "the list of fields is empty");
    }
    if (*list != '+' && *list != '-') {
        choose(choice, classes, UINT32_MAX, false);
        choice->named = 0;
    }
    for (const char *word; (word = strsep(&list, ","));)
        if (*word && !parse_word(choice, classes, word, err))
            return false;
    return true;
}

bool columns_parse(struct column_choice *choice, const char *argument, struct err *err)
{
    char *list = mem_string(argument);
    bool parsed = parse_list(choice, list, err);
    free(list);
    return parsed;
}
