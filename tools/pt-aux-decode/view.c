#include "view.h"

#include "base/ordered.h"

struct view_key {
    const struct space *space;
    uint64_t version, kernel_version, pokes;
};

void views_init(struct views *views)
{
    *views = (struct views){.targets = NEW_ARRAY(struct target, 1 << TARGET_BITS)};
    intern(&views->keys, "", 0);
    VEC_EXTEND(views->all, 1);
}

void views_deinit(struct views *views)
{
    VEC_EACH (view, views->all) {
        VEC_FREE(view->placements);
        VEC_FREE(view->shifts);
    }
    VEC_FREE(views->all);
    interner_deinit(&views->keys);
    free(views->targets);
}

uint32_t views_find(struct views *views, struct recording *recording, int32_t pid, uint64_t time,
                    uint64_t *until)
{
    uint64_t user_until, kernel_until;
    struct view_key key = {.space = recording_space(recording, pid, time)};
    key.version = space_version(key.space, time, &user_until);
    key.kernel_version = space_version(recording_space(recording, ID_NONE, time), time, &kernel_until);
    key.pokes = COUNT_UP_TO(recording->pokes, time);
    *until = MIN(*until, MIN(user_until, kernel_until));
    if (key.pokes < recording->pokes.count)
        *until = MIN(*until, recording->pokes.at[key.pokes].time);
    uint32_t view = intern(&views->keys, &key, sizeof key);
    VEC_EXTEND(views->all, view + 1);
    return view;
}

void views_enter(struct views *views, struct blocks *blocks, uint32_t view, int32_t pid, uint64_t time)
{
    views->pid = pid;
    views->time = time;
    if (view == views->current)
        return;
    views->current = view;
    VEC_EACH (placement, views->all.at[view].placements) {
        blocks->regions.at[placement->region].shift = placement->shift;
        blocks->regions.at[placement->region].view = view;
    }
}

const struct mapping *views_mapping(struct recording *recording, int32_t pid, uint64_t address, uint64_t time,
                                    struct address_range *range, enum cpu_mode *mode)
{
    *mode = recording_is_kernel(recording, address) ? MODE_KERNEL : MODE_USER;
    const struct mapping *mapping = NULL;
    if (*mode == MODE_KERNEL)
        mapping = space_find_code(recording_space(recording, ID_NONE, time), address, time, range);
    /* A process can have high mappings too: the vsyscall page, or all of a raw trace. */
    if (!mapping && pid != ID_NONE)
        mapping = space_find_code(recording_space(recording, pid, time), address, time, range);
    return mapping;
}

static void narrow(struct address_range *range, uint64_t start, uint64_t end)
{
    *range = (struct address_range){MAX(range->start, start), MIN(range->end, end)};
}

static bool place(struct views *views, struct blocks *blocks, uint64_t address, struct placement *placement)
{
    enum cpu_mode mode;
    const struct mapping *mapping =
        views_mapping(blocks->recording, views->pid, address, views->time, &placement->range, &mode);
    if (!mapping)
        return false;
    if (mode == MODE_KERNEL && blocks->recording->pokes.count) {
        struct address_range window = blocks_poke_window(address);
        narrow(&placement->range, window.start, window.end);
    }
    const struct mapping *namer = mapping;
    if (mapping->flags & MAP_IS_CODE_ONLY) {
        const struct mapping *other =
            recording_find(blocks->recording, views->pid, mode, address, views->time);
        namer = other && other->image->kind != IMAGE_ANON ? other : mapping;
        narrow(&placement->range, namer->start, namer->end);
    }
    placement->region = blocks_region(blocks, mapping, namer, &placement->range, mode, views->time, false);
    /* The process may have the same part of the image in two places. */
    if (blocks->regions.at[placement->region].view == views->current)
        placement->region = blocks_region(blocks, mapping, namer, &placement->range, mode, views->time, true);
    struct region *region = &blocks->regions.at[placement->region];
    region->shift = placement->shift = mapping->bias - region->bias;
    region->view = views->current;
    return true;
}

uint32_t views_resolve(struct views *views, struct blocks *blocks, uint64_t address, enum isa isa)
{
    struct view *view = &views->all.at[views->current];
    size_t before = COUNT_UP_TO(view->placements, address);
    struct placement placement = before ? view->placements.at[before - 1] : (struct placement){0};
    if (address >= placement.range.end) {
        pthread_mutex_lock(&blocks->shared->lock);
        bool found = place(views, blocks, address, &placement);
        pthread_mutex_unlock(&blocks->shared->lock);
        if (!found)
            return blocks_node(blocks, ABSOLUTE_REGION, address, isa);
        /* Ranges may overlap, and the search above needs this one to come last before the address. */
        if (before)
            narrow(&placement.range, view->placements.at[before - 1].range.end, UINT64_MAX);
        INSERT_IN_ORDER(view->placements, placement.range.start, placement);
        views->placement_count++;
        if (placement.shift)
            VEC_PUSH(view->shifts,
                     (struct region_shift){.shift = placement.shift, .region = placement.region});
    }
    return blocks_node(blocks, placement.region, address - placement.shift, isa);
}
