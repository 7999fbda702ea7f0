/* ETMv3 packets (Arm IHI 0014), with an atom for every instruction, and those of PTM (Arm IHI 0035). */
#include "support/etm_model.h"

enum {
    ASID_BITS = 8,
    MORE = 0x80,
};

static bool is_ptm(const struct etm_model *model)
{
    return model->options.protocol == ETM_PTM;
}

static void flush(struct etm_model *model)
{
    for (const char *at = model->atoms.at, *end = at + model->atoms.count; at < end;) {
        uint32_t bits = is_ptm(model);
        if (is_ptm(model)) {
            while (at < end && bits < 32)
                bits = bits << 1 | (*at++ == 'N');
            etm_model_put(model, 0x80 | bits << 1, 1);
            continue;
        }
        for (; at < end && *at == 'E' && bits < 15; at++)
            bits++;
        bool ends_with_n = at < end && *at == 'N';
        at += ends_with_n;
        etm_model_put(model, 0x80U | (ends_with_n ? 0x40 : 0) | bits << 2, 1);
    }
    model->atoms.count = 0;
}

static void atom(struct etm_model *model, bool taken)
{
    VEC_PUSH(model->atoms, taken ? 'E' : 'N');
}

static void target(struct etm_model *model, bool changes_context)
{
    (void)changes_context;
    model->atoms.count -= is_ptm(model); /* there, the address stands for the atom too */
    flush(model);
    bool is_t32 = model->place.image == ARM_T32;
    uint64_t bits = etm_model_address(model) >> (is_t32 ? 1 : 2) << 1 | 1;
    for (uint32_t i = 0; i < 4; i++, bits >>= 7)
        etm_model_put(model, bits | MORE, 1);
    etm_model_put(model, bits | (is_t32 ? 0x10 : 0x08), 1);
}

static void synchronize(struct etm_model *model, bool is_start)
{
    uint64_t address = etm_model_address(model) | (model->place.image == ARM_T32);
    uint64_t info = is_start ? 0x21 : 0x01, context = (uint64_t)model->tid << ASID_BITS | 7;
    flush(model);
    etm_model_put(model, 0x08800000000000, 7); /* an A-sync, and the header of an I-sync */
    etm_model_put(model, is_ptm(model) ? address : context, 4);
    etm_model_put(model, info, 1);
    etm_model_put(model, is_ptm(model) ? context : address, 4);
}

static void chatter(struct etm_model *model)
{
    flush(model);
    etm_model_put(model, 0x66, 1); /* to be ignored */
}

const struct etm_writer etm3_writer = {synchronize, atom, target, chatter, NULL, flush};
