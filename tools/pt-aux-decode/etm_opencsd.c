/*
 * OpenCSD's full decoder, for ETMv3 and PTM. It reads code through the block cache,
 * and the ranges of instructions that it reports are walked as blocks.
 */
#include "etm.h"

#include <opencsd/c_api/opencsd_c_api.h>

enum {
    SOME_TRACE_ID = 0x10, /* it must be valid, but frames are already gone */
    OPCODE_SIZE = 4,
    PACKET_TEXT_MAX = 256,
};

/* OpenCSD keeps its decoders and their error sources in global lists, with no lock of its own. */
static pthread_mutex_t opencsd_lock = PTHREAD_MUTEX_INITIALIZER;

struct opencsd_decoder {
    dcd_tree_handle_t tree;
    const struct rec_etm_unit *unit;
    const struct etm_trace *trace;
    struct job *job;       /* for a dump */
    struct etm_flow *flow; /* otherwise */
    uint64_t reached;      /* instructions before this have run, though the walker lags by part of a block */
    bool is_astray;        /* OpenCSD misread an instruction, and has not had an address since */
    bool was_synced;
    bool has_cancelled; /* the last packet of ETMv3 cancelled an instruction */

    uint64_t code_address;
    size_t code_size;
    uint8_t code[BLOCK_MAX_SIZE];
};

/* Gives one opcode at a time, because OpenCSD would keep more across a change of process. */
static uint32_t read_code(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t space,
                          uint32_t wanted, uint8_t *bytes)
{
    (void)space;
    struct opencsd_decoder *decoder = (struct opencsd_decoder *)context;
    struct walker *walker = decoder->flow->walker;
    if (decoder->code_size < OPCODE_SIZE ||
        address - decoder->code_address > decoder->code_size - OPCODE_SIZE) {
        uint32_t node = views_node(&walker->views, &walker->blocks, address, ISA_A32);
        decoder->code_address = address;
        decoder->code_size = blocks_copy_code(&walker->blocks, node, decoder->code);
        /* The image may end with a short T32 instruction. */
        if (decoder->code_size == OPCODE_SIZE / 2) {
            memset(decoder->code + decoder->code_size, 0, OPCODE_SIZE / 2);
            decoder->code_size = OPCODE_SIZE;
        }
    }
    if (decoder->code_size < OPCODE_SIZE || wanted < OPCODE_SIZE)
        return 0;
    memcpy(bytes, decoder->code + (address - decoder->code_address), OPCODE_SIZE);
    return OPCODE_SIZE;
}

static enum isa isa_of(const ocsd_generic_trace_elem *element)
{
    return element->isa == ocsd_isa_thumb2 ? ISA_T32 : ISA_A32;
}

/* Lets the walker catch up. */
static void settle(struct opencsd_decoder *decoder)
{
    struct etm_flow *flow = decoder->flow;
    if (flow->state != ETM_RUNNING)
        return;
    enum reach reach = walker_run_to(flow->walker, decoder->reached);
    if (reach == REACH_IMPOSSIBLE)
        etm_flow_mismatch(flow, "the trace reaches an address that the code does not");
    else if (reach == REACH_FAILED)
        flow->state = ETM_NOWHERE;
}

static void go_astray(struct opencsd_decoder *decoder, const char *why)
{
    decoder->is_astray = true;
    etm_flow_gap(decoder->flow, GAP_UNSUPPORTED, why);
}

static bool is_branch(ocsd_instr_type type)
{
    return type == OCSD_INSTR_BR || type == OCSD_INSTR_BR_INDIRECT;
}

/* Walks the blocks that end within the range. A system call waits for its exception. */
static void walk_range(struct opencsd_decoder *decoder, const ocsd_generic_trace_elem *range)
{
    struct etm_flow *flow = decoder->flow;
    struct walker *walker = flow->walker;
    decoder->reached = range->en_addr;
    while (walker_node_address(walker, walker->node) < range->en_addr) {
        const struct block_entry *block = walker_block(walker);
        if (!block) {
            flow->state = ETM_NOWHERE;
            return;
        }
        uint64_t end = walker_node_address(walker, walker->node) + block->size;
        bool is_last = end == range->en_addr;
        bool branches = block->kind != BLOCK_PLAIN && block->kind != BLOCK_SYSCALL;
        if (end > range->en_addr || (is_last && block->kind == BLOCK_SYSCALL))
            return;
        if (branches && (!is_last || !is_branch(range->last_i_type))) {
            go_astray(decoder, "OpenCSD ran past a branch: it may be too old for this code");
            return;
        }
        bool taken = branches && is_last && range->last_instr_exec;
        bool may_fall = walker_may_fall(block);
        etm_flow_note(flow, walker_step(walker, taken));
        if (!taken && !may_fall && !walker_fell_through(walker)) {
            flow->state = ETM_NOWHERE;
            return;
        }
        if (taken) {
            decoder->reached = walker->node ? walker_node_address(walker, walker->node) : 0;
            return;
        }
    }
}

static void go(struct opencsd_decoder *decoder, uint64_t address, enum isa isa)
{
    if (decoder->flow->state == ETM_RUNNING && address == decoder->reached)
        return;
    settle(decoder);
    etm_flow_go(decoder->flow, address, isa);
    decoder->reached = address;
}

static void on_range(struct opencsd_decoder *decoder, const ocsd_generic_trace_elem *range)
{
    struct etm_flow *flow = decoder->flow;
    if (!decoder->is_astray) {
        go(decoder, range->st_addr, isa_of(range));
        /* In ETMv3, OpenCSD forgets at the end of a packet that a call changed the instruction set. */
        if (etm_flow_run(flow) && walker_isa(flow->walker) != isa_of(range))
            go_astray(decoder, "OpenCSD reads the code in the wrong instruction set");
        else if (flow->state == ETM_RUNNING)
            walk_range(decoder, range);
    }
    if (range->last_i_type == OCSD_INSTR_BR_INDIRECT && range->last_instr_exec)
        decoder->is_astray = false;
}

static void on_exception(struct opencsd_decoder *decoder, const ocsd_generic_trace_elem *element)
{
    struct etm_flow *flow = decoder->flow;
    if (element->excep_ret_addr && flow->state >= ETM_NEEDS_TARGET)
        go(decoder, element->en_addr, flow->isa);
    if (flow->state == ETM_RUNNING)
        etm_flow_exception(flow, decoder->reached, true);
    else
        etm_flow_stop(flow);
}

static void on_context(struct opencsd_decoder *decoder, const ocsd_pe_context *context)
{
    settle(decoder);
    if (context->ctxt_id_valid)
        etm_flow_context(decoder->flow, context->context_id, false);
    if (context->vmid_valid)
        etm_flow_context(decoder->flow, context->vmid, true);
    decoder->code_size = 0;
}

static void on_missing_code(struct opencsd_decoder *decoder, uint64_t address)
{
    struct etm_flow *flow = decoder->flow;
    go(decoder, address, flow->isa);
    settle(decoder);
    if (etm_flow_run(flow) && walker_block(flow->walker))
        etm_flow_gap(flow, GAP_NO_CODE, "no code: OpenCSD cannot read an instruction");
    flow->state = ETM_NOWHERE;
}

static void on_break(struct opencsd_decoder *decoder, const ocsd_generic_trace_elem *element)
{
    struct etm_flow *flow = decoder->flow;
    bool is_on = element->elem_type == OCSD_GEN_TRC_ELEM_TRACE_ON;
    settle(decoder);
    if (is_on && element->trace_on_reason == TRACE_ON_OVERFLOW)
        etm_flow_overflow(flow);
    else if (element->elem_type == OCSD_GEN_TRC_ELEM_NO_SYNC && decoder->was_synced)
        etm_flow_gap(flow, GAP_BAD_PACKET, "the trace has a packet that OpenCSD cannot use");
    etm_flow_stop(flow);
    decoder->is_astray = false;
}

static ocsd_datapath_resp_t on_element(const void *context, ocsd_trc_index_t index, uint8_t id,
                                       const ocsd_generic_trace_elem *element)
{
    (void)index, (void)id;
    struct opencsd_decoder *decoder = (struct opencsd_decoder *)context;
    switch (element->elem_type) {
    case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
        on_range(decoder, element);
        break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION:
        on_exception(decoder, element);
        decoder->is_astray = false;
        break;
    case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
        on_context(decoder, &element->context);
        break;
    case OCSD_GEN_TRC_ELEM_ADDR_NACC:
        on_missing_code(decoder, element->st_addr);
        break;
    case OCSD_GEN_TRC_ELEM_NO_SYNC:
    case OCSD_GEN_TRC_ELEM_TRACE_ON:
    case OCSD_GEN_TRC_ELEM_EO_TRACE:
        on_break(decoder, element);
        break;
    default:
        break;
    }
    decoder->was_synced = element->elem_type != OCSD_GEN_TRC_ELEM_NO_SYNC;
    return OCSD_RESP_CONT;
}

static void on_packet(const void *context, ocsd_datapath_op_t operation, ocsd_trc_index_t index,
                      const void *packet, uint32_t size, const uint8_t *bytes)
{
    const struct opencsd_decoder *decoder = context;
    ocsd_trace_protocol_t protocol =
        decoder->unit->protocol == ETM_PTM ? OCSD_PROTOCOL_PTM : OCSD_PROTOCOL_ETMV3;
    char text[PACKET_TEXT_MAX];
    if (operation == OCSD_OP_DATA && ocsd_pkt_str(protocol, packet, text, sizeof text) == OCSD_OK)
        job_dump_bytes(decoder->job, decoder->trace->position + index, bytes, size, "%s", text);
}

/*
 * Sees each ETMv3 packet just before the decoder does. Of two cancels in a row the second has nothing to
 * cancel, but OpenCSD would count its list of elements below zero and write outside it.
 */
static void drop_second_cancel(const void *context, ocsd_datapath_op_t operation, ocsd_trc_index_t index,
                               const void *data, uint32_t size, const uint8_t *bytes)
{
    (void)index, (void)size, (void)bytes;
    struct opencsd_decoder *decoder = (struct opencsd_decoder *)context;
    ocsd_etmv3_pkt *packet = (ocsd_etmv3_pkt *)data;
    bool cancels =
        operation == OCSD_OP_DATA && packet->type == ETM3_PKT_BRANCH_ADDRESS && packet->exception.bits.cancel;
    if (cancels && decoder->has_cancelled)
        packet->exception.bits.cancel = 0;
    decoder->has_cancelled = cancels;
}

static bool add_decoder(dcd_tree_handle_t tree, const struct rec_etm_unit *unit, int flags, uint8_t *id)
{
#define REGISTERS                                                                                            \
    .reg_idr = unit->idr0, .reg_ctrl = unit->config, .reg_ccer = unit->idr1, .reg_trc_id = SOME_TRACE_ID,    \
    .arch_ver = ARCH_V7, .core_prof = profile_CortexA
    if (unit->protocol == ETM_PTM)
        return ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_PTM, flags, &(ocsd_ptm_cfg){REGISTERS}, id) ==
               OCSD_OK;
    return unit->protocol == ETM_V3 && ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV3, flags,
                                                              &(ocsd_etmv3_cfg){REGISTERS}, id) == OCSD_OK;
}

/* The last error is global too, so none is logged. */
static void silence_errors(void)
{
    ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, 0);
}

static bool create_tree(struct opencsd_decoder *decoder, bool is_dump)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, silence_errors);
    uint8_t id;
    pthread_mutex_lock(&opencsd_lock);
    dcd_tree_handle_t tree = decoder->tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
    bool good =
        tree && add_decoder(tree, decoder->unit,
                            is_dump ? OCSD_CREATE_FLG_PACKET_PROC : OCSD_CREATE_FLG_FULL_DECODER, &id);
    if (good && is_dump)
        good = ocsd_dt_attach_packet_callback(tree, id, OCSD_C_API_CB_PKT_MON, on_packet, decoder) == OCSD_OK;
    else if (good)
        good = ocsd_dt_set_gen_elem_outfn(tree, on_element, decoder) == OCSD_OK &&
               ocsd_dt_add_callback_mem_acc(tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY, read_code, decoder) ==
                   OCSD_OK;
    if (good && !is_dump && decoder->unit->protocol == ETM_V3)
        good = ocsd_dt_attach_packet_callback(tree, id, OCSD_C_API_CB_PKT_MON, drop_second_cancel, decoder) ==
               OCSD_OK;
    pthread_mutex_unlock(&opencsd_lock);
    return good;
}

void opencsd_deinit(struct opencsd *opencsd)
{
    if (!opencsd->decoder)
        return;
    pthread_mutex_lock(&opencsd_lock);
    ocsd_destroy_dcd_tree(opencsd->decoder->tree);
    pthread_mutex_unlock(&opencsd_lock);
    free(opencsd->decoder);
    opencsd->decoder = NULL;
}

/* NULL if OpenCSD refuses the unit's registers. */
static struct opencsd_decoder *prepare(struct opencsd *opencsd, const struct etm_trace *trace, bool is_dump)
{
    if (opencsd->decoder && opencsd->decoder->unit != trace->unit)
        opencsd_deinit(opencsd);
    bool is_new = !opencsd->decoder;
    struct opencsd_decoder *decoder = opencsd->decoder =
        is_new ? NEW(struct opencsd_decoder) : opencsd->decoder;
    *decoder = (struct opencsd_decoder){.tree = decoder->tree, .unit = trace->unit, .trace = trace};
    if (is_new && !create_tree(decoder, is_dump))
        opencsd_deinit(opencsd);
    return opencsd->decoder;
}

/* After a fatal error, starts again from the next sync point. */
static void feed(struct opencsd_decoder *decoder)
{
    const struct etm_trace *trace = decoder->trace;
    for (uint32_t at = 0, size = (uint32_t)(trace->end - trace->at); at < size;) {
        uint32_t used = 0;
        ocsd_dt_process_data(decoder->tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
        ocsd_datapath_resp_t response =
            ocsd_dt_process_data(decoder->tree, OCSD_OP_DATA, at, size - at, trace->at + at, &used);
        at += MAX(used, 1);
        if (!OCSD_DATA_RESP_IS_FATAL(response)) {
            ocsd_dt_process_data(decoder->tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
        } else if (decoder->flow) {
            settle(decoder);
            etm_flow_gap(decoder->flow, GAP_BAD_PACKET, "the trace has a packet that OpenCSD cannot use");
        }
    }
}

void opencsd_decode(struct opencsd *opencsd, struct etm_flow *flow, const struct etm_trace *trace)
{
    struct opencsd_decoder *decoder = prepare(opencsd, trace, false);
    if (!decoder) {
        etm_flow_gap(flow, GAP_UNSUPPORTED, "cannot decode the trace: OpenCSD refuses its unit's registers");
    } else {
        decoder->flow = flow;
        feed(decoder);
        settle(decoder);
    }
}

void opencsd_dump(struct opencsd *opencsd, struct job *job, const struct etm_trace *trace)
{
    struct opencsd_decoder *decoder = prepare(opencsd, trace, true);
    if (!decoder) {
        job_dump_bytes(job, trace->position, NULL, 0, "BAD: OpenCSD refuses the unit's registers");
        return;
    }
    decoder->job = job;
    feed(decoder);
}
