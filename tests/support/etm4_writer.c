/* ETMv4 and ETE packets (Arm IHI 0064, chapter 6). Of several ways to say a thing, a random one is used. */
#include "support/check.h"
#include "support/etm_model.h"

enum {
    MOST_WAITING = 64,
    MORE = 0x80,
};

static bool by_chance(struct etm_model *model)
{
    return random_next(&model->seed) & 1;
}

/* The atoms of the header 0xc0 + `index`, oldest first. Returns how many. */
static size_t spell(uint32_t index, char atoms[static MOST_WAITING])
{
    static const char *const fixed[64] = {
        [0x15] = "NNNNN", "NENEN", "ENENE", "NN",  "EN",  "NE",  "EE",  "NEEE", "NNNN", "NENE", "ENEN",
        [0x35] = "NEEEE", "N",     "E",     "NNN", "ENN", "NEN", "EEN", "NNE",  "ENE",  "NEE",  "EEE"};
    if (fixed[index])
        return (size_t)(stpcpy(atoms, fixed[index]) - atoms);
    size_t count = (index & 31) + 3;
    memset(atoms, 'E', count);
    atoms[count] = index & 32 ? 'N' : 'E';
    return count + 1;
}

static void put_field(struct etm_model *model, uint64_t value)
{
    for (; value >= MORE; value >>= 7)
        etm_model_put(model, value | MORE, 1);
    etm_model_put(model, value, 1);
}

/* Past the unit's depth, elements commit by themselves. */
static void add_elements(struct etm_model *model, size_t count)
{
    if (model->options.speculates)
        model->uncommitted = (uint32_t)MIN(model->uncommitted + count, ETM_MODEL_DEPTH);
}

/* Commits in any packet that can hold the count. */
static void commit(struct etm_model *model, uint32_t count)
{
    if (!count)
        return;
    model->uncommitted -= count;
    if (!model->options.commits_in_counts || by_chance(model)) {
        bool has_cycles = model->options.commits_in_counts && by_chance(model);
        etm_model_put(model, has_cycles ? 0x0e : 0x2d, 1);
        put_field(model, count);
        etm_model_put(model, 0x05, has_cycles);
    } else if (count <= 4) {
        etm_model_put(model, 0x10 | (count - 1) << 2, 1);
    } else {
        etm_model_put(
            model, count <= 16 ? (count - 1) << 12 | 0x0c : (count + 15 - ETM_MODEL_DEPTH) << 12 | 0x0d, 2);
    }
}

static void flush(struct etm_model *model)
{
    for (size_t at = 0, best_count; at < model->atoms.count; at += best_count) {
        uint32_t best = 0;
        size_t limit = 1 + random_below(&model->seed, 32);
        best_count = 0;
        for (uint32_t index = 0; index < 64; index++) {
            char atoms[MOST_WAITING];
            size_t count = spell(index, atoms);
            if (count > best_count && count <= MIN(limit, model->atoms.count - at) &&
                memcmp(atoms, model->atoms.at + at, count) == 0) {
                best = index;
                best_count = count;
            }
        }
        etm_model_put(model, 0xc0 + best, 1);
        model->headers_used |= UINT64_C(1) << best;
    }
    add_elements(model, model->atoms.count);
    model->atoms.count = 0;
    if (model->uncommitted && by_chance(model))
        commit(model, random_below(&model->seed, model->uncommitted + 1));
}

static void finish(struct etm_model *model)
{
    flush(model);
    commit(model, model->uncommitted);
}

/* The headers of the forms of address: an exact match, then short, 32-bit and 64-bit; 0 if there is none. */
static const uint8_t plain_headers[] = {0x90, 0x95, 0x9a, 0x9d}, context_headers[] = {0, 0, 0x82, 0x85},
                     source_headers[] = {0xb0, 0xb4, 0xb6, 0xb8};

static void put_address(struct etm_model *model, const uint8_t headers[static 4])
{
    uint64_t address = etm_model_address(model), changed = address ^ model->addresses[0];
    bool is_t32 = model->place.image == ARM_T32;
    uint32_t shift = is_t32 ? 1 : 2, match = 0;
    uint64_t low = address >> shift & 0x7f, high = address >> (shift + 7);
    while (match < 3 && (model->addresses[match] != address || model->is_t32[match] != is_t32))
        match++;
    if (headers[0] && match < 3) {
        etm_model_put(model, headers[0] + match, 1);
    } else if (headers[1] && !(changed >> (shift + 15)) && random_below(&model->seed, 8)) {
        bool is_long = changed >> (shift + 7);
        etm_model_put(model, headers[1] + is_t32, 1);
        etm_model_put(model, is_long ? high << 8 | MORE | low : low, 1 + is_long);
    } else {
        bool is_whole = changed >> 32 || (model->place.image < ARM_A32 && (!headers[0] || by_chance(model)));
        etm_model_put(model, headers[2 + is_whole] + is_t32, 1);
        etm_model_put(model, address >> 16 << 16 | (high & (is_t32 ? 0xff : 0x7f)) << 8 | low,
                      is_whole ? 8 : 4);
    }
    memmove(model->addresses + 1, model->addresses, 2 * sizeof *model->addresses);
    memmove(model->is_t32 + 1, model->is_t32, 2 * sizeof *model->is_t32);
    model->addresses[0] = address;
    model->is_t32[0] = is_t32;
}

static void put_context(struct etm_model *model)
{
    enum arm_image image = model->place.image;
    etm_model_put(model, 0xa0U | (image < ARM_A32 ? 0x10 : 0) | (image == ARM_KERNEL), 1);
    etm_model_put(model, (uint32_t)model->tid, 4);
}

static void target(struct etm_model *model, bool changes_context)
{
    flush(model);
    put_address(model, changes_context ? context_headers : plain_headers);
    if (changes_context)
        put_context(model);
}

/* Traces the wrong direction and a few more atoms, then takes them back. */
static void mispredict(struct etm_model *model, bool taken)
{
    uint32_t wrong = random_below(&model->seed, 8);
    flush(model);
    etm_model_put(model, 0xf6 + !taken, 1);
    if (!taken && by_chance(model))
        put_address(model, plain_headers);
    /* The last atom can be in the packet that cancels it. */
    bool is_short = wrong < 6 && by_chance(model), holds_atom = is_short && wrong && by_chance(model);
    for (uint32_t i = holds_atom; i < wrong; i++)
        etm_model_put(model, 0xf6 + by_chance(model), 1);
    if (is_short)
        etm_model_put(model, (wrong < 2 ? 0x30 + 4 * wrong : 0x34 + 2 * wrong) + holds_atom, 1);
    else
        etm_model_put(model, wrong << 8 | 0x2f, 2);
    add_elements(model, 1 + wrong);
    model->uncommitted -= wrong;
}

static void atom(struct etm_model *model, bool taken)
{
    if (model->options.speculates && !random_below(&model->seed, 16)) {
        mispredict(model, taken);
        return;
    }
    /* A source address stands for a taken branch, and all those before it that were not. */
    if (taken && model->options.has_sources &&
        model->program->lines[model->place.image][model->place.line].operation >= ARM_JUMP_IF &&
        !random_below(&model->seed, 8)) {
        while (model->atoms.count && VEC_LAST(model->atoms) == 'N')
            model->atoms.count--;
        flush(model);
        put_address(model, source_headers);
        add_elements(model, 1);
        return;
    }
    VEC_PUSH(model->atoms, taken ? 'E' : 'N');
    if (model->atoms.count == MOST_WAITING)
        flush(model);
}

static void put_timestamp(struct etm_model *model, bool is_whole)
{
    bool has_count = by_chance(model);
    uint64_t changed = is_whole ? UINT64_MAX : model->time ^ model->stamped, time = model->time;
    etm_model_put(model, 0x02 + has_count, 1);
    for (uint32_t i = 0; i < 8 && (changed >>= 7); i++, time >>= 7)
        etm_model_put(model, time | MORE, 1);
    etm_model_put(model, time & 0x7f, 1);
    if (has_count)
        put_field(model, random_below(&model->seed, 1000));
    model->stamped = model->time;
}

static void synchronize(struct etm_model *model, bool is_start)
{
    bool is_first = !model->trace.count;
    finish(model);
    if (!is_start || is_first || by_chance(model)) {
        etm_model_put(model, 0, 8);
        etm_model_put(model, 0x80000000, 4);
        /* Trace info: cycles are counted, some elements may be in flight, and the threshold is 16. */
        add_elements(model, is_first && model->options.commits_in_counts ? 3 : 0);
        etm_model_put(model, 0x1000010d01 | (uint64_t)model->uncommitted << 24, 5);
        memset(model->addresses, 0, sizeof model->addresses);
        memset(model->is_t32, 0, sizeof model->is_t32);
        put_timestamp(model, true);
    }
    if (is_start)
        etm_model_put(model, 0x04, 1);
    if (by_chance(model)) {
        target(model, true);
    } else {
        etm_model_put(model, 0x81, 1);
        put_context(model);
        target(model, false);
    }
}

static void chatter(struct etm_model *model)
{
    flush(model);
    switch (random_below(&model->seed, 8)) {
    case 0:
        etm_model_put(model, 0x71, 1); /* an event */
        break;
    case 1:
        if (model->options.commits_in_counts)
            break;
        etm_model_put(model, 0x02850e, 3); /* the three formats of cycle count */
        etm_model_put(model, 0x050c, 2);
        etm_model_put(model, 0x12, 1);
        break;
    case 2:
        if (!model->options.speculates)
            break;
        etm_model_put(model, 0x032efd, 3); /* three atoms, which are cancelled */
        add_elements(model, 3);
        model->uncommitted -= 3;
        break;
    default:
        put_timestamp(model, false);
    }
}

static void exception(struct etm_model *model, bool is_syscall, bool is_at_target)
{
    flush(model);
    etm_model_put(model, 0x06, 1);
    etm_model_put(model, (is_syscall ? 2U : 14U) << 1 | (is_at_target ? 0x40 : 1), 1);
    put_address(model, plain_headers);
    add_elements(model, 1);
}

const struct etm_writer etm4_writer = {synchronize, atom, target, chatter, exception, finish};
