#include "ipt_setup.h"

struct ipt_errata ipt_errata_of(const char *cpuid)
{
    static const char family_6[] = "GenuineIntel,6,";
    if (strncmp(cpuid, family_6, strlen(family_6)) != 0)
        return (struct ipt_errata){0};
    switch (strtoul(cpuid + strlen(family_6), NULL, 10)) {
    case 0x3d: /* Broadwell */
    case 0x47:
    case 0x4f:
    case 0x56:
        return (struct ipt_errata){.bdm64 = true};
    case 0x4e: /* Skylake, Kaby Lake, Comet Lake */
    case 0x5e:
    case 0x8e:
    case 0x9e:
    case 0xa5:
    case 0xa6:
        return (struct ipt_errata){.skd007 = true, .skd022 = true, .skl014 = true};
    case 0x55: /* Skylake server, Cannon Lake, Ice Lake */
    case 0x66:
    case 0x6a:
    case 0x6c:
    case 0x7d:
    case 0x7e:
        return (struct ipt_errata){.skd022 = true, .skl014 = true};
    default:
        return (struct ipt_errata){0};
    }
}

/* The kernel's syntax is "filter START/SIZE@FILE", without the file for its own addresses. */
bool ipt_filter_excludes(const char *filter, const struct image *image, uint64_t offset)
{
    static const char action[] = "filter ";
    bool has_range = false;
    for (const char *at = filter; (at = strstr(at, action));) {
        char *end;
        uint64_t start = strtoull(at + strlen(action), &end, 0);
        uint64_t size = *end == '/' ? strtoull(end + 1, &end, 0) : 0;
        const char *file = *end == '@' ? end + 1 : end;
        size_t length = strcspn(file, " ,\n");
        bool same_image = image && (length ? strncmp(image->name, file, length) == 0 && !image->name[length]
                                           : image->kind != IMAGE_FILE);
        if (same_image && offset - start < size)
            return false;
        has_range = true;
        at = file + length;
    }
    return has_range;
}
