/* Lists ETMv4 and ETE packets. */
#include "etm.h"
#include "etm4_packet.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    TEXT_MAX = 160 /* holds the longest packet's */
};

static char *put_atoms(char *at, uint64_t atoms)
{
    if (atoms != NO_DECISIONS)
        *at++ = ' ';
    for (int32_t bit = 62 - __builtin_clzll(atoms); bit >= 0; bit--)
        *at++ = atoms >> bit & 1 ? 'E' : 'N';
    return at;
}

static void describe(const struct etm4_packet *packet, char text[static TEXT_MAX])
{
    static const char *const names[] = {
        [ETM4_BAD] = "BAD",
        [ETM4_CUT] = "CUT",
        [ETM4_OTHER] = "OTHER",
        [ETM4_ATOMS] = "ATOMS",
        [ETM4_ADDRESS] = "ADDRESS",
        [ETM4_CONTEXT] = "CONTEXT",
        [ETM4_EXCEPTION] = "EXCEPTION",
        [ETM4_SOURCE] = "SOURCE_ADDRESS",
        [ETM4_TIMESTAMP] = "TIMESTAMP",
        [ETM4_TRACE_INFO] = "TRACE_INFO",
        [ETM4_TRACE_ON] = "TRACE_ON",
        [ETM4_OVERFLOW] = "OVERFLOW",
        [ETM4_STOP] = "STOP",
        [ETM4_DISCARD] = "DISCARD",
        [ETM4_Q] = "Q",
        [ETM4_SPECULATION] = "SPECULATION",
    };
    char *at = stpcpy(text, names[packet->type]);
    if (packet->type <= ETM4_OTHER)
        return;
    if (packet->type == ETM4_ATOMS || packet->type == ETM4_SPECULATION)
        at = put_atoms(at, packet->value);
    if (packet->type == ETM4_EXCEPTION || packet->type == ETM4_TIMESTAMP)
        at += sprintf(at, " %#" PRIx64, packet->value);
    if (packet->has_address)
        at += sprintf(at, " %#" PRIx64, packet->address);
    if (packet->has_context)
        at = stpcpy(at, packet->isa == ISA_A64 ? " AArch64" : " AArch32");
    if (packet->has_context_id)
        at += sprintf(at, " id=%u", packet->context_id);
    if (packet->has_vmid)
        at += sprintf(at, " vmid=%u", packet->vmid);
    if (packet->commits)
        at += sprintf(at, " commit=%u", packet->commits);
    if (packet->cancels)
        at += sprintf(at, " cancel=%u", packet->cancels);
    stpcpy(at, packet->mispredicts ? " mispredict" : "");
}

static void put_line(struct job *job, const struct etm_trace *trace, const uint8_t *at, size_t size,
                     const char *text)
{
    if (size)
        job_dump_bytes(job, trace->position + (size_t)(at - trace->at), at, size, "%s", text);
}

void etm4_dump(struct job *job, const struct etm_trace *trace)
{
    struct etm4_parser parser = etm4_parser_for(trace->unit);
    bool is_aligned = false;
    for (const uint8_t *at = trace->at; at < trace->end;) {
        if (!is_aligned) {
            const uint8_t *after = etm4_find_sync(at, trace->end);
            const uint8_t *sync = after < trace->end ? after - ETM4_SYNC_SIZE : after;
            put_line(job, trace, at, (size_t)(sync - at), "SKIPPED");
            at = sync;
            is_aligned = true;
            continue;
        }
        char text[TEXT_MAX];
        struct etm4_packet packet = etm4_parse(&parser, at, trace->end);
        describe(&packet, text);
        size_t size = packet.type == ETM4_CUT ? (size_t)(trace->end - at) : packet.size;
        put_line(job, trace, at, size, packet.type == ETM4_OTHER && !*at ? "SYNC" : text);
        at += size;
        is_aligned = packet.type != ETM4_BAD;
    }
}
