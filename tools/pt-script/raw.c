#include "raw.h"

#include "base/cursor.h"
#include "stream/schema.h"

/* Longer runs of plain bytes are trace, code or stack copies: only their start is shown. */
enum {
    BYTES_SHOWN = 64
};

struct lister {
    struct out *out;
    bool as_json;
};

static void put_name(const struct lister *lister, const char *name)
{
    out_text(lister->out, lister->as_json ? ",\"" : " ");
    out_text(lister->out, name);
    out_text(lister->out, lister->as_json ? "\":" : "=");
}

static void put_json_quote(const struct lister *lister)
{
    if (lister->as_json)
        out_char(lister->out, '"');
}

static uint64_t load_number(const uint8_t *at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, at, MIN(size, sizeof value));
    return value;
}

static void put_hex(const struct lister *lister, uint64_t value)
{
    put_json_quote(lister);
    out_text(lister->out, "0x");
    out_hex(lister->out, value, 0, 0);
    put_json_quote(lister);
}

static void put_bytes(const struct lister *lister, const uint8_t *bytes, size_t size)
{
    put_json_quote(lister);
    for (size_t i = 0; i < MIN(size, BYTES_SHOWN); i++)
        out_hex(lister->out, bytes[i], 2, '0');
    if (size > BYTES_SHOWN)
        out_format(lister->out, "...(%zu)", size);
    put_json_quote(lister);
}

/* An element that is a structure reads as its 64-bit words, joined by slashes. */
static void put_array(const struct lister *lister, const uint8_t *bytes, size_t size, size_t element_size)
{
    out_char(lister->out, '[');
    for (size_t start = 0; start < size; start += element_size) {
        out_text(lister->out, start ? "," : "");
        put_json_quote(lister);
        for (size_t word = 0; word < element_size; word += sizeof(uint64_t)) {
            out_text(lister->out, word ? "/" : "");
            out_hex(lister->out, load_number(bytes + start + word, element_size - word), 0, 0);
        }
        put_json_quote(lister);
    }
    out_char(lister->out, ']');
}

static void put_part(const struct lister *lister, const struct rec *rec, const struct field *field)
{
    struct span span = *(const struct span *)((const uint8_t *)rec + field->offset);
    if (!span.size)
        return;
    const uint8_t *bytes =
        field->kind == FIELD_BULK ? rec_bulk(rec, span) : (const uint8_t *)rec + span.offset;
    put_name(lister, field->name);
    if (field->kind == FIELD_STRING) {
        out_char(lister->out, '"');
        escape_append(&lister->out->buffer, (const char *)bytes, span.size - 1,
                      lister->as_json ? ESCAPE_JSON : ESCAPE_TSV);
        out_char(lister->out, '"');
    } else if (field->size == 1) {
        put_bytes(lister, bytes, span.size);
    } else {
        put_array(lister, bytes, span.size, field->size);
    }
}

static void put_plain(const struct lister *lister, const struct rec *rec, const struct field *field)
{
    const uint8_t *at = (const uint8_t *)rec + field->offset;
    uint64_t value = load_number(at, field->size);
    uint32_t unused = 64 - 8 * (uint32_t)MIN(field->size, sizeof value);
    put_name(lister, field->name);
    if (field->kind == FIELD_BYTES)
        put_bytes(lister, at, field->size);
    else if (field->kind == FIELD_HEX)
        put_hex(lister, value);
    else if (field->kind == FIELD_SIGNED)
        out_signed(lister->out, (int64_t)(value << unused) >> unused);
    else
        out_decimal(lister->out, value, 0, 0);
}

static void put_number(const struct lister *lister, const char *name, int64_t value)
{
    put_name(lister, name);
    out_signed(lister->out, value);
}

static void put_head(const struct lister *lister, const struct rec *rec, const struct schema *schema)
{
    out_text(lister->out, lister->as_json ? "{\"record\":\"" : "");
    out_text(lister->out, schema ? schema->name : "unknown");
    put_json_quote(lister);
    if (!schema) {
        put_number(lister, "type", rec->type);
        put_number(lister, "size", rec->size);
    }
    put_number(lister, "source", rec->source);
    if (!(rec->flags & REC_UNTIMED)) {
        put_name(lister, "time");
        put_json_quote(lister);
        out_seconds(lister->out, rec->time);
        put_json_quote(lister);
    }
    if (rec->flags & REC_TIME_ESTIMATED)
        put_number(lister, "estimated", 1);
    if (rec->pid != ID_NONE || rec->tid != ID_NONE) {
        put_number(lister, "pid", rec->pid);
        put_number(lister, "tid", rec->tid);
    }
    if (rec->cpu != ID_NONE)
        put_number(lister, "cpu", rec->cpu);
}

static void put_record(const struct lister *lister, const struct rec *rec)
{
    const struct schema *schema = rec_schema(rec->type);
    put_head(lister, rec, schema);
    if (schema) {
        for (const struct field *field = schema->fields; field->name; field++)
            if (field->kind < FIELD_STRING)
                put_plain(lister, rec, field);
        for (const struct field *field = schema->fields; field->name; field++)
            if (field->kind >= FIELD_STRING)
                put_part(lister, rec, field);
    }
    out_text(lister->out, lister->as_json ? "}\n" : "\n");
}

void raw_list(struct input *input, bool as_json, struct out *out)
{
    const struct lister lister = {out, as_json};
    for (const struct rec *rec; !out->sink.failed && (rec = input_next(input));)
        put_record(&lister, rec);
}
