/* Format texts, and the fields of a sample. */
#include "tracepoint_format.h"

static bool is_number_size(uint32_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

static void add_fields(struct tracepoint *tracepoint, const struct tep_format_field *source, bool is_common)
{
    for (; source; source = source->next) {
        if (!source->name || source->offset < 0 || source->size < 0)
            continue;
        struct tracepoint_field field = {
            .name = arena_copy(&tracepoint->arena, source->name, strlen(source->name)),
            .kind = TRACEPOINT_ARRAY,
            .offset = (uint32_t)source->offset,
            .size = (uint32_t)source->size,
            .element_size = is_number_size(source->elementsize) ? (uint8_t)source->elementsize : 1,
            .is_signed = source->flags & TEP_FIELD_IS_SIGNED,
            .is_dynamic = source->flags & TEP_FIELD_IS_DYNAMIC,
            .is_relative = source->flags & TEP_FIELD_IS_RELATIVE,
            .is_pointer = source->flags & TEP_FIELD_IS_POINTER,
            .is_common = is_common,
        };
        bool is_array = field.is_dynamic || (source->flags & TEP_FIELD_IS_ARRAY) || !field.size;
        if (!is_array && is_number_size(field.size)) {
            field.kind = TRACEPOINT_NUMBER;
            field.element_size = (uint8_t)field.size;
            /* Older kernels print this one with %lx. */
            field.is_code = !strcmp(field.name, "call_site");
        } else if (is_array && !field.is_pointer && source->type && strstr(source->type, "char") &&
                   !strstr(source->type, "unsigned")) {
            field.kind = TRACEPOINT_STRING;
            field.element_size = 1;
        }
        VEC_PUSH(tracepoint->fields, field);
    }
}

static const struct tracepoint_field *find_call_site(const struct tracepoint *tracepoint)
{
    static const char *const names[] = {"call_site", "caller", "caller_ip", "location"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct tracepoint_field *field = tracepoint_field(tracepoint, names[i]);
        if (field && field->is_code)
            return field;
    }
    return NULL;
}

/* How much of the text to parse: all, only the fields, or nothing. */
static size_t safe_size(struct parse_trial *trial, const char *format, size_t size)
{
    if (parse_trial_survives(trial, format, size))
        return size;
    const char *print = strstr(format, "\nprint fmt:");
    size = print ? (size_t)(print - format) + 1 : 0;
    return size && parse_trial_survives(trial, format, size) ? size : 0;
}

struct tracepoint *tracepoint_create(struct parse_trial *trial, const char *format, uint8_t word_size)
{
    size_t size = strlen(format);
    struct tep_handle *parser = size && size <= FORMAT_LIMIT ? tep_alloc() : NULL;
    if (!parser)
        return NULL;
    word_size = word_size == 4 ? 4 : 8;
    tep_set_loglevel(TEP_LOG_NONE);
    tep_set_long_size(parser, word_size);

    struct tracepoint *tracepoint = NULL;
    struct tep_event *event = NULL;
    if ((size = safe_size(trial, format, size)))
        tep_parse_format(parser, &event, format, size, "events");
    if (event) {
        tracepoint = NEW(struct tracepoint);
        add_fields(tracepoint, event->format.common_fields, true);
        add_fields(tracepoint, event->format.fields, false);
        if (!((uint32_t)event->flags & TEP_EVENT_FL_FAILED) && event->print_fmt.format)
            tracepoint->print = print_format_compile(tracepoint, &event->print_fmt, word_size);
        tracepoint->call_site = find_call_site(tracepoint);
    }
    tep_free(parser);
    return tracepoint;
}

void tracepoint_destroy(struct tracepoint *tracepoint)
{
    if (!tracepoint)
        return;
    VEC_FREE(tracepoint->fields);
    arena_deinit(&tracepoint->arena);
    free(tracepoint);
}

const struct tracepoint *tracepoints_get(struct tracepoints *tracepoints, const struct recording *recording,
                                         const struct event *event)
{
    if (!*event->format)
        return NULL;
    /* A recording never frees a format text, so its address identifies it. */
    union table_value *number =
        table_put(&tracepoints->by_text, (uintptr_t)event->format, recording->header.word_size);
    if (UNLIKELY(!number->number)) {
        VEC_PUSH(tracepoints->all,
                 tracepoint_create(&tracepoints->trial, event->format, recording->header.word_size));
        number->number = tracepoints->all.count;
    }
    return tracepoints->all.at[number->number - 1];
}

void tracepoints_deinit(struct tracepoints *tracepoints)
{
    VEC_EACH (tracepoint, tracepoints->all)
        tracepoint_destroy(*tracepoint);
    VEC_FREE(tracepoints->all);
    table_deinit(&tracepoints->by_text);
    parse_trial_deinit(&tracepoints->trial);
}

const struct tracepoint_field *tracepoint_field(const struct tracepoint *tracepoint, const char *name)
{
    VEC_EACH (field, tracepoint->fields)
        if (!strcmp(field->name, name))
            return field;
    return NULL;
}

struct cursor field_bytes(const struct tracepoint_field *field, const struct rec_sample *sample)
{
    struct cursor raw = cursor_over(REC_ARRAY(uint8_t, sample, raw), sample->raw.size);
    struct cursor at = raw;
    cursor_take(&at, field->offset);
    if (field->is_dynamic) {
        uint32_t location = cursor_u32(&at);
        at = field->is_relative ? at : raw;
        cursor_take(&at, location & 0xffff);
        at = cursor_part(&at, location >> 16);
    } else if (field->size) {
        at = cursor_part(&at, field->size);
    }
    return at.at ? at : cursor_over("", 0);
}

const uint8_t *tracepoint_bytes(const struct tracepoint_field *field, const struct rec_sample *sample,
                                size_t *size)
{
    struct cursor bytes = field_bytes(field, sample);
    *size = cursor_left(&bytes);
    if (field->kind == TRACEPOINT_STRING)
        *size = strnlen((const char *)bytes.at, *size);
    return bytes.at;
}

uint64_t tracepoint_element(const struct tracepoint_field *field, const struct rec_sample *sample,
                            uint64_t index)
{
    uint64_t start = field->offset + index * field->element_size;
    if (LIKELY(!field->is_dynamic && index < field->size &&
               start + field->element_size <= field->offset + field->size &&
               start + sizeof(uint64_t) <= sample->raw.size))
        return number_narrow(load_u64(REC_ARRAY(uint8_t, sample, raw) + start), field->element_size,
                             field->is_signed);
    struct cursor bytes = field_bytes(field, sample);
    cursor_take_array(&bytes, index, field->element_size);
    uint64_t value = field->element_size == 8   ? cursor_u64(&bytes)
                     : field->element_size == 4 ? cursor_u32(&bytes)
                     : field->element_size == 2 ? cursor_u16(&bytes)
                                                : cursor_u8(&bytes);
    return number_narrow(value, field->element_size, field->is_signed);
}
