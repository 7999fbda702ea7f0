#include "support/libopencsd.h"

#include "support/check.h"

#include <opencsd/c_api/opencsd_c_api.h>

struct count {
    code_reader *read;
    void *context;
    const struct decoded *truth;
    uint64_t instructions;
};

static uint32_t read_opcode(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t space,
                            uint32_t size, uint8_t *into)
{
    (void)space;
    const struct count *count = context;
    return (uint32_t)count->read(count->context, address, into, MIN(size, sizeof(uint32_t)));
}

static ocsd_datapath_resp_t take_element(const void *context, ocsd_trc_index_t index, uint8_t id,
                                         const ocsd_generic_trace_elem *element)
{
    (void)index, (void)id;
    struct count *count = (struct count *)context;
    CHECK(element->elem_type != OCSD_GEN_TRC_ELEM_ADDR_NACC);
    if (element->elem_type != OCSD_GEN_TRC_ELEM_INSTR_RANGE)
        return OCSD_RESP_CONT;
    if (count->truth) {
        CHECK(count->instructions < count->truth->instructions.count);
        CHECK_EQUAL(element->st_addr, count->truth->instructions.at[count->instructions].address);
    }
    count->instructions += element->num_instr_range;
    return OCSD_RESP_CONT;
}

uint64_t libopencsd_count(const struct rec_etm_unit *unit, const struct bytes *trace, code_reader *read,
                          void *context, const struct decoded *truth)
{
    struct count count = {read, context, truth, 0};
    dcd_tree_handle_t tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
#define REGISTERS                                                                                            \
    .reg_configr = unit->config, .reg_traceidr = unit->trace_id, .reg_idr0 = unit->idr0,                     \
    .reg_idr1 = unit->idr1, .reg_idr2 = unit->idr2, .reg_idr8 = unit->idr8, .arch_ver = ARCH_AA64,           \
    .core_prof = profile_CortexA
    ocsd_etmv4_cfg v4 = {REGISTERS};
    ocsd_ete_cfg ete = {REGISTERS, .reg_devarch = unit->devarch};
    bool is_ete = unit->protocol == ETM_ETE;
    uint8_t id;
    uint32_t used, size = (uint32_t)trace->count;
    CHECK(!ocsd_dt_create_decoder(tree, is_ete ? OCSD_BUILTIN_DCD_ETE : OCSD_BUILTIN_DCD_ETMV4I,
                                  OCSD_CREATE_FLG_FULL_DECODER, is_ete ? (void *)&ete : &v4, &id));
    CHECK(!ocsd_dt_set_gen_elem_outfn(tree, take_element, &count));
    CHECK(!ocsd_dt_add_callback_mem_acc(tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY, read_opcode, &count));
    CHECK_EQUAL(ocsd_dt_process_data(tree, OCSD_OP_DATA, 0, size, trace->at, &used), OCSD_RESP_CONT);
    CHECK_EQUAL(used, size);
    CHECK_EQUAL(ocsd_dt_process_data(tree, OCSD_OP_EOT, 0, 0, NULL, NULL), OCSD_RESP_CONT);
    ocsd_destroy_dcd_tree(tree);
    return count.instructions;
}
