#include "frames.h"

#include "base/hash.h"

#include <dwarf.h>

enum {
    ENCODING_FORMAT = 0x0f,
    ENCODING_BASE = 0x70,
    CIE_IS_SIGNAL = 1 << 8, /* beside the encoding */
    CIE_IS_KNOWN = 1 << 9,
};

/* A cursor that knows the address of what it reads. */
struct frame_reader {
    struct cursor cursor;
    const uint8_t *base;
    uint64_t address; /* of `base` */
    bool is_64;
};

static uint64_t read_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (uint32_t shift = 7; shift <= 70; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << (shift - 7);
        if (!(byte & 0x80))
            return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
    }
    cursor->overrun = true;
    return 0;
}

static uint64_t read_number(struct frame_reader *reader, uint8_t encoding)
{
    struct cursor *cursor = &reader->cursor;
    switch (encoding & ENCODING_FORMAT) {
    case DW_EH_PE_absptr:
        return reader->is_64 ? cursor_u64(cursor) : cursor_u32(cursor);
    case DW_EH_PE_uleb128:
    case DW_EH_PE_sleb128:
        return read_leb(cursor, encoding & DW_EH_PE_signed);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor->overrun = true;
        return 0;
    }
}

static uint64_t read_pointer(struct frame_reader *reader, uint8_t encoding)
{
    uint64_t place = reader->address + (uint64_t)(reader->cursor.at - reader->base);
    uint64_t value = read_number(reader, encoding);
    if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
        value += place;
    else if (encoding & ENCODING_BASE)
        reader->cursor.overrun = true;
    return reader->is_64 ? value : (uint32_t)value;
}

/* What the entries that use a CIE need of it, or 0. */
static uint32_t read_cie(struct frame_reader *reader)
{
    struct cursor *cursor = &reader->cursor;
    uint8_t version = cursor_u8(cursor);
    const char *augmentation = cursor_string(cursor);
    read_leb(cursor, false); /* code alignment */
    read_leb(cursor, true);  /* data alignment */
    if (version == 1)        /* return address column */
        cursor_u8(cursor);
    else
        read_leb(cursor, false);

    uint32_t encoding = DW_EH_PE_absptr, flags = CIE_IS_KNOWN;
    for (const char *letter = augmentation; *augmentation == 'z' && *letter; letter++)
        if (*letter == 'z')
            read_leb(cursor, false);
        else if (*letter == 'L')
            cursor_u8(cursor);
        else if (*letter == 'P')
            read_number(reader, cursor_u8(cursor));
        else if (*letter == 'R')
            encoding = cursor_u8(cursor);
        else if (*letter == 'S')
            flags |= CIE_IS_SIGNAL;
    return cursor->overrun ? 0 : encoding | flags;
}

static void read_fde(struct frames *frames, struct frame_reader *reader, uint32_t cie, uint64_t offset)
{
    uint64_t start = read_pointer(reader, (uint8_t)cie), size = read_number(reader, (uint8_t)cie);
    if (size && !reader->cursor.overrun)
        VEC_PUSH(frames->entries,
                 (struct range){start, range_size(size), cie & CIE_IS_SIGNAL ? FRAME_IS_SIGNAL : 0,
                                .number = offset});
}

struct frames *frames_create(struct cursor section, uint64_t address, bool is_64)
{
    struct frames *frames = NEW(struct frames);
    *frames = (struct frames){.section = section, .address = address};
    struct table cies = {0};
    for (struct cursor rest = section; cursor_left(&rest);) {
        uint64_t offset = (uint64_t)(rest.at - section.at);
        uint32_t length = cursor_u32(&rest);
        struct frame_reader reader = {cursor_part(&rest, length), section.at, address, is_64};
        if (!length || rest.overrun)
            break;
        uint32_t to_cie = cursor_u32(&reader.cursor), cie;
        if (!to_cie && (cie = read_cie(&reader)))
            table_put(&cies, offset, 0)->number = cie;
        else if (to_cie && (cie = (uint32_t)table_get(&cies, offset + sizeof length - to_cie, 0).number))
            read_fde(frames, &reader, cie, offset);
    }
    table_deinit(&cies);
    ranges_sort(&frames->entries);
    return frames;
}

void frames_destroy(struct frames *frames)
{
    if (frames)
        VEC_FREE(frames->entries);
    free(frames);
}

/* For a file without section headers: .eh_frame_hdr points at the section. */
static uint64_t address_from_header(const struct binary *binary, bool is_64)
{
    GElf_Phdr header;
    if (!binary_program_header(binary, PT_GNU_EH_FRAME, &header))
        return UINT64_MAX;
    struct cursor cursor = binary_at(binary, header.p_vaddr);
    struct frame_reader reader = {cursor, cursor.at, header.p_vaddr, is_64};
    const uint8_t *start = cursor_take(&reader.cursor, 4); /* the version, and three encodings */
    return start ? read_pointer(&reader, start[1]) : UINT64_MAX;
}

struct frames *binary_frames(struct binary *binary)
{
    if (binary->frames)
        return binary->frames;
    bool is_64 = binary->header.e_ident[EI_CLASS] == ELFCLASS64;
    const struct section *section = binary_section(binary, ".eh_frame");
    uint64_t address = section ? section->header.sh_addr : address_from_header(binary, is_64);
    struct cursor contents = binary_at(binary, address);
    if (section)
        contents = cursor_part(&contents, section->header.sh_size);
    return binary->frames = frames_create(contents, address, is_64);
}
