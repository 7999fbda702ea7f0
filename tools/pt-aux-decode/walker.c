/* The walker's setting: its job, the thread that runs, and gaps. */
#include "walker.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    FULL_NODES = 768 * 1024,
    FULL_MEMOS = 448 * 1024,
    FULL_VIEWS = 256 * 1024
};

void walker_init(struct walker *walker, struct shared *shared, struct recording *recording,
                 uint32_t dictionary)
{
    *walker = (struct walker){0};
    blocks_init(&walker->blocks, shared, recording, dictionary);
    views_init(&walker->views);
    walker_clear_memos(walker);
}

void walker_deinit(struct walker *walker)
{
    blocks_deinit(&walker->blocks);
    views_deinit(&walker->views);
    memos_deinit(&walker->memos);
    VEC_FREE(walker->calls);
}

bool walker_is_full(const struct walker *walker)
{
    return walker->blocks.by_address.count > FULL_NODES || walker->memos.count > FULL_MEMOS ||
           walker->views.all.count + walker->views.placement_count > FULL_VIEWS;
}

/* Who runs on the piece's CPU. Between two turns it is the next thread, since the trace's time only lags. */
static struct thread_id running_thread(struct walker *walker, struct recording *recording)
{
    uint64_t until;
    struct thread_id thread = recording_running(recording, walker->cpu, walker->time, &walker->turn_until);
    if (thread.tid == ID_NONE && walker->turn_until != UINT64_MAX && !walker->node && walker->is_starting) {
        thread = recording_running(recording, walker->cpu, walker->turn_until, &until);
        walker->time = walker->turn_until;
        walker->turn_until = until;
    }
    if (thread.tid == ID_NONE && walker->node)
        return walker->thread;
    walker->between_turns = thread.tid == ID_NONE && walker->turn_until != UINT64_MAX;
    return thread;
}

static struct thread_id find_thread(struct walker *walker, struct recording *recording)
{
    struct thread_id thread = {ID_NONE, walker->named_tid};
    walker->turn_until = UINT64_MAX;
    walker->between_turns = false;
    if (walker->cpu != ID_NONE) {
        struct thread_id running = running_thread(walker, recording);
        if (thread.tid == ID_NONE || thread.tid == running.tid)
            thread = running;
        walker->between_turns &= walker->named_tid == ID_NONE;
    }
    if (thread.tid == ID_NONE)
        thread = (struct thread_id){walker->piece->head.pid, walker->piece->head.tid};
    if (thread.pid == ID_NONE && thread.tid != ID_NONE)
        thread.pid = recording_pid_of(recording, thread.tid, walker->time);
    if (thread.pid == ID_NONE && walker->piece->head.cpu == ID_NONE)
        thread.pid = walker->piece->head.pid;
    if (thread.pid == ID_NONE)
        thread.pid = thread.tid;
    return thread;
}

static uint32_t as_absolute(struct walker *walker, uint32_t node)
{
    return node ? blocks_node(&walker->blocks, ABSOLUTE_REGION, walker_node_address(walker, node),
                              walker->blocks.nodes.at[node].block.isa)
                : NO_NODE;
}

/* A batch lies wholly inside --time or outside it. */
static uint64_t next_selection_edge(const struct walker *walker)
{
    const struct selection *selection = &walker->blocks.shared->selection;
    if (!selection->has_time || walker->time > selection->to)
        return UINT64_MAX;
    return walker->time < selection->from ? selection->from : MAX(selection->to, selection->to + 1);
}

void walker_refresh(struct walker *walker)
{
    struct recording *recording = walker->blocks.recording;
    uint64_t old_turn_until = walker->turn_until;
    pthread_mutex_lock(&walker->blocks.shared->lock);
    struct thread_id thread = find_thread(walker, recording);
    const char *comm = recording_comm(recording, thread.pid, thread.tid, walker->time);
    walker->until = MIN(walker->turn_until, recording_comm_until(recording, thread.tid, walker->time));
    uint32_t view = views_find(&walker->views, recording, thread.pid, walker->time, &walker->until);
    pthread_mutex_unlock(&walker->blocks.shared->lock);
    walker->turn_until = MIN(walker->turn_until, next_selection_edge(walker));
    walker->until = MIN(walker->until, walker->turn_until);

    /* After its turn the same thread may have run elsewhere, so even then a new batch starts. */
    bool is_other_thread = thread.tid != walker->thread.tid || thread.pid != walker->thread.pid;
    if (is_other_thread || walker->time >= old_turn_until || comm != walker->comm ||
        view != walker->views.current)
        walker_close_batch(walker);
    if (view != walker->views.current) {
        /* The hardware's return stack holds addresses, and survives a change of address space. */
        walker_trim_returns(walker);
        for (uint32_t i = 1; i <= walker->depth; i++)
            walker->returns[i] = as_absolute(walker, walker->returns[i]);
        walker->node = as_absolute(walker, walker->node);
    }
    views_enter(&walker->views, &walker->blocks, view, thread.pid, walker->time);
    walker->in_gap &= !is_other_thread;
    walker->thread = thread;
    walker->comm = comm;
}

void walker_set_rules(struct walker *walker, enum walk_rules rules, uint16_t flow_flags)
{
    if (rules != walker->rules)
        walker_clear_memos(walker);
    walker->rules = rules;
    walker->flow_flags = flow_flags;
}

void walker_estimate_time(struct walker *walker, bool estimate_time)
{
    if (estimate_time != walker->time_is_estimated)
        walker_close_batch(walker);
    walker->time_is_estimated = estimate_time;
    if (estimate_time)
        walker_set_time(walker, walker->piece->head.time);
}

void walker_set_piece(struct walker *walker, size_t index, bool estimate_time)
{
    const struct rec_aux *piece = &walker->job->pieces.at[index].aux;
    bool is_other_thread = piece->head.tid != walker->piece->head.tid;
    walker->piece = piece;
    walker_estimate_time(walker, estimate_time);
    if (is_other_thread)
        walker_refresh(walker);
}

void walker_set_thread(struct walker *walker, int32_t tid)
{
    if (tid == walker->named_tid)
        return;
    walker->named_tid = tid;
    walker_refresh(walker);
}

void walker_set_cpu(struct walker *walker, int32_t cpu)
{
    walker_close_batch(walker);
    walker->node = NO_NODE;
    walker->depth = 0;
    walker->time = 0;
    walker->cpu = cpu;
    walker->named_tid = ID_NONE;
    walker->in_gap = walker->returns_lost = walker->time_is_estimated = false;
    walker_refresh(walker);
}

void walker_run_job(struct walker *walker, struct job *job)
{
    walker->job = job;
    walker->piece = &job->pieces.at[0].aux;
    walker_set_cpu(walker, walker->piece->head.cpu);
    job->format->decode(walker, job);
    if (job->lost_after) {
        if (!walker->time)
            walker_set_piece(walker, job->pieces.count - 1, true);
        walker_gap(walker, GAP_LOST_DATA, "trace was lost: its buffer was full, or overwritten");
    }
    walker_close_batch(walker);
    blocks_flush(&walker->blocks);
}

void walker_forget(struct walker *walker)
{
    walker->item = walker->item_limit = NULL;
    walker->job->output.count = 0;
}

void walker_gap(struct walker *walker, enum gap_reason reason, const char *format, ...)
{
    uint64_t address = walker->node ? walker_node_address(walker, walker->node) : 0;
    bool is_news = !walker->in_gap || reason == GAP_OVERFLOW || reason == GAP_LOST_DATA;
    if (walker->item && address)
        walker_mark(walker, MARK_END, 1, address, 0);
    walker->node = NO_NODE;
    walker->depth = 0;
    walker->in_gap = walker->returns_lost = true;
    walker_close_batch(walker);
    if (!is_news)
        return;

    struct err text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text.text, sizeof text.text, format, arguments);
    va_end(arguments);
    walker->gap_reason = reason;
    walker->gap_text = text;
    struct rec_gap gap = {.head = walker_head(walker, REC_GAP),
                          .reason = reason,
                          .event = walker->piece->event,
                          .address = address};
    REC_APPEND(&walker->job->output, gap, rec_string_part(&gap.text, text.text));
}

void walker_mismatch(struct walker *walker, const char *what)
{
    walker_gap(walker, GAP_MISMATCH, "trace and code disagree in %s: %s", walker_file(walker), what);
}

bool walker_fell_through(struct walker *walker)
{
    uint64_t address = walker_node_address(walker, walker->node);
    enum isa isa = walker_isa(walker);
    walker_mismatch(walker, "a branch without a condition is marked as not taken");
    return walker_begin(walker, address, isa, true);
}

bool walker_begin(struct walker *walker, uint64_t address, enum isa isa, bool marked)
{
    walker->node = NO_NODE;
    if (walker->between_turns) {
        walker->is_starting = true;
        walker_refresh(walker);
        walker->is_starting = false;
    }
    walker_jump(walker, address, isa);
    if (walker->in_gap && !walker_block(walker))
        return false;
    if (marked || walker->in_gap)
        walker_mark(walker, MARK_BEGIN, 1, address, 0);
    walker->in_gap = false;
    return true;
}

void walker_end(struct walker *walker, uint64_t address)
{
    walker->node = NO_NODE;
    walker_mark(walker, MARK_END, 1, address, 0);
}
