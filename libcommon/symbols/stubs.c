/* PLT stubs. Each is named after the relocation of the GOT slot that its code jumps through. */
#include "base/hash.h"
#include "functions.h"

enum {
    X86_STUB_SIZE = 16,
    X86_SHORT_STUB_SIZE = 8,
    X86_JUMP_SIZE = 6,
    X86_JUMP_ABSOLUTE = 0x25ff, /* jmp *disp32, which 64-bit code counts from the next instruction */
    X86_JUMP_EBX = 0xa3ff,      /* jmp *disp32(%ebx) */
    X86_BND = 0xf2,
    A64_STUB_SIZE = 16,
    A32_STUB_SIZE = 12,
};
#define X86_ENDBR_MASK UINT32_C(0xfeffffff)
#define X86_ENDBR UINT32_C(0xfa1e0ff3)
#define A64_BTI_C UINT32_C(0xd503245f)
#define A64_ADRP_MASK UINT32_C(0x9f00001f)
#define A64_ADRP_X16 UINT32_C(0x90000010)
#define A64_LDR_MASK UINT32_C(0xffc003ff)
#define A64_LDR_X17_X16 UINT32_C(0xf9400211)
#define A32_ADD_IP_PC UINT32_C(0xe28fc600) /* with 8 bits of immediate, shifted left by 20 */
#define A32_ADD_IP_IP UINT32_C(0xe28cca00) /* shifted left by 12 */
#define A32_LDR_PC_IP UINT32_C(0xe5bcf000)

struct stub_reader {
    struct binary *binary;
    struct table targets; /* the address of a slot, to the name of its function */
};

/* Of a resolver's names, the shortest is the one that callers use: "strlen", not "__strlen_ifunc". */
static const char *function_at(const struct ranges *names, uint64_t address)
{
    const char *name = NULL;
    for (size_t i = ranges_rank(names, address); i-- && names->at[i].start == address;)
        if (!name || strlen(names->at[i].name) < strlen(name))
            name = names->at[i].name;
    return name;
}

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (data->d_type == ELF_T_RELA)
        return gelf_getrela(data, index, relocation);
    if (!gelf_getrel(data, index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

/* With `for_plt`, a relocation without a symbol is an indirect function's, whose addend is its resolver. */
static void read_targets(struct stub_reader *reader, const char *section_name, bool for_plt)
{
    struct binary *binary = reader->binary;
    const struct section *section = binary_section(binary, section_name);
    Elf_Data *data = section ? elf_getdata(section->scn, NULL) : NULL;
    if (!data || !data->d_buf)
        return;
    struct symbol_table table = symbol_table_open(binary, binary_section_of_type(binary, SHT_DYNSYM));
    GElf_Rela relocation;
    for (int i = 0; i < SYMBOL_LIMIT && read_relocation(data, i, &relocation); i++) {
        GElf_Sym symbol;
        size_t index = GELF_R_SYM(relocation.r_info);
        const char *name = index     ? symbol_table_get(&table, index, &symbol)
                           : for_plt ? function_at(&binary->functions->names, (uint64_t)relocation.r_addend)
                                     : NULL;
        if (name)
            table_put(&reader->targets, relocation.r_offset, 0)->pointer = (char *)name;
    }
}

static void add_stub(struct stub_reader *reader, uint64_t start, uint32_t size, uint64_t slot)
{
    const char *target = table_get(&reader->targets, slot, 0).pointer;
    if (!target)
        return;
    struct functions *functions = reader->binary->functions;
    size_t length = strcspn(target, "@");
    char *name = arena_alloc(&functions->arena, length + sizeof "@plt");
    memcpy(mempcpy(name, target, length), "@plt", sizeof "@plt");
    VEC_PUSH(functions->stubs, (struct range){start, size, .name = name});
}

static void read_x86_stubs(struct stub_reader *reader, const struct section *section, struct cursor code)
{
    const struct binary *binary = reader->binary;
    const struct section *got = binary_section(binary, ".got.plt") ?: binary_section(binary, ".got");
    bool is_short = section->header.sh_entsize == X86_SHORT_STUB_SIZE;
    uint32_t size = is_short ? X86_SHORT_STUB_SIZE : X86_STUB_SIZE;
    const uint8_t *stub;
    for (uint64_t start = section->header.sh_addr; (stub = cursor_take(&code, size)); start += size) {
        uint32_t at = !is_short && (load_u32(stub) & X86_ENDBR_MASK) == X86_ENDBR ? 4 : 0;
        at += stub[at] == X86_BND;
        uint16_t opcode = load_u16(stub + at);
        uint64_t displacement = (uint64_t)(int32_t)load_u32(stub + at + 2);
        if (opcode == X86_JUMP_ABSOLUTE && binary->header.e_machine == EM_X86_64)
            add_stub(reader, start, size, start + at + X86_JUMP_SIZE + displacement);
        else if (opcode == X86_JUMP_ABSOLUTE)
            add_stub(reader, start, size, (uint32_t)displacement);
        else if (opcode == X86_JUMP_EBX && got)
            add_stub(reader, start, size, (uint32_t)(got->header.sh_addr + displacement));
    }
}

static void read_a64_stub(struct stub_reader *reader, uint64_t address, const uint8_t *code, bool after_bti)
{
    uint32_t adrp = load_u32(code), ldr = load_u32(code + 4);
    if ((adrp & A64_ADRP_MASK) != A64_ADRP_X16 || (ldr & A64_LDR_MASK) != A64_LDR_X17_X16)
        return;
    uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    uint64_t page = (address & ~UINT64_C(0xfff)) + (uint64_t)((int64_t)(pages << 43) >> 31);
    uint32_t before = after_bti ? 4 : 0;
    add_stub(reader, address - before, A64_STUB_SIZE + before, page + (ldr >> 10 & 0xfff) * 8);
}

static void read_a32_stub(struct stub_reader *reader, uint64_t address, const uint8_t *code)
{
    uint32_t high = load_u32(code) ^ A32_ADD_IP_PC, middle = load_u32(code + 4) ^ A32_ADD_IP_IP,
             low = load_u32(code + 8) ^ A32_LDR_PC_IP;
    if (high <= 0xff && middle <= 0xff && low <= 0xfff)
        add_stub(reader, address, A32_STUB_SIZE,
                 (uint32_t)(address + 8 + (high << 20) + (middle << 12) + low));
}

static void read_arm_stubs(struct stub_reader *reader, const struct section *section, struct cursor code)
{
    for (size_t at = 0; at + A32_STUB_SIZE <= cursor_left(&code); at += 4)
        if (reader->binary->header.e_machine == EM_ARM)
            read_a32_stub(reader, section->header.sh_addr + at, code.at + at);
        else
            read_a64_stub(reader, section->header.sh_addr + at, code.at + at,
                          at && load_u32(code.at + at - 4) == A64_BTI_C);
}

static const char *const stub_sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

bool binary_may_have_stubs(const struct binary *binary, uint64_t address)
{
    VEC_EACH (section, binary->sections) {
        if (address - section->header.sh_addr >= section->header.sh_size)
            continue;
        for (size_t i = 0; i < COUNT_OF(stub_sections); i++)
            if (strcmp(section->name, stub_sections[i]) == 0)
                return true;
    }
    return false;
}

struct ranges *binary_stubs(struct binary *binary)
{
    struct functions *functions = binary->functions;
    if (functions->has_stubs)
        return &functions->stubs;
    functions->has_stubs = true;

    struct stub_reader reader = {.binary = binary};
    read_targets(&reader, ".rela.plt", true);
    read_targets(&reader, ".rel.plt", false);
    if (binary_section(binary, ".plt.got")) {
        read_targets(&reader, ".rela.dyn", false);
        read_targets(&reader, ".rel.dyn", false);
    }
    uint16_t machine = binary->header.e_machine;
    for (size_t i = 0; i < COUNT_OF(stub_sections); i++) {
        const struct section *section = binary_section(binary, stub_sections[i]);
        if (section && (machine == EM_X86_64 || machine == EM_386))
            read_x86_stubs(&reader, section, binary_contents(binary, section));
        else if (section && (machine == EM_AARCH64 || machine == EM_ARM))
            read_arm_stubs(&reader, section, binary_contents(binary, section));
    }
    table_deinit(&reader.targets);
    ranges_sort(&functions->stubs);
    return &functions->stubs;
}
