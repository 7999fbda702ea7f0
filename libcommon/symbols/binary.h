/* One ELF file of any class, byte order and machine. Addresses here are the file's own. */
#pragma once

#include "base/cursor.h"
#include "ranges.h"
#include "symbols/kernel.h"

#include <gelf.h>

enum {
    SEGMENT_LIMIT = 256,     /* lookups are linear, and linkers make fewer than ten */
    SYMBOL_LIMIT = 1 << 25,  /* in one table */
    NOTES_LIMIT = 64 * 1024, /* of a section or segment that is searched for the build ID */
};

struct segments {
    struct segment_entry *at;
    size_t count, capacity;
};

const struct segment_entry *segments_find(const struct segments *segments, uint64_t offset);
bool segments_address(const struct segments *segments, uint64_t offset, uint64_t *address);
bool segments_offset(const struct segments *segments, uint64_t address, uint64_t *offset);

struct section {
    Elf_Scn *scn;
    const char *name;
    GElf_Shdr header; /* in a kernel module, sh_addr is where the kernel puts the section */
};

struct binary {
    Elf *elf;
    const uint8_t *data;
    size_t size;
    struct bytes owned; /* the data, unless a file is mapped */
    GElf_Ehdr header;
    struct build_id build_id;
    struct segments segments;
    VEC(struct section) sections; /* by index */
    bool is_debug_only;           /* its code was left out */

    /* Read on first use. */
    struct functions *functions;
    struct frames *frames, *debug_frames;
    struct go_table *go_table;
    struct debug_info *debug_info;
};

/* NULL if it is no ELF file. The descriptor may be closed afterwards. */
struct binary *binary_open(int fd);
/* Takes the bytes over, in any case. They may be packed with xz, zstd or gzip. */
struct binary *binary_adopt(struct bytes *bytes);
void binary_destroy(struct binary *binary);

const struct section *binary_section(const struct binary *binary, const char *name);
const struct section *binary_section_of_type(const struct binary *binary, uint32_t type);
/* The stored bytes of a section, which may be NULL; empty if they are not in the file. */
struct cursor binary_contents(const struct binary *binary, const struct section *section);
/* The bytes from `address` to the end of its segment. */
struct cursor binary_at(const struct binary *binary, uint64_t address);
bool binary_program_header(const struct binary *binary, uint32_t type, GElf_Phdr *header);
bool binary_has_lines(const struct binary *binary);

struct build_id build_id_from(const uint8_t *bytes, size_t size);
struct build_id build_id_in_notes(struct cursor notes);
bool build_id_equal(const struct build_id *a, const struct build_id *b);

enum {
    UNPACKED_LIMIT = 1 << 30
};

/* Whether the bytes begin as an xz, zstd or gzip file does. */
bool file_is_packed(const uint8_t *data, size_t size);
/* Fails on damage, and beyond UNPACKED_LIMIT. */
bool file_unpack(const uint8_t *data, size_t size, struct bytes *into);
