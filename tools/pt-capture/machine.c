#include "machine.h"

#include "sysfile.h"

#include <stdio.h>
#include <sys/utsname.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

void info_append(struct bytes *into, const char *key, const char *value)
{
    struct rec_info info = {.head = rec_head(REC_INFO, 0, 0)};
    if (value && *value)
        REC_APPEND(into, info, rec_string_part(&info.key, key), rec_string_part(&info.value, value));
}

static void append_and_free(struct bytes *into, const char *key, char *value)
{
    info_append(into, key, value);
    free(value);
}

void machine_describe(struct bytes *into, char *const *command)
{
    struct utsname system;
    if (uname(&system) == 0) {
        info_append(into, INFO_HOSTNAME, system.nodename);
        info_append(into, INFO_KERNEL, system.release);
    }
    append_and_free(into, INFO_BOOT_ID, sysfile_text("/proc/sys/kernel/random/boot_id"));

    struct bytes line = {0};
    for (char *const *word = command; word && *word; word++) {
        bytes_append(&line, *word, strlen(*word));
        VEC_PUSH(line, word[1] ? ' ' : 0);
    }
    append_and_free(into, INFO_COMMAND, (char *)line.at);
}

#ifdef __x86_64__

/* Intel SDM volume 2, CPUID. /proc/cpuinfo has the same, but is slow to read on a large machine. */
void machine_describe_cpu(struct bytes *into)
{
    const uint32_t extended_leaves = 0x80000000, brand_leaf = 0x80000002;
    uint32_t vendor[4] = {0}, brand[13] = {0}, signature, unused;
    __cpuid(0, unused, vendor[0], vendor[2], vendor[1]);
    __cpuid(1, signature, unused, unused, unused);
    uint32_t family = signature >> 8 & 15, model = signature >> 4 & 15;
    if (family == 15)
        family += signature >> 20 & 255;
    if (family >= 6)
        model |= (signature >> 16 & 15) << 4;
    append_and_free(into, INFO_CPUID,
                    mem_format("%s,%u,%u,%u", (const char *)vendor, family, model, signature & 15));

    if ((uint32_t)__get_cpuid_max(extended_leaves, NULL) < brand_leaf + 2)
        return;
    for (uint32_t i = 0; i < 3; i++)
        __cpuid(brand_leaf + i, brand[4 * i], brand[4 * i + 1], brand[4 * i + 2], brand[4 * i + 3]);
    char *name = (char *)brand;
    for (size_t size = strlen(name); size && name[size - 1] == ' '; size--)
        name[size - 1] = 0;
    info_append(into, INFO_CPU, name + strspn(name, " "));
}

#else

void machine_describe_cpu(struct bytes *into)
{
    append_and_free(into, INFO_CPUID,
                    sysfile_text("%s/devices/system/cpu/cpu0/regs/identification/midr_el1", sysfs_root()));
}

#endif
