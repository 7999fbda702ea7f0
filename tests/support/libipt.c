#include "support/libipt.h"

#include "support/check.h"

#include <elf.h>

void put_packet(struct packets *packets, struct pt_packet packet)
{
    uint8_t bytes[32];
    struct pt_config config;
    pt_config_init(&config);
    config.begin = bytes;
    config.end = bytes + sizeof bytes;
    struct pt_encoder *encoder = pt_alloc_encoder(&config);
    int size = pt_enc_next(encoder, &packet);
    CHECK(size > 0);
    pt_free_encoder(encoder);
    bytes_append(&packets->bytes, bytes, (size_t)size);
    if (packet.type == ppt_psb || packet.type == ppt_ovf)
        packets->last_ip = 0;
}

void put_plain(struct packets *packets, enum pt_packet_type type)
{
    put_packet(packets, (struct pt_packet){.type = type});
}

void put_ip_as(struct packets *packets, enum pt_packet_type type, uint64_t ip, uint32_t choice)
{
    uint64_t changed = ip ^ packets->last_ip;
    enum pt_ip_compression forms[5];
    uint32_t count = 0;
    if (!(changed >> 16))
        forms[count++] = pt_ipc_update_16;
    if (!(changed >> 32))
        forms[count++] = pt_ipc_update_32;
    if (!(changed >> 48))
        forms[count++] = pt_ipc_update_48;
    forms[count++] = pt_ipc_sext_48;
    forms[count++] = pt_ipc_full;
    put_packet(
        packets,
        (struct pt_packet){.type = type, .payload.ip = {ip ? forms[choice % count] : pt_ipc_suppressed, ip}});
    if (ip)
        packets->last_ip = ip;
}

void put_ip(struct packets *packets, enum pt_packet_type type, uint64_t ip)
{
    put_ip_as(packets, type, ip, 0);
}

void put_tnt(struct packets *packets, uint64_t bits, uint32_t count)
{
    put_packet(packets, (struct pt_packet){.type = count > 6 ? ppt_tnt_64 : ppt_tnt_8,
                                           .payload.tnt = {(uint8_t)count, bits}});
}

void put_mode(struct packets *packets, enum pt_exec_mode mode)
{
    put_packet(packets,
               (struct pt_packet){.type = ppt_mode,
                                  .payload.mode = {pt_mol_exec, .bits.exec = pt_set_exec_mode(mode)}});
}

void put_tsx(struct packets *packets, bool inside, bool aborted)
{
    put_packet(packets, (struct pt_packet){.type = ppt_mode,
                                           .payload.mode = {pt_mol_tsx, .bits.tsx = {inside, aborted}}});
}

void put_time(struct packets *packets, uint64_t tsc)
{
    put_packet(packets, (struct pt_packet){.type = ppt_tsc, .payload.tsc = {tsc}});
    put_packet(packets, (struct pt_packet){.type = ppt_tma,
                                           .payload.tma = {(uint16_t)(tsc / TEST_TSC_PER_CTC),
                                                           (uint16_t)(tsc % TEST_TSC_PER_CTC)}});
}

void put_status(struct packets *packets, uint64_t tsc, uint64_t ip, enum pt_exec_mode mode)
{
    put_plain(packets, ppt_psb);
    put_time(packets, tsc);
    put_packet(packets, (struct pt_packet){.type = ppt_cbr, .payload.cbr = {TEST_RATIO}});
    put_mode(packets, mode);
    if (ip)
        put_ip(packets, ppt_fup, ip);
    put_plain(packets, ppt_psbend);
}

void recorded_init_pt(struct recorded *recorded, uint32_t flags, const char *filter)
{
    recorded_init(recorded, EM_X86_64);
    struct rec_pt_info info = {
        .head = rec_head(REC_PT_INFO, 0, 0),
        .flags = PT_HAS_TSC | flags,
        .mtc_period = TEST_MTC_PERIOD,
        .tsc_ctc_numerator = TEST_TSC_PER_CTC,
        .tsc_ctc_denominator = 1,
        .max_nonturbo_ratio = TEST_RATIO,
    };
    REC_APPEND(&recorded->records, info, rec_string_part(&info.filter, filter));
}

static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t ip, void *context)
{
    (void)asid;
    for (const struct test_image *image = context; image->code; image++) {
        if (ip - image->address < image->size) {
            size = MIN(size, image->size - (ip - image->address));
            memcpy(buffer, image->code + (ip - image->address), size);
            return (int)size;
        }
    }
    return -pte_nomap;
}

static int drain(struct pt_insn_decoder *decoder, int status, struct decoded *decoded)
{
    while (status >= 0) {
        struct pt_event event;
        struct pt_insn instruction = {0};
        if (status & pts_event_pending) {
            status = pt_insn_event(decoder, &event, sizeof event);
            decoded->gaps[GAP_OVERFLOW] += status >= 0 && event.type == ptev_overflow;
            continue;
        }
        struct ran ran = {.tid = TEST_PID};
        status = pt_insn_next(decoder, &instruction, sizeof instruction);
        pt_insn_time(decoder, &ran.time, NULL, NULL);
        ran.address = instruction.ip;
        if (instruction.iclass != ptic_error)
            VEC_PUSH(decoded->instructions, ran);
    }
    return status;
}

struct decoded libipt_decode(const struct bytes *trace, const struct test_image *images, uint8_t model)
{
    struct pt_config config;
    pt_config_init(&config);
    config.begin = trace->at;
    config.end = trace->at + trace->count;
    config.mtc_freq = TEST_MTC_PERIOD;
    config.nom_freq = TEST_RATIO;
    config.cpuid_0x15_eax = 1;
    config.cpuid_0x15_ebx = TEST_TSC_PER_CTC;
    if (model)
        CHECK(pt_cpu_errata(&config.errata,
                            &(struct pt_cpu){.vendor = pcv_intel, .family = 6, .model = model}) == 0);
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
    pt_image_set_callback(pt_insn_get_image(decoder), read_code, (void *)images);
    struct decoded decoded = {0};
    for (int status; (status = pt_insn_sync_forward(decoder)) >= 0;)
        decoded.gap_count += drain(decoder, status, &decoded) != -pte_eos;
    pt_insn_free_decoder(decoder);
    return decoded;
}
