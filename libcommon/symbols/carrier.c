#include "symbols/carrier.h"

#include "base/tool.h"
#include "lines.h"
#include "parcel.h"

enum {
    WITH_ANY = SYMBOLS_WITH_CODE | SYMBOLS_WITH_LINES | SYMBOLS_WITH_INLINES | SYMBOLS_WITH_UNUSED,
};

struct shipment {
    struct carrier *carrier;
    struct image *image;
    struct parcel parcel;
    uint32_t with;                /* what travels, of what can be had */
    struct ranges lines, inlines; /* those that were added */
    bool is_queued;
};

struct carrier {
    struct symbols *symbols;
    uint32_t wanted;
    struct courier courier;
    struct table shipments; /* by image */
    struct table done;      /* a struct symbol and an enum job */
    VEC(struct shipment *) queue;
    struct line_span span;
    struct bytes code;
};

enum job {
    JOB_NAME,
    JOB_BODY,
};

struct carrier *carrier_create(struct symbols *symbols, uint32_t wanted,
                               void (*emit)(void *context, const struct rec *rec), void *context)
{
    struct carrier *carrier = NEW(struct carrier);
    *carrier = (struct carrier){.symbols = symbols, .wanted = wanted, .courier = {emit, context, {0}}};
    return carrier;
}

void carrier_flush(struct carrier *carrier)
{
    VEC_EACH (shipment, carrier->queue) {
        parcel_send(&(*shipment)->parcel);
        (*shipment)->is_queued = false;
    }
    carrier->queue.count = 0;
}

void carrier_destroy(struct carrier *carrier)
{
    carrier_flush(carrier);
    for (size_t i = 0; i < carrier->shipments.capacity; i++) {
        struct shipment *shipment = carrier->shipments.slots[i].value.pointer;
        if (shipment) {
            VEC_FREE(shipment->lines);
            VEC_FREE(shipment->inlines);
        }
        free(shipment);
    }
    table_deinit(&carrier->shipments);
    table_deinit(&carrier->done);
    VEC_FREE(carrier->queue);
    VEC_FREE(carrier->span.lines);
    VEC_FREE(carrier->code);
    VEC_FREE(carrier->courier.record);
    free(carrier);
}

static bool is_first_time(struct carrier *carrier, const struct symbol *symbol, enum job job)
{
    return !table_put(&carrier->done, (uintptr_t)symbol, job)->number++;
}

static void add_name(void *context, const struct symbol *symbol)
{
    struct shipment *shipment = context;
    const char *name = ((const struct function_name *)symbol)->mangled;
    if (!is_first_time(shipment->carrier, symbol, JOB_NAME) || shipment->image->kind == IMAGE_KSYMBOL)
        return;
    const struct range *carried = ranges_find(&shipment->image->symbols->names, symbol->offset);
    if (!carried || (*name && !*carried->name))
        parcel_add_name(&shipment->parcel, symbol->offset, symbol->size, name);
}

/* Returns where the lines at `offset` end. */
static uint64_t add_lines(struct shipment *shipment, uint64_t offset, bool inlines)
{
    struct image_symbols *state = shipment->image->symbols;
    struct ranges *added = inlines ? &shipment->inlines : &shipment->lines;
    const struct range *known =
        ranges_find(added, offset) ?: ranges_find(inlines ? &state->inlines : &state->lines, offset);
    if (known)
        return known->start + known->size;
    struct line_span *span = &shipment->carrier->span;
    local_lines(shipment->carrier->symbols, shipment->image, offset, inlines, span);
    if (span->lines.count) {
        VEC_PUSH(*added, (struct range){.start = span->start, .size = range_size(span->end - span->start)});
        parcel_add_lines(&shipment->parcel, span->start, span->end - span->start, span->lines.at,
                         span->lines.count, inlines);
    }
    return span->end;
}

static void add_row(void *context, const struct line_row *row)
{
    add_lines(context, row->offset, false);
}

static void add_code(struct shipment *shipment, uint64_t offset, uint64_t size)
{
    struct carrier *carrier = shipment->carrier;
    size_t available;
    if (image_carried(shipment->image, offset, &available) && available >= size)
        return;
    struct err ignored;
    carrier->code.count = 0;
    for (const uint8_t *bytes; carrier->code.count < size &&
                               (bytes = local_code(carrier->symbols, shipment->image,
                                                   offset + carrier->code.count, &available, &ignored));)
        bytes_append(&carrier->code, bytes, MIN(available, size - carrier->code.count));
    parcel_send_code(&shipment->parcel, offset, carrier->code.at, carrier->code.count);
}

/* All that a listing of the function shows. */
static void add_body(struct shipment *shipment, const struct symbol *symbol)
{
    add_code(shipment, symbol->offset, symbol->size);
    if (shipment->with & SYMBOLS_WITH_LINES)
        for (uint64_t at = symbol->offset; at - symbol->offset < symbol->size;)
            at = add_lines(shipment, at, false);
}

/* Which of SYMBOLS_HAD_* this machine could give. Nothing is downloaded just to learn that. */
static uint32_t survey(struct carrier *carrier, struct image *image)
{
    struct symbols *symbols = carrier->symbols;
    symbols->is_offline = !(carrier->wanted & SYMBOLS_WITH_CODE);
    const struct binary *file = image->kind == IMAGE_MODULE ? NULL : image_file(symbols, image);
    bool has_code =
        (file && !file->is_debug_only) || (image_is_kernel(image) && image_has_core(symbols, image));
    symbols->is_offline = !(carrier->wanted & SYMBOLS_WITH_LINES);
    const struct binary *debug = image_debug_file(symbols, image);
    symbols->is_offline = false;
    return (has_code ? SYMBOLS_HAD_CODE : 0U) | (debug && binary_has_lines(debug) ? SYMBOLS_HAD_LINES : 0U);
}

/* Settles what travels for the image, and says so in the stream unless it already does. */
static void describe(struct shipment *shipment)
{
    struct symbols *symbols = shipment->carrier->symbols;
    struct image *image = shipment->image;
    const struct image_symbols *state = image_state(symbols, image);
    enum symbols_problem problem = image_problem(symbols, image);
    uint32_t had = survey(shipment->carrier, image), wanted = shipment->carrier->wanted;
    if (!(had & SYMBOLS_HAD_CODE))
        note_lacking(symbols, image, SYMBOLS_HAD_CODE, wanted & SYMBOLS_WITH_CODE);
    if (!(had & SYMBOLS_HAD_LINES) && (wanted & SYMBOLS_WITH_LINES))
        note_lacking(symbols, image, SYMBOLS_HAD_LINES, wanted & WITH_ANY & ~(uint32_t)SYMBOLS_WITH_CODE);

    /* What an earlier run promised for each address must hold for those that this one adds. */
    shipment->with = wanted | (state->flags & WITH_ANY);
    if (!(had & SYMBOLS_HAD_CODE))
        shipment->with &= ~(uint32_t)SYMBOLS_WITH_CODE;
    if (!(had & SYMBOLS_HAD_LINES))
        shipment->with &= ~(uint32_t)(SYMBOLS_WITH_LINES | SYMBOLS_WITH_INLINES);
    if ((shipment->with & SYMBOLS_WITH_UNUSED) && local_problem(symbols, image) > PROBLEM_STRIPPED)
        shipment->with &= ~(uint32_t)SYMBOLS_WITH_UNUSED;

    struct parcel *parcel = &shipment->parcel;
    uint32_t flags = state->flags | SYMBOLS_SOUGHT | had | shipment->with;
    if (flags == state->flags && problem == state->problem)
        return;
    parcel->flags = flags;
    parcel->problem = problem;
    if (!image_is_kernel(image) && image_file(symbols, image))
        parcel->segments = &state->origin->file->segments;
    if (problem > PROBLEM_STRIPPED)
        tool_warn("no names for %s: %s", image->kind == IMAGE_FILE ? image->name : image->short_name,
                  problem_text(problem));
}

/* What travels for the image as a whole. */
static void add_whole(struct shipment *shipment)
{
    struct symbols *symbols = shipment->carrier->symbols;
    struct image *image = shipment->image;
    uint32_t with = shipment->with;
    /* A listing names the functions that its code calls, and takes the instruction set from the ELF header.
     */
    if (with & (SYMBOLS_WITH_UNUSED | SYMBOLS_WITH_CODE))
        local_functions(symbols, image, add_name, shipment);
    if ((with & SYMBOLS_WITH_CODE) && !image_is_kernel(image))
        add_code(shipment, 0,
                 image->kind == IMAGE_VDSO ? image->symbols->origin->file->size : sizeof(Elf64_Ehdr));
    if ((with & SYMBOLS_WITH_UNUSED) && (with & SYMBOLS_WITH_LINES))
        local_rows(symbols, image, add_row, shipment);
}

static struct shipment *shipment_of(struct carrier *carrier, struct image *image)
{
    union table_value *value = table_put(&carrier->shipments, (uintptr_t)image, 0);
    struct shipment *shipment = value->pointer;
    if (!shipment) {
        shipment = value->pointer = NEW(struct shipment);
        *shipment =
            (struct shipment){carrier, image, .parcel = {.courier = &carrier->courier, .image = image}};
        describe(shipment);
        add_whole(shipment);
    }
    if (!shipment->is_queued)
        VEC_PUSH(carrier->queue, shipment);
    shipment->is_queued = true;
    return shipment;
}

uint64_t carrier_add(struct carrier *carrier, struct image *image, uint64_t offset)
{
    /* All that is known of these is in the stream. */
    if (image->kind == IMAGE_ANON || image->kind == IMAGE_JIT || image->kind == IMAGE_MEMORY)
        return UINT64_MAX;
    struct shipment *shipment = shipment_of(carrier, image);
    const struct symbol *symbol = symbols_find(carrier->symbols, image, offset);
    if (symbol)
        add_name(shipment, symbol);
    if (symbol && (shipment->with & SYMBOLS_WITH_CODE) && is_first_time(carrier, symbol, JOB_BODY))
        add_body(shipment, symbol);

    uint64_t end = symbol ? symbol->offset + symbol->size : offset + 1;
    if (!(shipment->with & SYMBOLS_WITH_LINES))
        return end;
    uint64_t lines_end = add_lines(shipment, offset, shipment->with & SYMBOLS_WITH_INLINES);
    return MIN(end, lines_end);
}
