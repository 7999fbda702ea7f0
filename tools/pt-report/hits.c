#include "hits.h"

#include "contexts.h"
#include "profile/tally.h"

struct gatherer {
    struct hits *hits;
    struct profile *profile;
    struct contexts contexts;
    struct table functions; /* (image and section, start) to an index plus one */
    struct table offsets;   /* (function, offset) likewise */
};

static struct hit *find_hit(struct gatherer *gatherer, const struct context *context,
                            const struct place *place, enum isa isa)
{
    /* By the image's key, which is the same in every shard and every run. */
    uint64_t image = place->image ? place->image->key : 0;
    uint64_t start = place->symbol ? place->symbol->offset : place->offset;
    union table_value *value = table_put(&gatherer->functions, image ^ (uintptr_t)context->section, start);
    if (!value->number) {
        VEC_PUSH(gatherer->hits->functions, (struct function_hits){.section = context->section,
                                                                   .place = place,
                                                                   .start = start,
                                                                   .is_flow = context->identity.is_flow,
                                                                   .isa = isa});
        value->number = gatherer->hits->functions.count;
    }
    struct function_hits *function = &gatherer->hits->functions.at[value->number - 1];
    value = table_put(&gatherer->offsets, value->number, place->offset);
    if (!value->number) {
        VEC_PUSH(function->hits, (struct hit){.offset = place->offset});
        value->number = function->hits.count;
    }
    return &function->hits.at[value->number - 1];
}

static void add_sample(struct gatherer *gatherer, const struct item *item)
{
    const struct context *context = contexts_find(&gatherer->contexts, item);
    uint64_t weight = contexts_weight(&gatherer->contexts, context, REC_AS(sample, item->rec));
    weight_add(&context->section->weight, weight);
    context->section->samples++;
    if (!item->place->function->is_selected)
        return;
    struct hit *hit = find_hit(gatherer, context, item->place, ISA_X86_64);
    weight_add(&hit->self, weight);
    hit->count++;
}

static void note_selected(void *any, const struct place *place, uint32_t instructions)
{
    (void)instructions;
    *(bool *)any |= place->function->is_selected;
}

static void add_step(void *opaque, const struct tally_step *step)
{
    struct gatherer *gatherer = opaque;
    const struct context *context = gatherer->contexts.all.at[step->group];
    const struct block_entry *block = step->block;
    bool by_branch = context->unit == UNIT_BRANCHES, any = false;
    uint64_t branches = step_is_branch(block, step->step) ? step->count : 0;
    context->section->weight += by_branch ? branches : step->count * block->count;
    profile_block_functions(gatherer->profile, step->dictionary, STEP_BLOCK(step->step), note_selected, &any);
    if (!any)
        return;

    const struct place *start =
        profile_block_place(gatherer->profile, step->dictionary, STEP_BLOCK(step->step));
    uint32_t count = MAX(block->count, 1U); /* a branch without its code has no instructions */
    for (uint32_t i = 0, distance = 0; i < count; distance += block_length(block, i++)) {
        const struct place *place = profile_place_after(gatherer->profile, start, distance);
        if (!place->function->is_selected)
            continue;
        struct hit *hit = find_hit(gatherer, context, place, block->isa);
        hit->count += step->count;
        hit->self += by_branch || !block->count ? 0 : step->count;
        if (i + 1 == count) {
            hit->self += by_branch ? branches : 0;
            hit->taken += branches;
            hit->is_conditional |= (block->flags & BLOCK_CONDITIONAL) != 0;
        }
    }
}

static int compare_hits(const void *left, const void *right)
{
    return COMPARE(((const struct hit *)left)->offset, ((const struct hit *)right)->offset);
}

static int compare_functions(const void *left, const void *right)
{
    const struct function_hits *a = left, *b = right;
    if (a->section != b->section)
        return sections_compare(a->section, b->section);
    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    const struct image *first = a->place->image, *second = b->place->image;
    if (first && second && first->key != second->key)
        return COMPARE(first->key, second->key);
    return COMPARE(a->start, b->start);
}

bool hits_collect(struct hits *hits, struct report *report)
{
    struct gatherer gatherer = {.hits = hits, .profile = report->profile};
    struct tally tally = {.visit = add_step, .context = &gatherer};
    *hits = (struct hits){0};
    contexts_init(&gatherer.contexts, &hits->rows, report->options);
    for (struct item item; profile_next(report->profile, &item);) {
        if (item.kind == ITEM_SAMPLE)
            add_sample(&gatherer, &item);
        else if (item.kind == ITEM_FLOW)
            tally_add(&tally, &item.batch, contexts_find(&gatherer.contexts, &item)->index);
        else if (item.kind == ITEM_RETIRE)
            tally_retire(&tally, item.dictionary);
    }
    VEC_EACH (function, hits->functions) {
        VEC_SORT(function->hits, compare_hits);
        VEC_EACH (hit, function->hits) {
            weight_add(&function->weight, hit->self);
            function->count += hit->count;
        }
    }
    VEC_SORT(hits->functions, compare_functions);

    bool good = contexts_finish(&gatherer.contexts, report);
    contexts_deinit(&gatherer.contexts);
    tally_deinit(&tally);
    table_deinit(&gatherer.functions);
    table_deinit(&gatherer.offsets);
    return good;
}

void hits_deinit(struct hits *hits)
{
    VEC_EACH (function, hits->functions)
        VEC_FREE(function->hits);
    VEC_FREE(hits->functions);
    rows_deinit(&hits->rows);
}
