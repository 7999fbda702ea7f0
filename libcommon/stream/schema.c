#include "stream/schema.h"

/* These describe a field of `struct rec_TYPE`. */
#define FIELD(type, name, kind)                                                                              \
    {                                                                                                        \
#name, offsetof(struct rec_##type, name), sizeof(((struct rec_##type *)0)->name), FIELD_##kind       \
    }
#define NUMBER(type, name) FIELD(type, name, UNSIGNED)
#define HEX(type, name) FIELD(type, name, HEX)
#define STRING(type, name)                                                                                   \
    {                                                                                                        \
#name, offsetof(struct rec_##type, name), 1, FIELD_STRING                                            \
    }
#define BULK(type, name)                                                                                     \
    {                                                                                                        \
#name, offsetof(struct rec_##type, name), 1, FIELD_BULK                                              \
    }
#define ARRAY(type, name, element)                                                                           \
    {                                                                                                        \
#name, offsetof(struct rec_##type, name), sizeof(element), FIELD_ARRAY                               \
    }
#define SCHEMA(type, flags, ...)                                                                             \
    {                                                                                                        \
#type, sizeof(struct rec_##type), flags, (const struct field[])                                      \
        {                                                                                                    \
            __VA_ARGS__,                                                                                     \
            {                                                                                                \
                0                                                                                            \
            }                                                                                                \
        }                                                                                                    \
    }
#define BARE(name, flags)                                                                                    \
    {                                                                                                        \
        name, sizeof(struct rec), flags, (const struct field[])                                              \
        {                                                                                                    \
            {                                                                                                \
                0                                                                                            \
            }                                                                                                \
        }                                                                                                    \
    }

/* clang-format off */
static const struct schema schemas[REC_TYPE_LIMIT] = {
    [REC_HEADER] = SCHEMA(header, REC_UNTIMED,
        FIELD(header, id, BYTES), NUMBER(header, shard), NUMBER(header, shards), HEX(header, stages),
        NUMBER(header, machine), NUMBER(header, word_size), NUMBER(header, clock)),
    [REC_END] = SCHEMA(end, 0, HEX(end, flags), NUMBER(end, status)),
    [REC_INFO] = SCHEMA(info, REC_UNTIMED, STRING(info, key), STRING(info, value)),
    [REC_EVENT] = SCHEMA(event, REC_UNTIMED,
        STRING(event, name), ARRAY(event, attr, uint8_t), STRING(event, format), NUMBER(event, event),
        NUMBER(event, kind)),
    [REC_CLOCK] = SCHEMA(clock, REC_SIDEBAND, NUMBER(clock, monotonic)),
    [REC_TSC] = SCHEMA(tsc, REC_UNTIMED,
        NUMBER(tsc, zero), NUMBER(tsc, cycles), HEX(tsc, mask), NUMBER(tsc, mult), NUMBER(tsc, shift)),
    [REC_WATERMARK] = BARE("watermark", 0),
    [REC_LOST] = SCHEMA(lost, 0, NUMBER(lost, count), NUMBER(lost, kind)),

    [REC_COMM] = SCHEMA(comm, REC_SIDEBAND, STRING(comm, name), HEX(comm, flags)),
    [REC_FORK] = SCHEMA(fork, REC_SIDEBAND,
        FIELD(fork, parent_pid, SIGNED), FIELD(fork, parent_tid, SIGNED), HEX(fork, flags)),
    [REC_EXIT] = BARE("exit", REC_SIDEBAND),
    [REC_MAP] = SCHEMA(map, REC_SIDEBAND,
        STRING(map, name), HEX(map, start), HEX(map, size), HEX(map, offset), HEX(map, image),
        FIELD(map, build_id, BYTES), NUMBER(map, build_id_size), NUMBER(map, kind), HEX(map, flags),
        HEX(map, anchor), NUMBER(map, inode), NUMBER(map, inode_generation)),
    [REC_SWITCH] = SCHEMA(switch, REC_SIDEBAND,
        FIELD(switch, other_pid, SIGNED), FIELD(switch, other_tid, SIGNED), HEX(switch, flags)),
    [REC_POKE] = SCHEMA(poke, REC_SIDEBAND,
        ARRAY(poke, before, uint8_t), ARRAY(poke, after, uint8_t), HEX(poke, address)),
    [REC_CODE] = SCHEMA(code, REC_UNTIMED,
        ARRAY(code, bytes, uint8_t), HEX(code, image), HEX(code, offset), HEX(code, flags)),

    [REC_SAMPLE] = SCHEMA(sample, 0,
        ARRAY(sample, chain, uint64_t), ARRAY(sample, branches, struct branch_entry),
        ARRAY(sample, raw, uint8_t), ARRAY(sample, values, struct sample_value),
        ARRAY(sample, regs, uint64_t), BULK(sample, stack), NUMBER(sample, event), NUMBER(sample, mode),
        HEX(sample, flags), HEX(sample, branch), HEX(sample, ip), HEX(sample, addr), NUMBER(sample, period)),

    [REC_AUX] = SCHEMA(aux, 0,
        BULK(aux, data), NUMBER(aux, queue), NUMBER(aux, event), NUMBER(aux, format), HEX(aux, flags),
        NUMBER(aux, offset), NUMBER(aux, counter)),
    [REC_PT_INFO] = SCHEMA(pt_info, REC_UNTIMED,
        STRING(pt_info, filter), NUMBER(pt_info, event), HEX(pt_info, flags), NUMBER(pt_info, mtc_period),
        NUMBER(pt_info, tsc_ctc_numerator), NUMBER(pt_info, tsc_ctc_denominator),
        NUMBER(pt_info, max_nonturbo_ratio)),
    [REC_ETM_UNIT] = SCHEMA(etm_unit, REC_UNTIMED,
        NUMBER(etm_unit, protocol), HEX(etm_unit, trace_id), HEX(etm_unit, flags), HEX(etm_unit, config),
        HEX(etm_unit, idr0), HEX(etm_unit, idr1), HEX(etm_unit, idr2), HEX(etm_unit, idr8),
        HEX(etm_unit, authstatus), HEX(etm_unit, devarch)),

    [REC_REGION] = SCHEMA(region, REC_UNTIMED,
        NUMBER(region, dictionary), NUMBER(region, mode), HEX(region, image), HEX(region, bias)),
    [REC_PATHS] = SCHEMA(paths, REC_UNTIMED,
        ARRAY(paths, entries, uint32_t), NUMBER(paths, dictionary), NUMBER(paths, first)),
    [REC_FLOW] = SCHEMA(flow, 0,
        ARRAY(flow, shifts, struct region_shift), ARRAY(flow, items, uint32_t), NUMBER(flow, dictionary),
        NUMBER(flow, event), HEX(flow, flags), NUMBER(flow, end_time)),
    [REC_RETIRE] = SCHEMA(retire, 0, NUMBER(retire, dictionary)),
    [REC_GAP] = SCHEMA(gap, 0, STRING(gap, text), NUMBER(gap, reason), NUMBER(gap, event), HEX(gap, address)),

    [REC_SYMBOLS] = SCHEMA(symbols, REC_UNTIMED,
        ARRAY(symbols, entries, struct symbol_entry), STRING(symbols, strings),
        ARRAY(symbols, segments, struct segment_entry), HEX(symbols, image), HEX(symbols, flags),
        NUMBER(symbols, problem)),
    [REC_LINES] = SCHEMA(lines, REC_UNTIMED,
        ARRAY(lines, entries, struct line_entry), STRING(lines, strings), HEX(lines, image),
        HEX(lines, flags)),
    [REC_UNWIND] = SCHEMA(unwind, REC_UNTIMED,
        ARRAY(unwind, eh_frame, uint8_t), ARRAY(unwind, eh_frame_hdr, uint8_t), HEX(unwind, image),
        HEX(unwind, offset)),
};
/* clang-format on */

const struct schema *rec_schema(uint16_t type)
{
    return type < REC_TYPE_LIMIT && schemas[type].name ? &schemas[type] : NULL;
}

static bool span_is_good(const struct rec *rec, const struct schema *schema, const struct field *field)
{
    const uint8_t *bytes = (const uint8_t *)rec;
    struct span span = *(const struct span *)(bytes + field->offset);
    if (span.offset % 8 || (uint64_t)span.offset + span.size > rec->size)
        return false;
    if (!span.size)
        return true;
    if (field->kind == FIELD_STRING && bytes[span.offset + span.size - 1])
        return false;
    return span.offset >= schema->size && span.size % field->size == 0;
}

/* The limits on plain fields that readers use as sizes or indexes. */
static bool values_are_good(const struct rec *rec)
{
    switch (rec->type) {
    case REC_HEADER:
        return REC_AS(header, rec)->shard >= 1 && REC_AS(header, rec)->shard <= REC_AS(header, rec)->shards;
    case REC_EVENT:
        return REC_AS(event, rec)->event < EVENT_LIMIT;
    case REC_MAP:
        return REC_AS(map, rec)->build_id_size <= BUILD_ID_MAX;
    default:
        return true;
    }
}

bool rec_check(const struct rec *rec, struct err *err)
{
    if ((rec->flags & REC_BORROWED) || rec->source >= SOURCE_LIMIT)
        return err_set(err, "a record has a bad head");
    const struct schema *schema = rec_schema(rec->type);
    if (!schema)
        return !(rec->flags & REC_MUST_UNDERSTAND) ||
               err_set(err, "record type %u needs a later release of these tools", rec->type);
    if (rec->size < schema->size || !values_are_good(rec))
        return err_set(err, "a record of the type %s is malformed", schema->name);

    size_t known = schema->size;
    for (const struct field *field = schema->fields; field->kind >= FIELD_STRING; field++) {
        if (!span_is_good(rec, schema, field))
            return err_set(err, "a %s record has a bad %s part", schema->name, field->name);
        known += align8(((const struct span *)((const uint8_t *)rec + field->offset))->size);
    }
    if ((rec->flags & REC_MUST_UNDERSTAND) && rec->size > known)
        return err_set(err, "a %s record needs a later release of these tools", schema->name);
    return true;
}
