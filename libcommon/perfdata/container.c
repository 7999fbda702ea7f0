#include "container.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SPOOL_STEP = 256 * 1024,
    RELEASE_STEP = 2 * 1024 * 1024,
    RECORDS_TO_TRUST = 4,
};

void damage_note(struct damage *damage, const char *format, ...)
{
    if (damage->found)
        return;
    damage->found = true;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(damage->err.text, sizeof damage->err.text, format, arguments);
    va_end(arguments);
}

size_t record_extent_slowly(const uint8_t *at, size_t left)
{
    struct perf_event_header header;
    memcpy(&header, at, sizeof header);
    size_t size = header.size;
    if (header.type >= SIMPLEPERF_FIRST_TYPE && header.type < SIMPLEPERF_TYPE_LIMIT)
        size |= (size_t)header.misc << 16;
    if (size < sizeof header || size > left)
        return 0;

    struct cursor body = cursor_over(at + sizeof header, size - sizeof header);
    uint64_t following = 0;
    if (header.type == PERFDATA_AUXTRACE)
        following = size < sizeof(struct perfdata_auxtrace) ? UINT64_MAX : cursor_u64(&body);
    /* simpleperf once used this type too, with the data inside the record. */
    else if (header.type == PERFDATA_TRACING_DATA && cursor_left(&body) <= sizeof(uint64_t))
        following = cursor_u32(&body);
    return following <= left - size ? size + following : 0;
}

bool record_is_plausible(const uint8_t *at, const uint8_t *end)
{
    struct perf_event_header header;
    if ((size_t)(end - at) < sizeof header)
        return false;
    memcpy(&header, at, sizeof header);
    if (header.type >= PERFDATA_FIRST_TOOL_TYPE)
        return header.type <= PERFDATA_COMPRESSED2 && header.size >= sizeof header;
    return header.type && header.type <= PERFDATA_CALLCHAIN_DEFERRED && header.size > sizeof header &&
           header.size % sizeof(uint64_t) == 0;
}

const uint8_t *record_search(const uint8_t *at, const uint8_t *end)
{
    for (; at != end; at++) {
        const uint8_t *next = at;
        uint32_t count = 0;
        for (size_t size;
             count < RECORDS_TO_TRUST && record_is_plausible(next, end) && (size = record_extent(next, end));
             count++)
            next += size;
        if (count == RECORDS_TO_TRUST || next == end)
            break;
    }
    return at;
}

static void release_from(const struct mapped_file *file, struct stretch stretch)
{
    const size_t start = (uintptr_t)stretch.start - (uintptr_t)file->data;
    /* Records that borrow their bytes bring the end of the last step back in. */
    if (start < file->size)
        file_release(file, start - MIN(start, RELEASE_STEP),
                     MIN(file->size, start + (size_t)(stretch.end - stretch.start)));
}

void container_pass(struct container *container, struct stretch stretch)
{
    struct stretch *passed = &container->passed;
    if (passed->end != stretch.start)
        passed->start = stretch.start;
    passed->end = stretch.end;
    if (passed->end - passed->start < RELEASE_STEP)
        return;
    if (container->is_mapped)
        release_from(&container->whole, *passed);
    VEC_EACH (file, container->files)
        release_from(file, *passed);
    VEC_EACH (spool, container->spools)
        release_from(&spool->file, *passed);
    passed->start = passed->end;
}

struct cursor container_section(const struct container *container, struct perfdata_section section)
{
    struct cursor file = cursor_over(container->whole.data, container->whole.size);
    cursor_take(&file, section.offset);
    return cursor_part(&file, section.size);
}

static bool spool_pipe(struct container *container, struct feed *feed, struct damage *damage, struct err *err)
{
    VEC_PUSH(container->spools, (struct spool){0});
    struct spool *spool = &VEC_LAST(container->spools);
    for (size_t size; (size = feed_need(feed, SPOOL_STEP)); feed_skip(feed, size))
        if (!spool_append(spool, feed->at, size, err))
            return false;
    if (feed->read_error)
        damage_note(damage, "%s", strerror(feed->read_error));
    return spool_finish(spool, &container->whole, err);
}

static void add_stretch(struct container *container, const uint8_t *start, size_t size)
{
    if (size)
        VEC_PUSH(container->stretches, (struct stretch){start, start + size});
}

static void find_data(struct container *container, struct damage *damage)
{
    struct perfdata_section data = container->header.data;
    size_t left = container->whole.size - MIN(data.offset, container->whole.size);
    /* perf writes the size last. A file with no records has none either, but then has its features. */
    if (!data.size && left) {
        const uint8_t *start = container->whole.data + data.offset;
        if (record_extent(start, start + left)) {
            damage_note(damage, "it was never finished; was perf killed?");
            add_stretch(container, start, left);
            return;
        }
    }
    if (data.size > left || data.offset > container->whole.size)
        damage_note(damage, "it is cut short");
    else
        container->has_features = true;
    if (left)
        add_stretch(container, container->whole.data + data.offset, MIN(data.size, left));
}

static bool read_header(struct container *container, struct damage *damage, struct err *err)
{
    struct cursor file = cursor_over(container->whole.data, container->whole.size);
    const uint8_t *magic = cursor_take(&file, PERFDATA_MAGIC_SIZE);
    uint64_t size = cursor_u64(&file);
    if (file.overrun)
        return err_set(err, "its perf.data header is cut short");
    if (!memcmp(magic, PERFDATA_MAGIC_SWAPPED, PERFDATA_MAGIC_SIZE) ||
        (size && __builtin_bswap64(size) <= sizeof container->header))
        return err_set(err, "it is a perf.data from a big-endian machine, which these tools do not read");
    if (size == PERFDATA_PIPE_HEADER_SIZE) {
        container->is_pipe_form = true;
        add_stretch(container, file.at, cursor_left(&file));
        return true;
    }
    /* The oldest headers end before the features. */
    if (size < offsetof(struct perfdata_header, event_types))
        return err_set(err, "its perf.data header is damaged");
    if (size > container->whole.size)
        return err_set(err, "its perf.data header is cut short");
    memcpy(&container->header, container->whole.data, MIN(size, sizeof container->header));
    find_data(container, damage);
    return true;
}

/* `perf record --threads` writes each thread's records to a file data.N, numbered from 0. */
static void add_thread_files(struct container *container, const char *folder, struct damage *damage)
{
    for (uint32_t number = 0;; number++) {
        struct err err;
        struct mapped_file file;
        char *path = mem_format("%s/data.%u", folder, number);
        int fd = file_open_regular(path, &err);
        bool is_past_last = fd < 0 && errno == ENOENT && number;
        bool is_mapped = fd >= 0 && file_map(fd, &file, &err);
        free(path);
        if (fd >= 0)
            close(fd);
        if (!is_mapped) {
            if (!is_past_last)
                damage_note(damage, "%s", err.text);
            return;
        }
        VEC_PUSH(container->files, file);
        add_stretch(container, file.data, file.size);
    }
}

bool container_open(struct container *container, struct feed *feed, const char *folder, struct damage *damage,
                    struct err *err)
{
    container->whole = feed->file;
    container->is_mapped = feed->owns_file;
    if ((feed->is_pipe && !spool_pipe(container, feed, damage, err)) || !read_header(container, damage, err))
        return false;
    if (!(container->header.features[0] >> FEATURE_DIR_FORMAT & 1))
        return true;
    if (!folder)
        return err_set(err, "it is one part of a recording by perf record --threads; name the folder");
    add_thread_files(container, folder, damage);
    return true;
}

void container_deinit(struct container *container)
{
    VEC_EACH (file, container->files)
        file_unmap(file);
    VEC_EACH (spool, container->spools)
        spool_deinit(spool);
    VEC_FREE(container->files);
    VEC_FREE(container->spools);
    VEC_FREE(container->stretches);
}
