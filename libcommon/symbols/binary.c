#include "binary.h"

#include "debuginfo.h"
#include "frames.h"
#include "functions.h"

const struct segment_entry *segments_find(const struct segments *segments, uint64_t offset)
{
    VEC_EACH (segment, *segments)
        if (offset - segment->offset < segment->size)
            return segment;
    return NULL;
}

bool segments_address(const struct segments *segments, uint64_t offset, uint64_t *address)
{
    const struct segment_entry *segment = segments_find(segments, offset);
    if (segment)
        *address = offset - segment->offset + segment->address;
    return segment;
}

bool segments_offset(const struct segments *segments, uint64_t address, uint64_t *offset)
{
    VEC_EACH (segment, *segments)
        if (address - segment->address < segment->size) {
            *offset = address - segment->address + segment->offset;
            return true;
        }
    return false;
}

struct build_id build_id_from(const uint8_t *bytes, size_t size)
{
    struct build_id id = {.size = (uint8_t)MIN(size, BUILD_ID_MAX)};
    if (size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

struct build_id build_id_in_notes(struct cursor notes)
{
    notes = cursor_part(&notes, MIN(cursor_left(&notes), NOTES_LIMIT));
    while (cursor_left(&notes)) {
        uint64_t name_size = cursor_u32(&notes), size = cursor_u32(&notes), type = cursor_u32(&notes);
        const uint8_t *name = cursor_take(&notes, (name_size + 3) / 4 * 4), *id = cursor_take(&notes, size);
        if (!notes.overrun && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
            memcmp(name, ELF_NOTE_GNU, name_size) == 0)
            return build_id_from(id, size);
        cursor_take(&notes, -size % 4);
    }
    return (struct build_id){0};
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return a->size && b->size && memcmp(a->bytes, b->bytes, BUILD_ID_MAX) == 0;
}

static struct cursor part(const struct binary *binary, uint64_t offset, uint64_t size)
{
    struct cursor whole = cursor_over(binary->data, binary->size);
    whole.swap = binary->header.e_ident[EI_DATA] == ELFDATA2MSB;
    cursor_take(&whole, offset);
    return cursor_part(&whole, size);
}

struct cursor binary_contents(const struct binary *binary, const struct section *section)
{
    if (!section || section->header.sh_type == SHT_NOBITS)
        return part(binary, 0, 0);
    return part(binary, section->header.sh_offset, section->header.sh_size);
}

struct cursor binary_at(const struct binary *binary, uint64_t address)
{
    VEC_EACH (segment, binary->segments) {
        uint64_t into = address - segment->address;
        if (into < segment->size && !binary->is_debug_only)
            return part(binary, segment->offset + into, segment->size - into);
    }
    return part(binary, 0, 0);
}

const struct section *binary_section(const struct binary *binary, const char *name)
{
    VEC_EACH (section, binary->sections)
        if (strcmp(section->name, name) == 0)
            return section;
    return NULL;
}

const struct section *binary_section_of_type(const struct binary *binary, uint32_t type)
{
    VEC_EACH (section, binary->sections)
        if (section->header.sh_type == type)
            return section;
    return NULL;
}

bool binary_program_header(const struct binary *binary, uint32_t type, GElf_Phdr *header)
{
    for (int i = 0; gelf_getphdr(binary->elf, i, header); i++)
        if (header->p_type == type)
            return true;
    return false;
}

bool binary_has_lines(const struct binary *binary)
{
    /* The DWARF of a module means nothing before it is relocated. */
    return binary->header.e_type != ET_REL &&
           (binary_section(binary, ".debug_line") || binary_section(binary, ".zdebug_line"));
}

static void read_sections(struct binary *binary)
{
    size_t names;
    if (elf_getshdrstrndx(binary->elf, &names) < 0)
        return;
    struct section section;
    while ((section.scn = elf_getscn(binary->elf, binary->sections.count)) &&
           gelf_getshdr(section.scn, &section.header)) {
        section.name = elf_strptr(binary->elf, names, section.header.sh_name) ?: "";
        VEC_PUSH(binary->sections, section);
        if (section.header.sh_type == SHT_NOTE && !binary->build_id.size)
            binary->build_id = build_id_in_notes(binary_contents(binary, &section));
    }
    const struct section *text = binary_section(binary, ".text");
    binary->is_debug_only = text && text->header.sh_type == SHT_NOBITS;
}

/* The least number from `least` up that equals `like` modulo `alignment`. */
static uint64_t next_congruent(uint64_t least, uint64_t like, uint64_t alignment)
{
    return least + (like - least) % MAX(alignment, 1);
}

static void read_segments(struct binary *binary)
{
    GElf_Phdr header;
    uint64_t end = 0;
    for (int i = 0; binary->segments.count < SEGMENT_LIMIT && gelf_getphdr(binary->elf, i, &header); i++) {
        if (header.p_type == PT_NOTE && !binary->build_id.size)
            binary->build_id = build_id_in_notes(part(binary, header.p_offset, header.p_filesz));
        if (header.p_type != PT_LOAD)
            continue;
        struct segment_entry segment = {header.p_offset, header.p_filesz, header.p_vaddr};
        if (binary->is_debug_only) {
            /* The offsets went with the code. Linkers pack segments as closely as their alignment allows. */
            segment.offset = next_congruent(end, header.p_vaddr, header.p_align);
            segment.size = header.p_memsz;
            end = segment.offset + segment.size;
        }
        VEC_PUSH(binary->segments, segment);
    }
}

/* The kernel lays out a module's lasting code sections one after another, from the module's start. */
static void place_module(struct binary *binary)
{
    uint64_t end = 0;
    VEC_EACH (section, binary->sections) {
        if (strncmp(section->name, ".init", strlen(".init")) == 0)
            section->header.sh_flags &= ~(uint64_t)SHF_EXECINSTR;
        if (section->header.sh_flags & SHF_EXECINSTR) {
            section->header.sh_addr = next_congruent(end, 0, section->header.sh_addralign);
            end = section->header.sh_addr + section->header.sh_size;
        }
    }
}

static struct binary *finish_opening(struct binary *binary)
{
    if (!binary->elf || !gelf_getehdr(binary->elf, &binary->header) ||
        !(binary->data = (const uint8_t *)elf_rawfile(binary->elf, &binary->size))) {
        binary_destroy(binary);
        return NULL;
    }
    read_sections(binary);
    read_segments(binary);
    if (binary->header.e_type == ET_REL)
        place_module(binary);
    return binary;
}

struct binary *binary_open(int fd)
{
    elf_version(EV_CURRENT);
    struct binary *binary = NEW(struct binary);
    binary->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    /* Where the file could not be mapped, libelf must not go on to read all of it. */
    elf_cntl(binary->elf, ELF_C_FDDONE);
    return finish_opening(binary);
}

struct binary *binary_adopt(struct bytes *bytes)
{
    elf_version(EV_CURRENT);
    struct binary *binary = NEW(struct binary);
    if (!file_is_packed(bytes->at, bytes->count)) {
        binary->owned = *bytes;
    } else {
        if (!file_unpack(bytes->at, bytes->count, &binary->owned))
            binary->owned.count = 0;
        VEC_FREE(*bytes);
    }
    *bytes = (struct bytes){0};
    if (binary->owned.count)
        binary->elf = elf_memory((char *)binary->owned.at, binary->owned.count);
    return finish_opening(binary);
}

void binary_destroy(struct binary *binary)
{
    if (!binary)
        return;
    functions_destroy(binary->functions);
    frames_destroy(binary->frames);
    frames_destroy(binary->debug_frames);
    free(binary->go_table);
    debug_info_destroy(binary->debug_info);
    elf_end(binary->elf);
    VEC_FREE(binary->owned);
    VEC_FREE(binary->segments);
    VEC_FREE(binary->sections);
    free(binary);
}
