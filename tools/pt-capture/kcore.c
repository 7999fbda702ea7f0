#include "kcore.h"

#include "base/file.h"

#include <gelf.h>
#include <unistd.h>

struct kcore {
    int fd;
    VEC(GElf_Phdr) segments;
};

struct kcore *kcore_open(const char *proc, struct err *err)
{
    char *path = mem_format("%s/kcore", proc);
    int fd = file_open_regular(path, err);
    free(path);
    if (fd < 0)
        return NULL;
    struct kcore *kcore = NEW(struct kcore);
    kcore->fd = fd;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    for (GElf_Phdr segment; elf && gelf_getphdr(elf, (int)kcore->segments.count, &segment);)
        VEC_PUSH(kcore->segments, segment);
    elf_end(elf);
    return kcore;
}

void kcore_close(struct kcore *kcore)
{
    if (!kcore)
        return;
    close(kcore->fd);
    VEC_FREE(kcore->segments);
    free(kcore);
}

void kcore_carry(const struct kcore *kcore, uint64_t image, uint64_t start, uint64_t end,
                 struct record_outlet outlet)
{
    struct err err;
    VEC_EACH (segment, kcore->segments) {
        uint64_t into = start - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && into < segment->p_filesz && start < end) {
            carry_range(outlet, image, start, kcore->fd, segment->p_offset + into,
                        MIN(end - start, segment->p_filesz - into), 0, &err);
            return;
        }
    }
}
