#include "unwind.h"

#include "base/tool.h"
#include "golang.h"
#include "state.h"

enum {
    CACHE_BITS = 13,
    CACHE_LINE = 64,
    PREFETCHED_SIZE = 2048,
    JIT_ADDRESS = 1 << 20, /* where JIT code is taken to be, as libunwind ends at address 0 */
    POPPED_LIMIT = 256,    /* how far below the stack pointer a popped register may have been */
};

/* perf's number of each register, by its DWARF number. */
#if defined(__x86_64__)
static const uint8_t perf_numbers[REGISTER_COUNT] = {0,  3,  2,  1,  4,  5,  6,  7, 16,
                                                     17, 18, 19, 20, 21, 22, 23, 8};
#define PERF_NUMBER(number) perf_numbers[number]
#define CODE_ADDRESS_MASK UINT64_MAX
#else
#define PERF_NUMBER(number) (number)
#define CODE_ADDRESS_MASK (UINT64_MAX >> 16) /* the rest may be a pointer authentication code */
#endif

/* What there is to go by where the unwind table says nothing. */
enum ground {
    GROUND_UNMAPPED,
    GROUND_MISSING, /* a file that is not here: its code may well have no frame pointer */
    GROUND_FILE,
    GROUND_ANON,
    GROUND_JIT,
};

/* What a rule does to the stack pointer, frame pointer and address, if it needs no other register for them.
 */
struct shortcut {
    int32_t sp, ip, fp; /* from the base: the caller's stack pointer, and where the other two are saved */
    bool is_usable, from_fp, saves_fp;
    bool is_call; /* the table says that the frame was called: it is neither outermost nor a signal's */
};

struct site {
    _Alignas(CACHE_LINE) uint64_t address;
    uint64_t version;
    const struct space *space;
    const struct mapping *mapping;
    const struct rule *rule; /* NULL if unknown */
    struct shortcut shortcut;
    enum ground ground;
};

struct unwinder {
    struct rule_finder *finder;
    struct table by_address; /* a struct binary or frames, and an address, to its rule */
    struct interner rules;
    bool has_warned;
    struct site sites[1 << CACHE_BITS];
};

struct walk {
    struct symbols *symbols;
    struct unwinder *unwinder;
    struct space *space;
    uint64_t version, time;
    const uint8_t *copy;
    uint64_t copy_start, copy_size;
    bool tracks_all; /* else shortcuts are taken, and the other registers go stale */
    uint64_t values[RULE_MAX_VALUES];
    bool is_known[RULE_MAX_VALUES];
};

/* The frame pointer points at the caller's, and the return address follows. */
static const struct rule frame_pointer_rule = {
    .load_count = 2,
    .move_count = 3,
    .terms = {{0, REGISTER_FP, 0},
              {8, REGISTER_FP, 0},
              {0, REGISTER_COUNT, REGISTER_FP},
              {0, REGISTER_COUNT + 1, REGISTER_IP},
              {16, REGISTER_FP, REGISTER_SP}},
};

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    rule_finder_destroy(unwinder->finder);
    table_deinit(&unwinder->by_address);
    interner_deinit(&unwinder->rules);
    free(unwinder);
}

/* The first rule that one of the file's tables has. */
static void find_file_rule(struct walk *walk, struct image *image, uint64_t address, struct rule *rule)
{
    struct binary *file = image_file(walk->symbols, image), *debug;
    rule_find(walk->unwinder->finder, binary_frames(file), address, rule);
    if (rule->kind != RULE_UNKNOWN)
        return;
    const struct go_table *table = binary_go_table(file);
    if (table->count && HOST_MACHINE == EM_X86_64)
        go_find_rule(table, address, rule);
    else if ((debug = image_debug_file(walk->symbols, image)))
        rule_find(walk->unwinder->finder, binary_debug_frames(debug), address, rule);
}

/* `carried` is the table of JIT code, or NULL for those of the image's file. */
static const struct rule *rule_at(struct walk *walk, struct image *image, struct frames *carried,
                                  uint64_t address)
{
    struct unwinder *unwinder = walk->unwinder;
    uintptr_t owner = carried ? (uintptr_t)carried : (uintptr_t)image_file(walk->symbols, image);
    union table_value *value = table_put(&unwinder->by_address, owner, address);
    if (!value->pointer) {
        struct rule rule;
        if (carried)
            rule_find(unwinder->finder, carried, address, &rule);
        else
            find_file_rule(walk, image, address, &rule);
        uint32_t number = intern(&unwinder->rules, &rule, rule_size(&rule));
        value->pointer = (struct rule *)unwinder->rules.keys.at[number].data;
    }
    const struct rule *rule = value->pointer;
    return rule->kind == RULE_UNKNOWN ? NULL : rule;
}

/* Where a move's value is loaded from, or NULL if it is anything else. */
static const struct term *saved_at(const struct rule *rule, const struct term *move)
{
    return move && move->base >= REGISTER_COUNT && !move->offset ? &rule->terms[move->base - REGISTER_COUNT]
                                                                 : NULL;
}

static struct shortcut shortcut_of(const struct rule *rule)
{
    const struct term *moves[REGISTER_COUNT] = {0};
    for (uint32_t i = rule->load_count; i < (uint32_t)rule->load_count + rule->move_count; i++)
        moves[rule->terms[i].target] = &rule->terms[i];
    const struct term *sp = moves[REGISTER_SP], *ip = saved_at(rule, moves[REGISTER_IP]),
                      *fp = saved_at(rule, moves[REGISTER_FP]);
    if (!sp || (sp->base != REGISTER_SP && sp->base != REGISTER_FP) || !ip || ip->base != sp->base ||
        (moves[REGISTER_FP] && (!fp || fp->base != sp->base)))
        return (struct shortcut){0};
    return (struct shortcut){sp->offset,
                             ip->offset,
                             fp ? fp->offset : 0,
                             true,
                             sp->base == REGISTER_FP,
                             fp,
                             rule != &frame_pointer_rule && !rule->is_signal};
}

static void describe(struct walk *walk, struct site *site)
{
    const struct mapping *mapping = site->mapping;
    if (!mapping || (mapping->flags & MAP_IS_DATA))
        return;
    struct image *image = mapping->image;
    uint64_t offset = site->address - mapping->bias, address;
    struct carried_unwind *carried = image->symbols ? image->symbols->unwind : NULL;
    struct binary *file = image_file(walk->symbols, image);
    if (carried) {
        if (!carried->frames)
            carried->frames = frames_create(carried->section, JIT_ADDRESS + carried->offset, true);
        site->rule = rule_at(walk, image, carried->frames, JIT_ADDRESS + offset);
    } else if (file && file->header.e_machine == HOST_MACHINE && image_to_address(image, offset, &address)) {
        site->rule = rule_at(walk, image, NULL, address);
    }
    if (image->kind == IMAGE_FILE || image->kind == IMAGE_VDSO)
        site->ground = file && !file->is_debug_only ? GROUND_FILE : GROUND_MISSING;
    else
        site->ground = image->kind == IMAGE_JIT ? GROUND_JIT : GROUND_ANON;
}

static void refresh(struct walk *walk, struct site *site, uint64_t address)
{
    const struct mapping *mapping = space_find(walk->space, address, walk->time);
    if (!mapping || site->address != address || site->mapping != mapping) {
        *site = (struct site){.address = address, .mapping = mapping};
        describe(walk, site);
        site->shortcut = shortcut_of(site->rule ?: &frame_pointer_rule);
    }
    site->space = walk->space;
    site->version = walk->version;
}

static inline struct site *site_slot(const struct walk *walk, uint64_t address)
{
    return &walk->unwinder
                ->sites[((address + (uintptr_t)walk->space) * 0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
}

static inline const struct site *cached_site(const struct walk *walk, uint64_t address)
{
    const struct site *site = site_slot(walk, address);
    return site->address == address && site->space == walk->space && site->version == walk->version ? site
                                                                                                    : NULL;
}

static inline const struct site *site_at(struct walk *walk, uint64_t address)
{
    if (!cached_site(walk, address))
        refresh(walk, site_slot(walk, address), address);
    return site_slot(walk, address);
}

static inline bool load(const struct walk *walk, uint64_t address, uint64_t *value)
{
    uint64_t at = address - walk->copy_start;
    if (at >= walk->copy_size || walk->copy_size - at < sizeof *value)
        return false;
    *value = load_u64(walk->copy + at);
    return true;
}

/* In an epilogue, tables still name the slot that a register was popped from, which lies below the copy. */
static bool was_popped(const struct walk *walk, uint64_t slot)
{
    return walk->copy_start - slot - 1 < POPPED_LIMIT;
}

/* Makes the registers the caller's. False if its address or stack pointer lies outside the copy. */
static bool step(struct walk *walk, const struct rule *rule)
{
    const struct term *term = rule->terms;
    for (uint32_t i = REGISTER_COUNT; i < (uint32_t)REGISTER_COUNT + rule->load_count; i++, term++) {
        walk->values[i] = walk->values[term->base] + (uint64_t)term->offset;
        walk->is_known[i] = walk->is_known[term->base] && load(walk, walk->values[i], &walk->values[i]);
    }
    uint64_t results[REGISTER_COUNT];
    bool are_known[REGISTER_COUNT];
    for (uint32_t i = 0; i < rule->move_count; i++) {
        uint8_t base = term[i].base, target = term[i].target;
        bool stays = !walk->is_known[base] && base >= REGISTER_COUNT && target != REGISTER_IP &&
                     target != REGISTER_SP && was_popped(walk, walk->values[base]);
        results[i] = stays ? walk->values[target] : walk->values[base] + (uint64_t)term[i].offset;
        are_known[i] = walk->is_known[stays ? target : base];
    }
    for (uint32_t i = 0; i < rule->move_count; i++) {
        walk->values[term[i].target] = results[i];
        walk->is_known[term[i].target] = are_known[i];
    }
    return walk->is_known[REGISTER_IP] && walk->is_known[REGISTER_SP];
}

static inline bool step_quickly(struct walk *walk, const struct shortcut *shortcut)
{
    if (shortcut->from_fp && !walk->is_known[REGISTER_FP])
        return false;
    uint64_t base = walk->values[shortcut->from_fp ? REGISTER_FP : REGISTER_SP],
             slot = base + (uint64_t)shortcut->fp;
    if (shortcut->saves_fp && !was_popped(walk, slot))
        walk->is_known[REGISTER_FP] = load(walk, slot, &walk->values[REGISTER_FP]);
    walk->values[REGISTER_SP] = base + (uint64_t)shortcut->sp;
    return load(walk, base + (uint64_t)shortcut->ip, &walk->values[REGISTER_IP]);
}

enum outcome {
    WENT_ON,
    REACHED_END,
    WAS_CUT,
    NEEDS_ALL, /* the registers that went stale */
};

/* Goes from `frame` to its caller. */
static enum outcome leave(struct walk *walk, const struct site *site, struct stack_frame *frame)
{
    const struct rule *rule = site->rule;
    uint64_t sp = walk->values[REGISTER_SP], fp = walk->values[REGISTER_FP];
    if (rule && rule->kind == RULE_OUTERMOST)
        return REACHED_END;
    if (!rule && site->ground <= GROUND_MISSING)
        return WAS_CUT;
    /* The dynamic linker's entry has no table, and a process begins with a frame pointer of 0. */
    if (!rule && site->ground == GROUND_FILE && walk->is_known[REGISTER_FP] && !fp && frame->is_return)
        return REACHED_END;
    if (!rule && (fp < sp || fp % 8))
        return WAS_CUT;
    if (!walk->tracks_all && !site->shortcut.is_usable)
        return NEEDS_ALL;
    if (!(walk->tracks_all ? step(walk, rule ?: &frame_pointer_rule) : step_quickly(walk, &site->shortcut)))
        return WAS_CUT;

    bool is_signal = rule && rule->is_signal;
    uint64_t ip = walk->values[REGISTER_IP] & CODE_ADDRESS_MASK;
    if (!ip)
        return rule ? REACHED_END : WAS_CUT;
    /* Only a function that has not yet called another can have a frame of no size. */
    if (!is_signal && walk->values[REGISTER_SP] < sp + frame->is_return)
        return WAS_CUT;
    *frame = (struct stack_frame){ip, MODE_USER, !is_signal};
    return WENT_ON;
}

/*
 * Takes the steps that need none of leave()'s care, which are nearly all, with the registers in the CPU's
 * own. `frame` and `site` end at the first frame that does; those before it are added.
 */
static inline void leave_calls(struct walk *walk, const struct site **site, struct stack_frame *frame,
                               struct stack *stack)
{
    if (walk->tracks_all || !walk->is_known[REGISTER_FP])
        return;
    uint64_t sp = walk->values[REGISTER_SP], fp = walk->values[REGISTER_FP];
    struct stack_frame here = *frame;
    for (const struct site *at = *site; at->shortcut.is_call && stack->frames.count + 1 < STACK_MAX_FRAMES;) {
        const struct shortcut shortcut = at->shortcut;
        uint64_t base = shortcut.from_fp ? fp : sp, next_sp = base + (uint64_t)shortcut.sp, next_fp = fp, ip;
        if (next_sp <= sp || !load(walk, base + (uint64_t)shortcut.ip, &ip) ||
            (shortcut.saves_fp && !load(walk, base + (uint64_t)shortcut.fp, &next_fp)))
            break;
        ip &= CODE_ADDRESS_MASK;
        at = cached_site(walk, ip - 1);
        if (!at || at->ground == GROUND_UNMAPPED)
            break;
        VEC_PUSH(stack->frames, here);
        here = (struct stack_frame){ip, MODE_USER, true};
        sp = next_sp;
        fp = next_fp;
        *site = at;
    }
    *frame = here;
    walk->values[REGISTER_SP] = sp;
    walk->values[REGISTER_FP] = fp;
    walk->values[REGISTER_IP] = here.address;
}

/* False if it has to start again, tracking all registers. */
static bool walk_frames(struct walk *walk, const struct recording *recording, struct stack *stack)
{
    struct stack_frame frame = {walk->values[REGISTER_IP], MODE_USER, false};
    const struct site *site = site_at(walk, frame.address);
    enum ground ground;
    enum outcome outcome;
    do {
        leave_calls(walk, &site, &frame, stack);
        VEC_PUSH(stack->frames, frame);
        ground = site->ground;
        outcome = stack->frames.count < STACK_MAX_FRAMES ? leave(walk, site, &frame) : WAS_CUT;
        /* A return address that points at no code shows that the step was wrong. */
        if (outcome == WENT_ON &&
            (site = site_at(walk, frame.address - frame.is_return))->ground == GROUND_UNMAPPED)
            outcome = WAS_CUT;
    } while (outcome == WENT_ON);
    stack->is_cut = outcome == WAS_CUT;
    bool awaits_jit = !(recording->header.stages & STAGE_JIT_INJECT);
    stack->wants_code =
        stack->is_cut &&
        (ground == GROUND_MISSING || (awaits_jit && (ground == GROUND_ANON || ground == GROUND_UNMAPPED)));
    return outcome != NEEDS_ALL;
}

static bool read_registers(struct walk *walk, const struct rec_sample *sample)
{
    const uint64_t *words = REC_ARRAY(uint64_t, sample, regs);
    size_t count = REC_COUNT(uint64_t, sample, regs);
    uint8_t indexes[64] = {0};
    uint8_t index = 1;
    for (uint64_t mask = words[0]; mask && index < count; mask &= mask - 1)
        indexes[__builtin_ctzll(mask)] = index++;
    for (uint32_t number = 0; number < REGISTER_COUNT; number++) {
        walk->is_known[number] = indexes[PERF_NUMBER(number)];
        walk->values[number] = words[indexes[PERF_NUMBER(number)]];
    }
    return walk->is_known[REGISTER_IP] && walk->is_known[REGISTER_SP];
}

bool unwind_copy(struct symbols *symbols, struct recording *recording, const struct rec_sample *sample,
                 struct stack *stack)
{
    if (!symbols->unwinder) {
        symbols->unwinder = memset(mem_aligned(sizeof(struct unwinder)), 0, sizeof(struct unwinder));
        symbols->unwinder->finder = rule_finder_create();
    }
    uint16_t machine = recording->header.machine;
    if ((machine && machine != HOST_MACHINE) || (sample->flags & SAMPLE_REGS_32)) {
        if (!symbols->unwinder->has_warned)
            tool_warn(
                "cannot unwind the copied stacks of another architecture with this machine's libunwind: "
                "only their sampled addresses are used; %s",
                sample->flags & SAMPLE_REGS_32 ? "record 32-bit code with --call-graph fp"
                                               : "run pt-symbolize on a machine of their kind");
        symbols->unwinder->has_warned = stack->is_cut = stack->wants_code = true;
        return false;
    }

    struct walk walk;
    walk.copy = rec_bulk(&sample->head, sample->stack);
    /* The copy is in no cache, and each load from it depends on the one before. */
    for (size_t at = 0; at < MIN(sample->stack.size, PREFETCHED_SIZE); at += CACHE_LINE)
        __builtin_prefetch(walk.copy + at);
    if (!read_registers(&walk, sample))
        return false;
    uint64_t until;
    walk.symbols = symbols;
    walk.unwinder = symbols->unwinder;
    walk.time = sample->head.time;
    walk.space = recording_space(recording, sample->head.pid, walk.time);
    walk.version = space_version(walk.space, walk.time, &until);
    walk.copy_start = walk.values[REGISTER_SP];
    walk.copy_size = sample->stack.size;
    size_t count = stack->frames.count;
    for (walk.tracks_all = false; !walk_frames(&walk, recording, stack); walk.tracks_all = true) {
        stack->frames.count = count;
        read_registers(&walk, sample);
    }
    return true;
}
