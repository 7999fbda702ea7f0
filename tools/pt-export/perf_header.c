/* What surrounds the records of a perf.data, in its file form and in its pipe form. */
#include "perf_file.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    ATTR_SIZE = PERF_ATTR_SIZE_VER5,
    FEATURE_COUNT = FEATURE_EVENT_DESC + 1,
    TRACING_PAGE_SIZE = 4096,
    RELEASE_STEP = 4 * 1024 * 1024,
};

/* By number; those that are empty are left out. */
struct features {
    struct bytes at[FEATURE_COUNT];
};

static void append_string(struct bytes *into, const char *text)
{
    perf_append_u32(into, (uint32_t)align8(strnlen(text, PERF_NAME_MAX_SIZE - 1) + 1));
    perf_append_name(into, text);
}

static void append_terminated(struct bytes *into, const char *text, size_t length)
{
    bytes_append(into, text, length);
    VEC_PUSH(*into, 0);
}

static void append_sized(struct bytes *into, const char *text)
{
    perf_append_u64(into, strlen(text));
    bytes_append(into, text, strlen(text));
}

/* Samples are not in ftrace's own ring, but readers want its page described. */
static void describe_page(uint8_t word_size, struct bytes *into)
{
    char *fields = mem_format("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                              "\tfield: local_t commit;\toffset:8;\tsize:%d;\tsigned:1;\n"
                              "\tfield: char data;\toffset:%d;\tsize:%d;\tsigned:1;\n",
                              word_size, 8 + word_size, TRACING_PAGE_SIZE - 8 - word_size);
    append_terminated(into, "header_page", strlen("header_page"));
    append_sized(into, fields);
    free(fields);
}

/* The start of a trace.dat, with a system for each tracepoint: see trace-cmd.dat.v6(5). */
static void describe_tracepoints(const struct perf_file *file, uint8_t word_size, struct bytes *into)
{
    static const char version[] = PERFDATA_TRACING_MAGIC "0.6";
    uint32_t count = 0;
    VEC_EACH (event, file->events)
        count += event->format != NULL;
    if (!count)
        return;
    bytes_append(into, version, sizeof version);
    bytes_append(into, (uint8_t[]){0, word_size}, 2); /* little-endian */
    perf_append_u32(into, TRACING_PAGE_SIZE);
    describe_page(word_size, into);
    append_terminated(into, "header_event", strlen("header_event"));
    append_sized(into, "");
    perf_append_u32(into, 0); /* ftrace's own formats */
    perf_append_u32(into, count);
    VEC_EACH (event, file->events) {
        if (!event->format)
            continue;
        append_terminated(into, event->name, MIN(strcspn(event->name, ":"), UINT8_MAX));
        perf_append_u32(into, 1);
        append_sized(into, event->format);
    }
    perf_append_u32(into, 0); /* the sizes of kallsyms, */
    perf_append_u32(into, 0); /* of printk's formats */
    perf_append_u64(into, 0); /* and of the saved commands */
}

static void describe_events(const struct perf_file *file, struct bytes *into)
{
    perf_append_u32(into, (uint32_t)file->events.count);
    perf_append_u32(into, ATTR_SIZE);
    for (size_t i = 0; i < file->events.count; i++) {
        bytes_append(into, &file->events.at[i].attr, ATTR_SIZE);
        perf_append_u32(into, 1);
        append_string(into, file->events.at[i].name);
        perf_append_u64(into, i + 1);
    }
}

static void describe_machine(const struct perf_file *file, const struct recording *recording,
                             struct features *features)
{
    const char *const texts[FEATURE_COUNT] = {
        [FEATURE_HOSTNAME] = recording_info(recording, INFO_HOSTNAME),
        [FEATURE_OS_RELEASE] = recording_info(recording, INFO_KERNEL),
        [FEATURE_ARCH] = perfdata_arch_name(&recording->header),
        [FEATURE_CPU_NAME] = recording_info(recording, INFO_CPU),
        [FEATURE_CPUID] = recording_info(recording, INFO_CPUID),
        [FEATURE_COMMAND] = recording_info(recording, INFO_COMMAND),
    };
    for (size_t i = 0; i < FEATURE_COUNT; i++) {
        if (!texts[i] || !*texts[i])
            continue;
        if (i == FEATURE_COMMAND)
            perf_append_u32(&features->at[i], 1); /* the number of words */
        append_string(&features->at[i], texts[i]);
    }
    /* Those that there are, and those that are online. */
    for (uint32_t i = 0; i < 2 && file->cpu_count; i++)
        perf_append_u32(&features->at[FEATURE_CPU_COUNT], file->cpu_count);
    describe_tracepoints(file, recording->header.word_size, &features->at[FEATURE_TRACING_DATA]);
}

static bool sideband_has_cpu(const struct perf_file *file)
{
    return file->events.at->attr.sample_type & PERF_SAMPLE_CPU;
}

static void copy_records(const struct perf_file *file, const struct mapped_file *spool, struct out *out)
{
    const size_t after_cpu = sizeof(uint64_t),
                 from_cpu = sizeof(struct perf_sample_id) - offsetof(struct perf_sample_id, cpu);
    for (size_t at = 0, released = 0; at < spool->size && !out->sink.failed;) {
        const struct perf_event_header *header = (const struct perf_event_header *)(spool->data + at);
        at += header->size;
        if (header->type == PERF_RECORD_SAMPLE || header->type == PERFDATA_FINISHED_ROUND ||
            sideband_has_cpu(file)) {
            out_bytes(out, header, header->size);
        } else {
            struct perf_event_header shorter = {header->type, header->misc,
                                                (uint16_t)(header->size - from_cpu + after_cpu)};
            out_bytes(out, &shorter, sizeof shorter);
            out_bytes(out, header + 1, header->size - sizeof shorter - from_cpu);
            out_bytes(out, spool->data + at - after_cpu, after_cpu);
        }
        if (at - released >= RELEASE_STEP) {
            file_release(spool, released, at);
            released = at;
        }
    }
}

static void write_file_form(const struct perf_file *file, struct features *features,
                            const struct mapped_file *spool, struct out *out)
{
    describe_events(file, &features->at[FEATURE_EVENT_DESC]);
    bytes_append(&features->at[FEATURE_BUILD_ID], file->build_ids.at, file->build_ids.count);
    const size_t count = file->events.count;
    struct perfdata_header header = {.size = sizeof header,
                                     .attr_size = ATTR_SIZE + sizeof(struct perfdata_section)};
    memcpy(header.magic, PERFDATA_MAGIC, sizeof header.magic);
    header.attrs =
        (struct perfdata_section){sizeof header + count * sizeof(uint64_t), count * header.attr_size};
    header.data = (struct perfdata_section){
        header.attrs.offset + header.attrs.size,
        spool->size - (sideband_has_cpu(file) ? 0 : file->sideband_count * sizeof(uint64_t))};
    struct perfdata_section section = {header.data.offset + header.data.size, 0};
    for (size_t i = 0; i < FEATURE_COUNT; i++) {
        header.features[0] |= (uint64_t)(features->at[i].count != 0) << i;
        section.offset += features->at[i].count ? sizeof section : 0;
    }

    out_bytes(out, &header, sizeof header);
    for (uint64_t id = 1; id <= count; id++)
        out_bytes(out, &id, sizeof id);
    for (size_t i = 0; i < count; i++) {
        struct perfdata_section ids = {sizeof header + i * sizeof(uint64_t), sizeof(uint64_t)};
        out_bytes(out, &file->events.at[i].attr, ATTR_SIZE);
        out_bytes(out, &ids, sizeof ids);
    }
    copy_records(file, spool, out);
    for (size_t i = 0; i < FEATURE_COUNT; i++) {
        section = (struct perfdata_section){section.offset + section.size, features->at[i].count};
        if (section.size)
            out_bytes(out, &section, sizeof section);
    }
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        if (features->at[i].count)
            out_bytes(out, features->at[i].at, features->at[i].count);
}

static void put_padded(struct out *out, const struct bytes *bytes)
{
    out_bytes(out, bytes->at, bytes->count);
    out_repeat(out, 0, align8(bytes->count) - bytes->count);
}

/* Uses up `body`. */
static void put_record(struct out *out, enum perfdata_type type, struct bytes *body)
{
    struct perf_event_header header = {type, 0, (uint16_t)(sizeof header + align8(body->count))};
    out_bytes(out, &header, sizeof header);
    put_padded(out, body);
    body->count = 0;
}

static void write_pipe_form(const struct perf_file *file, const struct features *features,
                            const struct mapped_file *spool, struct out *out)
{
    struct bytes body = {0};
    out_text(out, PERFDATA_MAGIC);
    out_bytes(out, &(uint64_t){PERFDATA_PIPE_HEADER_SIZE}, sizeof(uint64_t));
    for (size_t i = 0; i < file->events.count; i++) {
        bytes_append(&body, &file->events.at[i].attr, ATTR_SIZE);
        perf_append_u64(&body, i + 1);
        put_record(out, PERFDATA_ATTR, &body);
        perf_append_u64(&body, PERFDATA_EVENT_UPDATE_NAME);
        perf_append_u64(&body, i + 1);
        perf_append_name(&body, file->events.at[i].name);
        put_record(out, PERFDATA_EVENT_UPDATE, &body);
    }
    for (size_t i = 0; i < FEATURE_COUNT; i++) {
        const struct bytes *feature = &features->at[i];
        if (feature->count && i == FEATURE_TRACING_DATA) {
            perf_append_u32(&body, (uint32_t)align8(feature->count));
            put_record(out, PERFDATA_TRACING_DATA, &body);
            put_padded(out, feature);
        } else if (feature->count) {
            perf_append_u64(&body, i);
            bytes_append(&body, feature->at, feature->count);
            put_record(out, PERFDATA_FEATURE, &body);
        }
    }
    if (file->build_ids.count)
        put_padded(out, &file->build_ids);
    copy_records(file, spool, out);
    VEC_FREE(body);
}

/* perf reads only the pipe form from a pipe, and other readers want the file form. */
static bool goes_to_pipe(const struct sink *sink)
{
    struct stat status;
    return (sink->path ? stat(sink->path, &status) : fstat(STDOUT_FILENO, &status)) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

void perf_write_output(struct perf_file *file)
{
    struct exporter *exporter = file->exporter;
    struct mapped_file spool;
    struct err err;
    if (!file_map(file->spool.sink.fd, &spool, &err)) {
        export_refuse(exporter, "%s", err.text);
        return;
    }
    /* Side-band belongs to the first event, so there has to be one. */
    struct perf_event dummy = {
        {.type = PERF_TYPE_SOFTWARE,
         .size = ATTR_SIZE,
         .config = PERF_COUNT_SW_DUMMY,
         .sample_id_all = 1,
         .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME},
        .name = "dummy"};
    if (!file->events.count)
        VEC_PUSH(file->events, dummy);
    /* perf warns of hidden kernel symbols unless it is told that none are needed. */
    VEC_EACH (event, file->events)
        event->attr.exclude_kernel |= !file->has_kernel;

    struct features features = {0};
    if (exporter->profile->recordings.all.count)
        describe_machine(file, exporter->profile->recordings.all.at[0], &features);
    if (goes_to_pipe(&exporter->out.sink))
        write_pipe_form(file, &features, &spool, &exporter->out);
    else
        write_file_form(file, &features, &spool, &exporter->out);
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        VEC_FREE(features.at[i]);
    file_unmap(&spool);
}
