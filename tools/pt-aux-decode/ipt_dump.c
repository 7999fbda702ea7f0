#include "ipt_dump.h"

#include "ipt_packet.h"
#include "ipt_setup.h"

#include <inttypes.h>

void ipt_dump(struct job *job)
{
    struct ipt_parser parser = {.overflow_cuts_cyc = ipt_errata_of(job->setup->cpuid).skd007};
    const uint8_t *data = job->data.at;
    for (size_t at = ipt_find_psb(data, job->data.count, 0); at < job->size;) {
        struct ipt_packet packet = ipt_parse(&parser, data + at, data + job->data.count);
        char bits[64] = "";
        for (uint32_t i = packet.type == IPT_TNT ? 63 - (uint32_t)__builtin_clzll(packet.value) : 0, n = 0;
             i--;)
            bits[n++] = packet.value >> i & 1 ? 'T' : 'N';
        if (packet.type <= IPT_CUT) {
            job_dump_line(job, at, 1, "%s", ipt_name(packet.type));
            at = ipt_find_psb(data, job->data.count, at + 1);
            continue;
        }
        if (packet.type == IPT_TNT)
            job_dump_line(job, at, packet.size, "TNT %s", bits);
        else if (packet.type == IPT_PSB ||
                 (packet.type != IPT_CYC && packet.size == 1U + (data[at] == IPT_OPCODE_EXTENDED)))
            job_dump_line(job, at, packet.size, "%s", ipt_name(packet.type));
        else
            job_dump_line(job, at, packet.size, "%s %#" PRIx64, ipt_name(packet.type), packet.value);
        at += packet.size;
    }
}
