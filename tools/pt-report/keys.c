#include "keys.h"

static const struct key known_keys[] = {
    {"comm", "Command", KEY_COMM, END_OWN},
    {"pid", "PID", KEY_PID, END_OWN},
    {"tid", "TID", KEY_TID, END_OWN},
    {"cpu", "CPU", KEY_CPU, END_OWN},
    {"host", "Host", KEY_HOST, END_OWN},
    {"dso", "Object", KEY_DSO, END_OWN},
    {"sym", "Symbol", KEY_SYM, END_OWN},
    {"symoff", "Instruction", KEY_SYMOFF, END_OWN},
    {"srcline", "Source line", KEY_SRCLINE, END_OWN},
    {"srcfile", "Source file", KEY_SRCFILE, END_OWN},
    {"dso_from", "From object", KEY_DSO, END_FROM},
    {"dso_to", "To object", KEY_DSO, END_TO},
    {"sym_from", "From symbol", KEY_SYM, END_FROM},
    {"sym_to", "To symbol", KEY_SYM, END_TO},
    {"addr_from", "From", KEY_SYMOFF, END_FROM},
    {"addr_to", "To", KEY_SYMOFF, END_TO},
    {"srcline_from", "From line", KEY_SRCLINE, END_FROM},
    {"srcline_to", "To line", KEY_SRCLINE, END_TO},
    {"mispredict", "Mispredicted", KEY_MISPREDICT, END_OWN},
    {"cycles", "Cycles", KEY_CYCLES, END_OWN},
    {"addr", "Data address", KEY_ADDR, END_OWN},
    {"weight", "Weight", KEY_WEIGHT, END_OWN},
    {"trace", "Trace", KEY_TRACE, END_OWN},
};

static const char *usual_name(const char *name)
{
    static const char *const aliases[][2] = {
        {"symbol", "sym"}, {"symbol_from", "sym_from"}, {"symbol_to", "sym_to"}, {"from", "sym_from"},
        {"to", "sym_to"},  {"local_weight", "weight"},
    };
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (strcmp(name, aliases[i][0]) == 0)
            return aliases[i][1];
    return name;
}

static bool add_key(struct keys *keys, const char *name, struct err *err)
{
    if (strcmp(name, "event") == 0) /* every report is by event */
        return true;
    for (size_t i = 0; i < keys->count; i++)
        if (strcmp(keys->at[i].name, name) == 0)
            return true;
    if (keys->count == KEYS_MAX)
        return err_set(err, "there are more than %d keys", KEYS_MAX);

    struct key key = {.title = strcmp(name, "call_site") == 0 ? "Call site" : name, .kind = KEY_FIELD};
    for (size_t i = 0; i < COUNT_OF(known_keys); i++)
        if (strcmp(known_keys[i].name, usual_name(name)) == 0)
            key = known_keys[i];
    key.name = name;
    keys->at[keys->count++] = key;
    return true;
}

bool keys_add(struct keys *keys, const char *list, struct err *err)
{
    char *rest = arena_copy(&keys->arena, list, strlen(list));
    const char *name = strtok_r(rest, ", ", &rest);
    if (!name)
        return err_set(err, "the list of keys is empty");
    for (; name; name = strtok_r(NULL, ", ", &rest))
        if (!add_key(keys, name, err))
            return false;
    return true;
}

void keys_deinit(struct keys *keys)
{
    arena_deinit(&keys->arena);
}

bool keys_have(const struct keys *keys, uint32_t kinds)
{
    for (size_t i = 0; i < keys->count; i++)
        if (KEY_BIT(keys->at[i].kind) & kinds)
            return true;
    return false;
}

bool keys_have_branches(const struct keys *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        if (keys->at[i].end != END_OWN)
            return true;
    return keys_have(keys, BRANCH_KEYS);
}

void keys_list(struct bytes *into)
{
    for (size_t i = 0; i < COUNT_OF(known_keys); i++) {
        bytes_append(into, ", ", i ? 2 : 0);
        bytes_append(into, known_keys[i].name, strlen(known_keys[i].name));
    }
}
