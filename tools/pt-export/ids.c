#include "ids.h"

enum {
    PID_LIMIT = 1 << 22 /* see pid_max in proc(5) */
};

int32_t ids_get(struct ids *ids, const struct recording *recording, int32_t id)
{
    if (id <= 0)
        return id;
    uint64_t origin = recording_origin(&ids->origins, recording);
    union table_value *value = table_put(&ids->owners, (uint32_t)id, 0);
    if (!value->number)
        value->number = origin;
    if (value->number == origin)
        return id;
    value = table_put(&ids->replacements, origin, (uint32_t)id);
    if (!value->number)
        value->number = PID_LIMIT + ids->replacements.count;
    return (int32_t)value->number;
}

void ids_deinit(struct ids *ids)
{
    table_deinit(&ids->owners);
    table_deinit(&ids->replacements);
    table_deinit(&ids->origins);
}
