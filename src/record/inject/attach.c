/*
 * Planning, mapping and writing the stubs all happen while the program runs; one thread is stopped
 * for a few system calls. Only then are all threads stopped, to move those that are inside a patch,
 * to write the patches, and to send each through the agent's start.
 */
#include "record/inject/attach.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "arch/abi.h"
#include "process/freeze.h"
#include "process/permissions.h"
#include "process/procfs.h"
#include "process/remote_syscall.h"
#include "process/unwinder.h"
#include "record/inject/agent_blob.h"
#include "record/inject/confinement.h"
#include "record/inject/force_start.h"
#include "record/inject/loader.h"
#include "record/inject/rewrite.h"

struct attachment {
    struct run *run;
    struct server *server;
    struct attach_status *status;
    pid_t pid;
    struct sandbox *sandbox; /* or NULL */
    struct exec_state *exec;
    struct process_record *process;
    GArray *runs;
    struct unwinder *unwinder;
    int memory;
};

static bool cannot_trace(pid_t pid, GError **error)
{
    g_autofree char *advice = permissions_ptrace_advice(pid, errno);
    g_set_error_literal(error, RECORD_ERROR, RECORD_FAILED, advice);
    return false;
}

/* A segment is only unused memory if its recorder was killed before any thread ran the agent, or if
 * the process was forked while we prepared its parent. */
static bool is_segment_in_use(pid_t pid, const struct vma *vma)
{
    if (!g_str_has_prefix(vma->path, "/memfd:calltime"))
        return false;
    struct segment segment;
    int memory = procfs_open_memory(procfs_live_thread(pid));
    bool read = procfs_peek(memory, vma->start, &segment, sizeof segment);
    close(memory);
    return read && segment.settings.recorder_pid != getpid() && segment.hold != HOLD_LAST &&
           (segment.contexts || procfs_is_alive(segment.settings.recorder_pid));
}

static bool check_target(pid_t pid, GError **error)
{
    g_autoptr(GArray) vmas = procfs_vmas(pid);
    const char *why = NULL;
    for (guint i = 0; i < vmas->len; i++)
        if (is_segment_in_use(pid, &g_array_index(vmas, struct vma, i)))
            why = "calltime is in it already, or was until it was killed; end that run, or "
                  "restart the program";
    g_autofree char *features = procfs_status_text(procfs_live_thread(pid), ARCH_FEATURES_FIELD);
    if (features && strstr(features, "shstk"))
        why = "it has a shadow stack, with which patched code cannot run; start the program with "
              "`calltime --`";
    if (procfs_status(pid, "Tgid") > 0 && procfs_status(pid, "Tgid") != pid)
        why = "it is a thread; give the id of its process";
    if (pid == getpid() || pid == getppid())
        why = "it is calltime itself";
    if (why)
        g_set_error_literal(error, RECORD_ERROR, RECORD_FAILED, why);
    return !why;
}

static bool check_filters(struct attachment *attachment, GError **error)
{
    if (!confinement_from_kernel(attachment->pid, &attachment->sandbox, error))
        return false;
    g_autofree char *obstacle = confinement_obstacle(attachment->sandbox, true);
    if (obstacle)
        g_set_error(error, RECORD_ERROR, RECORD_FAILED, "%s; start the program with `calltime --`",
                    obstacle);
    return !obstacle;
}

static bool prepare(struct attachment *attachment, GError **error)
{
    struct run *run = attachment->run;
    struct tracee tracee;
    if (!check_target(attachment->pid, error) || !check_filters(attachment, error))
        return false;
    if (!remote_syscall_stop_any(attachment->pid, attachment->sandbox, &tracee))
        return cannot_trace(attachment->pid, error);
    attachment->exec = agent_blob_inject(run, &tracee, true, error);
    pid_t tid = tracee.remote.tid;
    tracee_release(&tracee);
    if (!attachment->exec)
        return false;

    confinement_give(attachment->exec, tid, attachment->sandbox);
    g_autoptr(GArray) vmas = procfs_vmas(tid);
    attachment->memory = procfs_open_memory(tid);
    g_mutex_lock(&run->lock);
    attachment->process = server_register(attachment->server, attachment->exec, attachment->pid);
    g_mutex_unlock(&run->lock);
    GArray *planned = loader_plan(attachment->server->planner, attachment->process, vmas);

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    struct remote remote =
        remote_syscall_target(attachment->pid, attachment->memory, attachment->sandbox);
    g_autoptr(GArray) all = loader_stage(attachment->process, planned, &remote);
    GArray *mappings = attachment->process->mappings;
    for (guint i = 0; i < all->len; i++) {
        const struct staged *staged = &g_array_index(all, struct staged, i);
        g_array_index(mappings, struct mapping, staged->mapping).patches =
            g_array_ref(staged->patches);
    }
    attachment->runs = rewrite_prepare(mappings, attachment->memory, REWRITE_PATCH);
    attachment->unwinder = unwinder_new(attachment->pid);
    return true;
}

/* Where a thread at `pc` can go on once the patches are in; 0 if nowhere. */
static uint64_t place_after_patching(const struct attachment *attachment, uint64_t pc)
{
    const struct mapping *mapping = mappings_locate(attachment->process->mappings, pc).mapping;
    uint64_t offset;
    if (mapping && mapping->patches && plan_moved_to(mapping->plan, pc - mapping->bias, &offset))
        return mapping->stubs_start + offset;
    return rewrite_patch_at(mapping, pc) ? 0 : pc;
}

static bool can_be_patched_under(struct tracee *tracee, void *self)
{
    const struct attachment *attachment = self;
    cpu_registers_t own;
    bool can_be_moved = tracee_program_registers(tracee, &own);
    uint64_t pc = cpu_pc(&own);
    if (freeze_nears_watched_syscall(tracee, attachment->memory) ||
        !place_after_patching(attachment, pc) ||
        (!can_be_moved &&
         rewrite_patch_at(mappings_locate(attachment->process->mappings, pc).mapping, pc)))
        return false;
    /* A signal handler will return to the instruction that it interrupted. */
    g_autoptr(GArray) frames = unwinder_stack(attachment->unwinder, tracee);
    for (guint i = 1; i < frames->len; i++) {
        const struct stack_frame *frame = &g_array_index(frames, struct stack_frame, i);
        const struct plan_patch *patch = rewrite_patch_at(
            mappings_locate(attachment->process->mappings, frame->pc).mapping, frame->pc);
        if (frame->interrupted && patch && patch->address != frame->pc)
            return false;
    }
    return true;
}

/* Lists in the segment the measured calls that a thread is in. */
static struct start running_calls(const struct attachment *attachment, struct tracee *tracee)
{
    const struct exec_state *exec = attachment->exec;
    struct segment *segment = exec->reader.segment;
    g_autoptr(GArray) frames = unwinder_stack(attachment->unwinder, tracee);
    struct lifted_call *calls = (void *)((char *)segment + segment->used);
    struct start start = {.open_calls = (void *)(exec->reader.address + segment->used),
                          .attached = true};

    if (segment->used + frames->len * sizeof *calls > exec->settings.blocks_end / 2)
        return start;
    for (guint i = MAX(frames->len, 1) - 1; i--;) {
        const struct stack_frame *frame = &g_array_index(frames, struct stack_frame, i);
        struct location location =
            mappings_locate(attachment->process->mappings, frame->pc - !frame->interrupted);
        if (frame->return_slot && location_is_measured(&location) &&
            location.address !=
                plan_function(location.mapping->plan, (size_t)location.function).address)
            calls[start.open_call_count++] = (struct lifted_call){
                modules_function_id(location.mapping->module, (size_t)location.function),
                FRAME_TIMED | FRAME_PARTIAL, frame->return_slot, .return_address = frame[1].pc,
                .weight = 1};
    }
    segment->used += (start.open_call_count * sizeof *calls + DEFINITION_ALIGNMENT - 1) &
                     -(uint64_t)DEFINITION_ALIGNMENT;
    return start;
}

static void start_threads(struct attachment *attachment, GArray *tracees)
{
    for (guint i = 0; i < tracees->len; i++) {
        struct tracee *tracee = freeze_thread_at(tracees, i);
        struct start start = running_calls(attachment, tracee);
        cpu_set_pc(&tracee->registers,
                   place_after_patching(attachment, cpu_pc(&tracee->registers)));
        tracee->remote.memory = attachment->memory;
        agent_blob_start_thread(attachment->exec, tracee, start);
        tracee->remote.memory = -1;
    }
}

static bool commit(struct attachment *attachment, GError **error)
{
    struct run *run = attachment->run;
    const GArray *mappings = attachment->process->mappings;
    struct freeze freeze = {
        attachment->pid, attachment->sandbox, can_be_patched_under, attachment, 0, 0};
    GArray *tracees = freeze_begin(&freeze);
    if (!tracees)
        return cannot_trace(attachment->pid, error);

    g_autoptr(GArray) vmas = procfs_vmas(freeze_thread_at(tracees, 0)->remote.tid);
    bool ready = exec_owns(attachment->exec, vmas) && loader_all_mapped(attachment->process, vmas);
    if (ready) {
        start_threads(attachment, tracees);
        rewrite_commit(attachment->runs, freeze_thread_at(tracees, 0)->remote.tid);
        for (guint i = 0; i < mappings->len; i++)
            if (g_array_index(mappings, struct mapping, i).patches)
                loader_raise_semaphores(&g_array_index(mappings, struct mapping, i),
                                        attachment->memory, 1);
    } else {
        g_set_error_literal(error, RECORD_ERROR, RECORD_FAILED,
                            "it was changing its code just then; try again");
    }
    run->timeline.measured_from_ns = run_now(run);
    freeze_end(&freeze, tracees);
    attachment->status->attach_pause_ns =
        MAX(attachment->status->attach_pause_ns, (uint64_t)freeze.longest_ns);
    return ready;
}

/* Takes away what prepare has mapped. No code has been patched, and no thread has run the agent. */
static void back_out(const struct attachment *attachment)
{
    const struct exec_state *exec = attachment->exec;
    struct remote remote =
        remote_syscall_target(attachment->pid, attachment->memory, attachment->sandbox);
    g_autoptr(GArray) vmas = procfs_vmas(remote.tid);
    if (!exec_owns(exec, vmas))
        return;
    g_array_set_size(vmas, 0);
    loader_drop_unmapped(attachment->process, vmas, &remote);
    remote_syscall(&remote, SYS_munmap, exec->reader.address, exec->settings.size);
    remote_syscall(&remote, SYS_munmap, exec->agent_address, agent_blob_size());
}

static bool announce(const struct attachment *attachment)
{
    struct run *run = attachment->run;
    const struct record_client *client = run_client(run);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    attachment->exec->ready = true;
    run->ending = client->exec_ready && !client->exec_ready(client->self, attachment->pid);
    return !run->ending;
}

static bool start_serving(const struct attachment *attachment, GError **error)
{
    struct run *run = attachment->run;
    struct exec_state *exec = attachment->exec;

    g_mutex_lock(&run->lock);
    program_add(&run->program, attachment->pid, true);
    server_start(attachment->server, exec);
    if (!attachment->status->processes++)
        sampler_start(attachment->server->tasks->sampler);
    g_mutex_unlock(&run->lock);
    if (exec->runtime && !exec->runtime->request_attach)
        force_start_adapter(attachment->process);
    if (!exec->runtime || !exec->runtime->request_attach)
        return true;
    bool requested =
        exec->runtime->request_attach(attachment->pid, exec->settings.adapter_path, error);
    run->timeline.measured_from_ns = run_now(run);
    return requested;
}

bool attach_process(struct server *server, pid_t pid, struct attach_status *status, GError **error)
{
    struct attachment attachment = {
        .run = server->run, .server = server, .status = status, .pid = pid, .memory = -1};
    bool prepared = prepare(&attachment, error);
    /* A client that declines has said why, and the recording then ends as soon as it is waited for.
     */
    bool declined = prepared && !announce(&attachment);
    bool attached = prepared && !declined && commit(&attachment, error);

    if (prepared && !attached)
        back_out(&attachment);
    attached = attached && start_serving(&attachment, error);
    g_prefix_error(error, "cannot attach to process %d: ", pid);
    g_free(attachment.sandbox);
    g_clear_pointer(&attachment.runs, g_array_unref);
    unwinder_free(attachment.unwinder);
    if (attachment.memory >= 0)
        close(attachment.memory);
    return attached || declined;
}
