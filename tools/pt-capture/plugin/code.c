#include "code.h"

#include "regions.h"

enum {
    INSTRUCTION_SIZE_MAX = 15
};

/* What has been sent of a page. A copy wins over any mapping, so from then on all its code is copied. */
struct copied_page {
    uint64_t time; /* of the last copy */
    uint8_t bytes[GUEST_PAGE_SIZE];
    uint8_t lengths[GUEST_PAGE_SIZE]; /* of the instruction that starts here, if one copy holds all of it */
};

/* A block lies in two pages at most, and an instruction that overlaps it may start in the one before. */
struct window {
    uint64_t first;
    struct copied_page *pages[3];
};

static struct window window_at(uint64_t address)
{
    struct window window = {.first = address / GUEST_PAGE_SIZE - 1};
    for (size_t i = 0; i < COUNT_OF(window.pages); i++)
        window.pages[i] = table_get(&process.copied_pages, window.first + i, 0).pointer;
    return window;
}

static struct copied_page **page_of(struct window *window, uint64_t address)
{
    return &window->pages[address / GUEST_PAGE_SIZE - window->first];
}

static bool is_in_file(const struct region *region, const struct code *code)
{
    uint64_t offset = code->start - region->start;
    return region->file && offset + code->size <= region->file_size &&
           !memcmp(region->file + offset, code->bytes, code->size);
}

static bool is_copied(struct window *window, const struct code *code)
{
    for (uint32_t i = 0; i < code->size; i++) {
        const struct copied_page *page = *page_of(window, code->start + i);
        if (!page || page->bytes[(code->start + i) % GUEST_PAGE_SIZE] != code->bytes[i])
            return false;
    }
    uint64_t address = code->start;
    for (uint32_t i = 0; i < code->count; address += code->lengths[i++])
        if ((*page_of(window, address))->lengths[address % GUEST_PAGE_SIZE] != code->lengths[i])
            return false;
    return true;
}

static void remember(struct window *window, const struct code *code, uint64_t time)
{
    for (uint64_t back = 1; back < INSTRUCTION_SIZE_MAX && back <= code->start; back++) {
        struct copied_page *page = *page_of(window, code->start - back);
        if (page && page->lengths[(code->start - back) % GUEST_PAGE_SIZE] > back)
            page->lengths[(code->start - back) % GUEST_PAGE_SIZE] = 0;
    }
    for (uint32_t i = 0; i < code->size; i++) {
        uint64_t address = code->start + i;
        struct copied_page **page = page_of(window, address);
        if (!*page)
            table_put(&process.copied_pages, address / GUEST_PAGE_SIZE, 0)->pointer = *page =
                ARENA_NEW(&process.arena, struct copied_page);
        (*page)->time = time;
        (*page)->bytes[address % GUEST_PAGE_SIZE] = code->bytes[i];
        (*page)->lengths[address % GUEST_PAGE_SIZE] = 0;
    }
    uint64_t address = code->start;
    for (uint32_t i = 0; i < code->count; address += code->lengths[i++])
        (*page_of(window, address))->lengths[address % GUEST_PAGE_SIZE] = code->lengths[i];
}

uint64_t code_publish(struct thread *thread, const struct code *code)
{
    const struct region *region = regions_find(thread, code->start);
    struct window window = window_at(code->start);
    const struct copied_page *first = *page_of(&window, code->start);
    const struct copied_page *last = *page_of(&window, code->start + code->size - 1);
    if (!first && !last && is_in_file(region, code))
        return region->time;
    if (first && last && is_copied(&window, code))
        return MAX(region->time, MAX(first->time, last->time));

    struct message message = {.kind = MESSAGE_CODE,
                              .size = code->size,
                              .pid = process.pid,
                              .tid = thread->tid,
                              .map.start = code->start};
    process_post(&message, code->bytes, process_latest_time());
    remember(&window, code, message.time);
    return message.time;
}
