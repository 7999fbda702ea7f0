#include "values.h"

#include "base/parse.h"

#include <linux/perf_event.h>
#include <strings.h>
#include <unistd.h>

#define MAX_RING_SIZE (2 * GIB)

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}

void id_list_sort(struct id_list *list)
{
    VEC_SORT(*list, compare_ids);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!kept || list->at[i] != list->at[kept - 1])
            list->at[kept++] = list->at[i];
    list->count = kept;
}

bool parse_id_list(const char *text, int32_t lowest, int32_t highest, struct id_list *list)
{
    char *copy = mem_string(text), *rest = copy;
    bool good = true;
    for (char *item; good && (item = strsep(&rest, ",\n "));) {
        if (!*item)
            continue;
        const char *from = strsep(&item, "-");
        uint64_t first, last;
        good = parse_number(from, &first) && parse_number(item ? item : from, &last) &&
               first >= (uint64_t)lowest && first <= last && last <= (uint64_t)highest &&
               last - first < CPU_LIMIT;
        for (uint64_t id = first; good && id <= last; id++)
            VEC_PUSH(*list, (int32_t)id);
    }
    free(copy);
    id_list_sort(list);
    return good && list->count;
}

bool id_list_has(const struct id_list *list, int32_t id)
{
    return list->count && bsearch(&id, list->at, list->count, sizeof id, compare_ids);
}

bool chain_set_stack_size(struct chain_choice *chain, const char *text, struct err *err)
{
    uint64_t size;
    if (!parse_size(text, &size) || !size || size > MAX_STACK_SIZE)
        return err_set(err, "'%s' is not a stack size from 1 to %u bytes", text, MAX_STACK_SIZE);
    chain->stack_size = (uint32_t)align8(size);
    return true;
}

bool chain_set_depth(struct chain_choice *chain, const char *text, struct err *err)
{
    uint64_t depth;
    if (!parse_number(text, &depth) || !depth || depth > UINT16_MAX)
        return err_set(err, "'%s' is not a depth from 1 to %u", text, UINT16_MAX);
    chain->depth = (uint16_t)depth;
    return true;
}

static bool is_word(const char *text, size_t size, const char *word)
{
    return strlen(word) == size && strncasecmp(text, word, size) == 0;
}

bool parse_chain(const char *text, struct chain_choice *chain, struct err *err)
{
    size_t size = strcspn(text, ",");
    const char *detail = text[size] ? text + size + 1 : NULL;
    if (is_word(text, size, "fp")) {
        chain->kind = CHAIN_FRAME_POINTER;
        return !detail || chain_set_depth(chain, detail, err);
    }
    if (is_word(text, size, "dwarf")) {
        chain->kind = CHAIN_DWARF;
        return !detail || chain_set_stack_size(chain, detail, err);
    }
    if (strcmp(text, "lbr") != 0 && strcmp(text, "no") != 0)
        return err_set(err, "'%s' is not fp[,DEPTH], dwarf[,SIZE] or lbr", text);
    chain->kind = *text == 'l' ? CHAIN_LBR : CHAIN_NONE;
    return true;
}

bool parse_branch_filter(const char *text, uint64_t *filter, struct err *err)
{
    /* In the order of enum perf_branch_sample_type_shift. */
    static const char *const names[] = {
        "u",     "k",    "hv",    "any",     "any_call", "any_ret",  "ind_call",  "abort_tx", "in_tx",
        "no_tx", "cond", "stack", "ind_jmp", "call",     "no_flags", "no_cycles", "save_type"};
    for (const char *at = text;; at++) {
        size_t size = strcspn(at, ","), bit = 0;
        while (bit < COUNT_OF(names) && !is_word(at, size, names[bit]))
            bit++;
        if (bit == COUNT_OF(names))
            return err_set(err, "'%.*s' is no kind of branch; try any, any_call, any_ret, ind_call or cond",
                           (int)size, at);
        *filter |= UINT64_C(1) << bit;
        at += size;
        if (!*at)
            break;
    }
    if (!(*filter & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
        *filter |= PERF_SAMPLE_BRANCH_ANY;
    return true;
}

uint64_t ring_size_for(uint64_t bytes)
{
    uint64_t size = (uint64_t)getpagesize();
    while (size < bytes && size < MAX_RING_SIZE)
        size *= 2;
    return size;
}

bool parse_ring_size(const char *text, uint64_t *bytes)
{
    uint64_t pages;
    if (parse_number(text, &pages))
        *bytes = MIN(pages, MAX_RING_SIZE) * (uint64_t)getpagesize();
    else if (!parse_size(text, bytes))
        return false;
    if (!*bytes || *bytes > MAX_RING_SIZE)
        return false;
    *bytes = ring_size_for(*bytes);
    return true;
}
