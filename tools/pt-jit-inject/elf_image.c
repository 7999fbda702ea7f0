#include "elf_image.h"

#include <gelf.h>

#define SECTION_NAMES "\0.text\0.note.gnu.build-id\0.symtab\0.strtab\0.shstrtab"

enum section {
    SECTION_TEXT = 1,
    SECTION_NOTE,
    SECTION_SYMBOLS,
    SECTION_STRINGS,
    SECTION_NAME_TABLE,
    SECTION_COUNT,
};

struct build_id_note {
    Elf32_Nhdr head;
    char owner[sizeof ELF_NOTE_GNU];
    uint8_t id[ELF_IMAGE_BUILD_ID_SIZE];
};

struct section_plan {
    GElf_Shdr header;
    Elf_Type type;
    const void *data;
    size_t size;
};

static bool add_sections(Elf *elf, const struct section_plan plans[SECTION_COUNT])
{
    const char *names = SECTION_NAMES, *name = names + 1;
    for (size_t i = SECTION_TEXT; i < SECTION_COUNT; i++, name += strlen(name) + 1) {
        Elf_Scn *section = elf_newscn(elf);
        Elf_Data *data = section ? elf_newdata(section) : NULL;
        GElf_Shdr header = plans[i].header;
        header.sh_name = (GElf_Word)(name - names);
        if (!data || !gelf_update_shdr(section, &header))
            return false;
        data->d_buf = (void *)plans[i].data;
        data->d_size = plans[i].size;
        data->d_type = plans[i].type;
        data->d_align = header.sh_addralign;
    }
    return true;
}

static bool add_segment(Elf *elf, int index, GElf_Word type, GElf_Word flags, enum section section)
{
    GElf_Shdr header;
    return gelf_getshdr(elf_getscn(elf, section), &header) &&
           gelf_update_phdr(elf, index,
                            &(GElf_Phdr){.p_type = type,
                                         .p_flags = flags,
                                         .p_offset = header.sh_offset,
                                         .p_vaddr = header.sh_addr,
                                         .p_paddr = header.sh_addr,
                                         .p_filesz = header.sh_size,
                                         .p_memsz = header.sh_size,
                                         .p_align = header.sh_addralign});
}

static bool add_header(Elf *elf, const struct elf_image *image)
{
    GElf_Ehdr header;
    if (!gelf_newehdr(elf, image->is_32_bit ? ELFCLASS32 : ELFCLASS64) || !gelf_getehdr(elf, &header))
        return false;
    header.e_ident[EI_DATA] = ELFDATA2LSB;
    header.e_type = ET_DYN;
    header.e_machine = image->machine;
    header.e_version = EV_CURRENT;
    header.e_entry = image->address;
    header.e_shstrndx = SECTION_NAME_TABLE;
    return gelf_update_ehdr(elf, &header) && gelf_newphdr(elf, 2);
}

/* The code keeps the address that it ran at, so that a disassembler shows its true branch targets. */
static bool fill(Elf *elf, const struct elf_image *image, const char *strings)
{
    struct build_id_note note = {{sizeof note.owner, sizeof note.id, NT_GNU_BUILD_ID}, ELF_NOTE_GNU, {0}};
    memcpy(note.id, image->build_id, sizeof note.id);
    GElf_Sym symbols[2] = {0};
    const struct section_plan plans[SECTION_COUNT] = {
        [SECTION_TEXT] = {{.sh_type = SHT_PROGBITS,
                           .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                           .sh_addr = image->address,
                           .sh_addralign = 1},
                          ELF_T_BYTE,
                          image->bytes,
                          image->size},
        [SECTION_NOTE] = {{.sh_type = SHT_NOTE, .sh_addralign = 4}, ELF_T_BYTE, &note, sizeof note},
        [SECTION_SYMBOLS] =
            {{.sh_type = SHT_SYMTAB, .sh_link = SECTION_STRINGS, .sh_info = 1, .sh_addralign = 8},
             ELF_T_SYM,
             symbols,
             gelf_fsize(elf, ELF_T_SYM, COUNT_OF(symbols), EV_CURRENT)},
        [SECTION_STRINGS] = {{.sh_type = SHT_STRTAB, .sh_addralign = 1},
                             ELF_T_BYTE,
                             strings,
                             strlen(strings + 1) + 2},
        [SECTION_NAME_TABLE] = {{.sh_type = SHT_STRTAB, .sh_addralign = 1},
                                ELF_T_BYTE,
                                SECTION_NAMES,
                                sizeof SECTION_NAMES},
    };
    GElf_Sym function = {.st_name = 1,
                         .st_info = GELF_ST_INFO(STB_GLOBAL, STT_FUNC),
                         .st_shndx = SECTION_TEXT,
                         .st_value = image->address,
                         .st_size = image->size};
    return add_sections(elf, plans) &&
           gelf_update_sym(elf_getdata(elf_getscn(elf, SECTION_SYMBOLS), NULL), 1, &function) &&
           elf_update(elf, ELF_C_NULL) >= 0 && add_segment(elf, 0, PT_LOAD, PF_R | PF_X, SECTION_TEXT) &&
           add_segment(elf, 1, PT_NOTE, PF_R, SECTION_NOTE) && elf_update(elf, ELF_C_WRITE) >= 0;
}

bool elf_image_write(const struct elf_image *image, int fd, struct err *err)
{
    elf_version(EV_CURRENT);
    char *strings = mem_format("%c%s", 0, image->name);
    Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
    bool is_written =
        (elf && add_header(elf, image) && fill(elf, image, strings)) || err_set(err, "%s", elf_errmsg(-1));
    elf_end(elf);
    free(strings);
    return is_written;
}
