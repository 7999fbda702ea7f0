#include "frames.h"

#include "base/hash.h"
#include "leb.h"

#include <dwarf.h>

enum {
    ENCODING_FORMAT = 0x0f,
    ENCODING_BASE = 0x70,
    CIE_IS_SIGNAL = 1 << 8, /* beside the encoding */
    CIE_IS_KNOWN = 1 << 9,
    CIE_HAS_DATA = 1 << 10, /* it and its entries have augmentation data, after its size */
    OPCODE_LOW_BITS = 0x3f,
};

/* A cursor that knows the address of what it reads. */
struct frame_reader {
    struct cursor cursor;
    const uint8_t *base;
    uint64_t address; /* of `base` */
    bool is_64;
    uint64_t return_column; /* of the CIE that was read */
};

static uint64_t read_number(struct frame_reader *reader, uint8_t encoding)
{
    struct cursor *cursor = &reader->cursor;
    switch (encoding & ENCODING_FORMAT) {
    case DW_EH_PE_absptr:
        return reader->is_64 ? cursor_u64(cursor) : cursor_u32(cursor);
    case DW_EH_PE_uleb128:
    case DW_EH_PE_sleb128:
        return cursor_leb(cursor, encoding & DW_EH_PE_signed);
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

/* What the entries that use a CIE need of it, or 0. Leaves the cursor at its instructions. */
static uint32_t read_cie(struct frame_reader *reader)
{
    struct cursor *cursor = &reader->cursor;
    uint8_t version = cursor_u8(cursor);
    const char *augmentation = cursor_string(cursor);
    cursor_leb(cursor, false); /* code alignment */
    cursor_leb(cursor, true);  /* data alignment */
    reader->return_column = version == 1 ? cursor_u8(cursor) : cursor_leb(cursor, false);
    if (cursor->overrun)
        return 0;
    if (*augmentation != 'z')
        return *augmentation ? 0 : DW_EH_PE_absptr | CIE_IS_KNOWN;

    struct frame_reader data = *reader;
    data.cursor = cursor_part(cursor, cursor_leb(cursor, false));
    uint32_t encoding = DW_EH_PE_absptr, flags = CIE_IS_KNOWN | CIE_HAS_DATA;
    for (const char *letter = augmentation; *letter; letter++)
        if (*letter == 'L')
            cursor_u8(&data.cursor);
        else if (*letter == 'P')
            read_number(&data, cursor_u8(&data.cursor));
        else if (*letter == 'R')
            encoding = cursor_u8(&data.cursor);
        else if (*letter == 'S')
            flags |= CIE_IS_SIGNAL;
    return cursor->overrun || data.cursor.overrun ? 0 : encoding | flags;
}

static void read_fde(struct frames *frames, struct frame_reader *reader, uint32_t cie, uint64_t offset)
{
    uint64_t start = read_pointer(reader, (uint8_t)cie), size = read_number(reader, (uint8_t)cie);
    /* Linkers move the entries of discarded functions to address 0. */
    if (start && size && !reader->cursor.overrun)
        VEC_PUSH(frames->entries,
                 (struct range){start, range_size(size), cie & CIE_IS_SIGNAL ? FRAME_IS_SIGNAL : 0,
                                .number = offset});
}

/* Reads what follows the length of the CIE or FDE at `offset`. */
static struct frame_reader reader_at(const struct frames *frames, uint64_t offset)
{
    struct cursor rest = frames->section;
    cursor_take(&rest, offset);
    return (struct frame_reader){.cursor = cursor_part(&rest, cursor_u32(&rest)),
                                 .base = frames->section.at,
                                 .address = frames->address,
                                 .is_64 = frames->is_64};
}

struct frames *frames_create(struct cursor section, uint64_t address, bool is_64)
{
    struct frames *frames = NEW(struct frames);
    *frames = (struct frames){.section = section, .address = address, .is_64 = is_64};
    struct table cies = {0};
    for (struct cursor rest = section; cursor_left(&rest);) {
        uint64_t offset = (uint64_t)(rest.at - section.at);
        uint32_t length = cursor_u32(&rest);
        struct frame_reader reader = reader_at(frames, offset);
        cursor_take(&rest, length);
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

/*
 * The operands of a call frame instruction, by DWARF 5 section 6.4.2: a LEB128 number, a register that is
 * copied, a block, a pointer, or so many bytes.
 */
static const char *operands_of(uint8_t opcode)
{
    static const char *const operands[OPCODE_LOW_BITS + 1] = {
        [DW_CFA_set_loc] = "p",
        [DW_CFA_advance_loc1] = "1",
        [DW_CFA_advance_loc2] = "2",
        [DW_CFA_advance_loc4] = "4",
        [DW_CFA_offset_extended] = "nn",
        [DW_CFA_restore_extended] = "n",
        [DW_CFA_undefined] = "n",
        [DW_CFA_same_value] = "n",
        [DW_CFA_register] = "nr",
        [DW_CFA_def_cfa] = "nn",
        [DW_CFA_def_cfa_register] = "n",
        [DW_CFA_def_cfa_offset] = "n",
        [DW_CFA_def_cfa_expression] = "b",
        [DW_CFA_expression] = "nb",
        [DW_CFA_offset_extended_sf] = "nn",
        [DW_CFA_def_cfa_sf] = "nn",
        [DW_CFA_def_cfa_offset_sf] = "n",
        [DW_CFA_val_offset] = "nn",
        [DW_CFA_val_offset_sf] = "nn",
        [DW_CFA_val_expression] = "nb",
        [DW_CFA_GNU_args_size] = "n",
        [DW_CFA_GNU_negative_offset_extended] = "nn",
    };
    if (opcode <= OPCODE_LOW_BITS)
        return operands[opcode] ?: "";
    return (opcode & ~OPCODE_LOW_BITS) == DW_CFA_offset ? "n" : "";
}

static bool copies_within(struct frame_reader *reader, uint8_t encoding, uint64_t limit)
{
    struct cursor *cursor = &reader->cursor;
    while (cursor_left(cursor) && !cursor->overrun)
        for (const char *operand = operands_of(cursor_u8(cursor)); *operand; operand++)
            if (*operand == 'n')
                cursor_leb(cursor, false);
            else if (*operand == 'b')
                cursor_take(cursor, cursor_leb(cursor, false));
            else if (*operand == 'p')
                read_number(reader, encoding);
            else if (*operand != 'r')
                cursor_take(cursor, (size_t)(*operand - '0'));
            else if (cursor_leb(cursor, false) >= limit)
                return false;
    return !cursor->overrun;
}

bool frames_entry_is_within(const struct frames *frames, const struct range *entry, uint64_t limit)
{
    struct frame_reader fde = reader_at(frames, entry->number);
    struct frame_reader cie = reader_at(frames, entry->number + sizeof(uint32_t) - cursor_u32(&fde.cursor));
    cursor_u32(&cie.cursor);
    const uint32_t traits = read_cie(&cie);
    read_number(&fde, (uint8_t)traits); /* start */
    read_number(&fde, (uint8_t)traits); /* size */
    if (traits & CIE_HAS_DATA)
        cursor_take(&fde.cursor, cursor_leb(&fde.cursor, false));
    return cie.return_column < limit && copies_within(&cie, (uint8_t)traits, limit) &&
           copies_within(&fde, (uint8_t)traits, limit);
}

void frames_destroy(struct frames *frames)
{
    if (!frames)
        return;
    VEC_FREE(frames->entries);
    VEC_FREE(frames->owned);
    free(frames);
}

/* Version 4 has two more bytes after the augmentation, which libunwind does not expect. */
static void downgrade_cie(uint8_t *cie, size_t size)
{
    enum {
        EXTRA_AT = 2,
        EXTRA_SIZE = 2
    };
    if (size < EXTRA_AT + EXTRA_SIZE || cie[0] != 4 || cie[1])
        return;
    cie[0] = 3;
    memmove(cie + EXTRA_AT, cie + EXTRA_AT + EXTRA_SIZE, size - EXTRA_AT - EXTRA_SIZE);
    memset(cie + size - EXTRA_SIZE, DW_CFA_nop, EXTRA_SIZE);
}

/* The two formats differ in how a CIE is marked, and in how an FDE refers to it. */
struct frames *frames_from_debug(struct cursor section, uint64_t address)
{
    struct bytes copy = {0};
    bytes_append(&copy, section.at, cursor_left(&section));
    for (struct cursor rest = cursor_over(copy.at, copy.count), entry;
         entry = cursor_part(&rest, cursor_u32(&rest)), cursor_left(&entry) >= sizeof(uint32_t);) {
        size_t at = (size_t)(entry.at - copy.at);
        uint32_t cie = cursor_u32(&entry), to_cie = cie == DW_CIE_ID_32 ? 0 : (uint32_t)at - cie;
        memcpy(copy.at + at, &to_cie, sizeof to_cie);
        if (!to_cie)
            downgrade_cie(copy.at + at + sizeof to_cie, cursor_left(&entry));
    }
    struct frames *frames = frames_create(cursor_over(copy.at, copy.count), address, true);
    frames->owned = copy;
    return frames;
}

/* For a file without section headers: .eh_frame_hdr points at the section. */
static uint64_t address_from_header(const struct binary *binary, bool is_64)
{
    GElf_Phdr header;
    if (!binary_program_header(binary, PT_GNU_EH_FRAME, &header))
        return UINT64_MAX;
    struct cursor cursor = binary_at(binary, header.p_vaddr);
    struct frame_reader reader = {
        .cursor = cursor, .base = cursor.at, .address = header.p_vaddr, .is_64 = is_64};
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

struct frames *binary_debug_frames(struct binary *binary)
{
    if (binary->debug_frames)
        return binary->debug_frames;
    const struct section *section = binary_section(binary, ".debug_frame");
    if (section && (section->header.sh_flags & SHF_COMPRESSED))
        elf_compress(section->scn, 0, 0);
    const Elf_Data *data = section ? elf_getdata(section->scn, NULL) : NULL;
    bool is_usable = data && data->d_buf && data->d_type == ELF_T_BYTE && data->d_size <= UNPACKED_LIMIT;
    /* It is not loaded anywhere, but libunwind wants it near the code. */
    uint64_t address = binary->segments.count ? binary->segments.at->address & ~UINT64_C(7) : 0;
    return binary->debug_frames = frames_from_debug(
               is_usable ? cursor_over(data->d_buf, data->d_size) : (struct cursor){0}, address);
}
