/* Lookups in address spaces agree with a plain search through every mapping ever made. */
#include "process/recording.h"
#include "support/check.h"

enum {
    PARENT = 10,
    CHILD = 11,
    FORK_TIME = 500,
    END_TIME = 1000,
    PAGE = 4096,
    ADDRESS_LIMIT = 1 << 22
};

struct made {
    struct rec_map *at;
    size_t count, capacity;
};

static const struct rec_map *search(const struct made *made, int32_t pid, uint64_t address, uint64_t time,
                                    bool for_code)
{
    static const uint16_t ranks[] = {MAP_IS_CODE_ONLY, MAP_IS_OVERLAY, 0};
    for (size_t rank = !for_code; rank < COUNT_OF(ranks); rank++) {
        const struct rec_map *last = NULL;
        VEC_EACH (map, *made) {
            bool is_seen =
                map->head.pid == pid ? map->head.time <= time : pid == CHILD && map->head.time <= FORK_TIME;
            if (is_seen && (map->flags & ~MAP_IS_REMOVAL) == ranks[rank] && address - map->start < map->size)
                last = map;
        }
        if (last && !(last->flags & MAP_IS_REMOVAL))
            return last;
    }
    return NULL;
}

static void check_same(const struct mapping *actual, const struct rec_map *expected)
{
    CHECK_EQUAL(actual ? actual->image->key : 0, expected ? expected->image : 0);
}

/* With `is_crowded`, the same few pages are used again and again. */
static struct rec_map random_map(uint64_t *seed, uint64_t time, uint64_t image, bool is_crowded)
{
    static const uint16_t flags[] = {
        0, 0, 0, MAP_IS_REMOVAL, MAP_IS_OVERLAY, MAP_IS_OVERLAY | MAP_IS_REMOVAL, MAP_IS_CODE_ONLY};
    struct rec_map map = {.head = rec_head(REC_MAP, 0, time), .image = image};
    map.head.pid = time > FORK_TIME && random_below(seed, 2) ? CHILD : PARENT;
    map.start = random_below(seed, ADDRESS_LIMIT);
    map.size = 1 + random_below(seed, UINT64_C(1) << random_below(seed, 22));
    if (is_crowded) {
        map.start = map.start % 24 * PAGE;
        map.size = (1 + map.size % 3) * PAGE;
    }
    map.flags = flags[random_below(seed, COUNT_OF(flags))];
    return map;
}

static void try_seed(uint64_t seed, uint32_t count, bool is_crowded)
{
    struct recordings recordings = {0};
    struct made made = {0};
    struct rec_header header = {.head = rec_head(REC_HEADER, 0, 0)};
    struct recording *recording = recordings_apply(&recordings, &header.head);
    struct rec_fork fork = {
        .head = rec_head(REC_FORK, 0, FORK_TIME), .parent_pid = PARENT, .parent_tid = PARENT};
    fork.head.pid = fork.head.tid = CHILD;
    for (uint32_t i = 0; i < count; i++)
        VEC_PUSH(made, random_map(&seed, (uint64_t)i * END_TIME / count, i + 1, is_crowded));
    for (uint32_t i = 0; i < count; i++) {
        /* Some come late, after a lookup has passed their time. */
        uint32_t pair = i & ~1U;
        bool is_swapped = pair % 3 == 1 && pair + 1 < count && pair != (count / 2 & ~1U) &&
                          made.at[pair].head.time != made.at[pair + 1].head.time;
        const struct rec_map *map = &made.at[i ^ is_swapped];
        recordings_apply(&recordings, &map->head);
        if (i == count / 2)
            recordings_apply(&recordings, &fork.head);
        recording_find(recording, PARENT, MODE_USER, map->start, END_TIME);
    }
    for (uint32_t i = 0; i < 1000; i++) {
        uint64_t time = random_below(&seed, END_TIME);
        uint64_t address = made.at[random_below(&seed, count)].start + random_below(&seed, 300);
        int32_t pid = time > FORK_TIME && random_below(&seed, 2) ? CHILD : PARENT;
        struct space *space = recording_space(recording, pid, time);
        struct address_range range;
        const struct mapping *code = space_find_code(space, address, time, &range);
        check_same(space_find(space, address, time), search(&made, pid, address, time, false));
        check_same(code, search(&made, pid, address, time, true));
        if (!code)
            continue;
        CHECK(range.start <= address && address < range.end);
        const uint64_t probes[] = {range.start, range.end - 1,
                                   range.start + random_below(&seed, range.end - range.start)};
        for (size_t k = 0; k < COUNT_OF(probes); k++)
            check_same(code, search(&made, pid, probes[k], time, true));
    }
    VEC_FREE(made);
    recordings_deinit(&recordings);
}

int main(void)
{
    for (uint32_t seed = 0; seed < 48; seed++)
        try_seed(seed, 10U << seed % 8, seed >= 24);
    return 0;
}
