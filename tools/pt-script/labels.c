/* The same few names fill most of a listing, so each is escaped and laid out once. */
#include "listing.h"

#define UNKNOWN "[unknown]"

static struct snippet keep_scratch(struct listing *listing)
{
    struct snippet made = snippet_of(&listing->scratch);
    listing->scratch.buffer.count = 0;
    return (struct snippet){arena_copy(&listing->arena, made.text, made.size), made.size};
}

struct snippet label_name(struct listing *listing, const char *name)
{
    union table_value *value = table_put(&listing->names, (uintptr_t)name, 0);
    if (UNLIKELY(!value->pointer)) {
        out_escaped(&listing->scratch, name, listing->escape);
        struct snippet *snippet = ARENA_NEW(&listing->arena, struct snippet);
        *snippet = keep_scratch(listing);
        value->pointer = snippet;
    }
    return *(const struct snippet *)value->pointer;
}

static const char *image_label(const struct image *image)
{
    if (!image || !*image->name)
        return UNKNOWN;
    return image->kind == IMAGE_KERNEL ? image->short_name : image->name;
}

static size_t find_lines(struct listing *listing, const struct place *place, bool inlines,
                         const struct source_line **lines)
{
    return place->image
               ? symbols_lines(listing->profile->symbols, place->image, place->offset, inlines, lines)
               : 0;
}

/* Without a line, the place in its image, as perf has it. */
static void put_source(struct listing *listing, const struct place *place, const struct source_line *source)
{
    struct out *out = &listing->scratch;
    if (source) {
        const char *slash = listing->options.full_paths ? NULL : strrchr(source->file, '/');
        out_escaped(out, slash ? slash + 1 : source->file, listing->escape);
        out_char(out, ':');
        out_decimal(out, source->line, 0, 0);
    } else if (place->image) {
        out_escaped(out, place->image->short_name, listing->escape);
        out_char(out, '[');
        out_hex(out, place->offset, 0, 0);
        out_char(out, ']');
    } else {
        out_text(out, "??:0");
    }
}

static void put_part(struct listing *listing, const struct place *place, uint32_t part, bool is_return)
{
    struct out *out = &listing->scratch;
    const struct source_line *lines;
    if (part == LABEL_SYM) {
        out_escaped(out, place->symbol ? place->symbol->name : UNKNOWN, listing->escape);
    } else if (part == LABEL_SYMOFF && place->symbol) {
        out_text(out, "0x");
        out_hex(out, place->offset + is_return - place->symbol->offset, 0, 0);
    } else if (part == LABEL_DSO) {
        out_escaped(out, image_label(place->image), listing->escape);
    } else if (part == LABEL_SRCLINE) {
        put_source(listing, place, find_lines(listing, place, false, &lines) ? lines : NULL);
    }
}

/* " NAME+0xDISTANCE (IMAGE)", or for a function that is inlined there, " NAME+0xDISTANCE (inlined)". */
static void put_code(struct listing *listing, const struct place *place, uint32_t parts, const char *inlined)
{
    struct out *out = &listing->scratch;
    if (parts & LABEL_SYM) {
        out_char(out, ' ');
        if (inlined)
            out_escaped(out, inlined, listing->escape);
        else
            put_part(listing, place, LABEL_SYM, false);
        out_text(out, (parts & LABEL_SYMOFF) && place->symbol ? "+" : "");
        put_part(listing, place, parts & LABEL_SYMOFF, parts & LABEL_RETURN);
    }
    if (inlined) {
        out_text(out, " (inlined)");
    } else if (parts & LABEL_DSO) {
        out_text(out, " (");
        put_part(listing, place, LABEL_DSO, false);
        out_char(out, ')');
    }
}

/* Like perf, a chain gives offsets in images, which are what addr2line wants; the kernel's are addresses. */
static void put_frames(struct listing *listing, const struct place *place, uint32_t parts)
{
    struct out *out = &listing->scratch;
    const struct source_line *lines = NULL;
    size_t count = listing->options.inlines || (parts & LABEL_SRCLINE)
                       ? find_lines(listing, place, listing->options.inlines, &lines)
                       : 0;
    for (size_t i = 0; i < MAX(count, 1); i++) {
        out_char(out, '\t');
        out_hex(out, place->offset + !!(parts & LABEL_RETURN), ADDRESS_WIDTH, ' ');
        put_code(listing, place, parts, i + 1 < count ? lines[i].inlined : NULL);
        if (parts & LABEL_SRCLINE) {
            out_text(out, "\n  ");
            put_source(listing, place, count ? &lines[i] : NULL);
        }
        out_char(out, '\n');
    }
}

struct snippet label_make(struct listing *listing, const struct place *place, uint32_t parts,
                          uint64_t address)
{
    VEC_EXTEND(listing->labels[parts], (size_t)place->index + 1);
    struct place_label *label = &listing->labels[parts].at[place->index];
    label->address = address;
    if (parts & LABEL_ADDRESS)
        out_hex(&listing->scratch, address, ADDRESS_WIDTH, ' ');
    if (label->snippet.text) {
        /* Another process has the place at another address. */
        memcpy((char *)label->snippet.text, snippet_of(&listing->scratch).text,
               listing->scratch.buffer.count);
        listing->scratch.buffer.count = 0;
        return label->snippet;
    }
    if (listing->options.format != FORMAT_TEXT || parts == LABEL_SRCLINE)
        put_part(listing, place, parts & ~(uint32_t)LABEL_RETURN, parts & LABEL_RETURN);
    else if (parts & LABEL_FRAME)
        put_frames(listing, place, parts);
    else
        put_code(listing, place, parts, NULL);
    return label->snippet = keep_scratch(listing);
}

void labels_deinit(struct listing *listing)
{
    for (size_t i = 0; i < LABEL_VARIANTS; i++)
        VEC_FREE(listing->labels[i]);
    table_deinit(&listing->names);
    arena_deinit(&listing->arena);
}
