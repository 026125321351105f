/*
 * Planning, mapping and writing the stubs all happen while the program runs; one thread is borrowed
 * for a few system calls. Only then are all threads stopped, to move those that are inside a patch,
 * to write the patches, and to send each through the agent's start.
 */
#include "record/inject/attach.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/freeze.h"
#include "process/procfs.h"
#include "process/remote_syscall.h"
#include "record/inject/detach.h"
#include "record/inject/exec_state.h"
#include "record/inject/force_start.h"
#include "record/inject/launch.h"
#include "record/inject/loader.h"
#include "record/inject/modules.h"
#include "record/inject/rewrite.h"
#include "record/server.h"
#include "record/tasks.h"
#include "sample/sampler.h"

void attach_leave_front_process(void)
{
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGTSTP);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &all, &before);
    fflush(NULL);
    pid_t front = getpid(), worker = fork();
    if (worker <= 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (worker == 0 && getppid() != front)
            _exit(RECORD_FAILED);
        /* Whoever was reading our messages may have gone with the front. */
        sigaddset(&before, SIGPIPE);
        sigprocmask(SIG_SETMASK, &before, NULL);
        return;
    }
    for (int status;;) {
        int number = sigwaitinfo(&all, NULL);
        if (waitpid(worker, &status, WNOHANG) == worker)
            _exit(recording_exit_status(status));
        if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT)
            kill(worker, number);
    }
}

struct attachment {
    struct recording *recording;
    struct image *image;
    struct process_record *process;
    GArray *runs;
    struct unwinder *unwinder;
    int memory;
};

static bool cannot_trace(pid_t pid, GError **error)
{
    g_autofree char *advice = launch_ptrace_advice(pid, errno);
    g_set_error_literal(error, RECORD_ERROR, RECORD_FAILED, advice);
    return false;
}

/* One whose collector was killed before any thread ran the agent is only unused memory. */
static bool is_segment_in_use(pid_t pid, const struct region *region)
{
    if (!g_str_has_prefix(region->path, "/memfd:calltime"))
        return false;
    struct segment segment;
    int memory = procfs_open_memory(pid);
    bool read = procfs_peek(memory, region->start, &segment, sizeof segment);
    close(memory);
    return read && (segment.contexts || procfs_status(segment.settings.recorder_pid, "VmSize") > 0);
}

static bool check_target(pid_t pid, GError **error)
{
    g_autoptr(GArray) regions = procfs_regions(pid);
    const char *why = NULL;
    for (guint i = 0; i < regions->len; i++)
        if (is_segment_in_use(pid, &g_array_index(regions, struct region, i)))
            why = "calltime is in it already, or was until it was killed; end that recording, or "
                  "restart the program";
    if (procfs_status(pid, "Seccomp") == SECCOMP_MODE_STRICT)
        why = "it is in seccomp's strict mode, where calltime's system calls would kill it";
    if (procfs_status(pid, "Tgid") > 0 && procfs_status(pid, "Tgid") != pid)
        why = "it is a thread; give the id of its process";
    if (pid == getpid() || pid == getppid())
        why = "it is calltime itself";
    if (why)
        g_set_error_literal(error, RECORD_ERROR, RECORD_FAILED, why);
    return !why;
}

static bool prepare(struct attachment *attachment, GError **error)
{
    struct recording *recording = attachment->recording;
    struct tracee tracee;
    if (!check_target(recording->pid, error))
        return false;
    if (!borrow_thread(recording->pid, &tracee))
        return cannot_trace(recording->pid, error);
    attachment->image = image_inject(recording, &tracee, error);
    pid_t tid = tracee.remote.tid;
    tracee_release(&tracee);
    if (!attachment->image)
        return false;

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lock);
    g_autoptr(GArray) regions = procfs_regions(tid);
    attachment->memory = procfs_open_memory(tid);
    attachment->process = image_register(attachment->image, recording->pid);
    GArray *planned = loader_plan(attachment->process, regions);
    struct remote remote = borrow_remote(recording->pid, attachment->memory);
    g_autoptr(GArray) all = loader_stage(attachment->process, planned, &remote);
    GArray *mappings = attachment->process->mappings;
    for (guint i = 0; i < all->len; i++) {
        const struct staged *staged = &g_array_index(all, struct staged, i);
        g_array_index(mappings, struct mapping, staged->mapping).patches =
            g_array_ref(staged->patches);
    }
    attachment->runs = rewrite_prepare(mappings, attachment->memory, REWRITE_PATCH);
    attachment->unwinder = freeze_new_unwinder(recording->pid);
    return true;
}

/* Where a thread at `pc` can go on once the patches are in; 0 if nowhere. */
static uint64_t place_after_patching(const struct attachment *attachment, uint64_t pc)
{
    const struct mapping *mapping = modules_locate(attachment->process->mappings, pc).mapping;
    uint64_t offset;
    if (mapping && mapping->patches && plan_moved_to(mapping->plan, pc - mapping->bias, &offset))
        return mapping->stubs_start + offset;
    return rewrite_patch_at(mapping, pc) ? 0 : pc;
}

static bool can_be_patched_under(struct tracee *tracee, void *self)
{
    const struct attachment *attachment = self;
    uint64_t pc = tracee->registers.rip;
    if (freeze_nears_watched_syscall(tracee, attachment->memory) ||
        !place_after_patching(attachment, pc))
        return false;
    /* A signal handler will return to the instruction that it interrupted. */
    g_autoptr(GArray) frames = freeze_stack(attachment->unwinder, tracee->remote.tid);
    for (guint i = 1; i < frames->len; i++) {
        const struct freeze_frame *frame = &g_array_index(frames, struct freeze_frame, i);
        const struct plan_patch *patch = rewrite_patch_at(
            modules_locate(attachment->process->mappings, frame->pc).mapping, frame->pc);
        if (frame->interrupted && patch && patch->address != frame->pc)
            return false;
    }
    return true;
}

/* Lists in the segment the measured calls that a thread is in. */
static struct start running_calls(const struct attachment *attachment, pid_t tid)
{
    const struct image *image = attachment->image;
    struct segment *segment = image->segment;
    g_autoptr(GArray) frames = freeze_stack(attachment->unwinder, tid);
    struct lifted_call *calls = (void *)((char *)segment + segment->used);
    struct start start = {.open_calls = (void *)(image->segment_address + segment->used),
                          .attached = true};

    if (segment->used + frames->len * sizeof *calls > image->settings.blocks_end / 2)
        return start;
    for (guint i = MAX(frames->len, 1) - 1; i--;) {
        const struct freeze_frame *frame = &g_array_index(frames, struct freeze_frame, i);
        struct location location =
            modules_locate(attachment->process->mappings, frame->pc - !frame->interrupted);
        if (frame->return_slot && modules_is_measured(&location) &&
            location.address !=
                plan_function(location.mapping->plan, (size_t)location.function).address)
            calls[start.open_call_count++] = (struct lifted_call){
                modules_function_id(location.mapping->module, (size_t)location.function),
                FRAME_TIMED | FRAME_PARTIAL,
                frame->return_slot,
                frame[1].pc,
                0,
                0};
    }
    segment->used += (start.open_call_count * sizeof *calls + DEFINITION_ALIGNMENT - 1) &
                     -(uint64_t)DEFINITION_ALIGNMENT;
    return start;
}

static void start_threads(struct attachment *attachment, GArray *tracees)
{
    for (guint i = 0; i < tracees->len; i++) {
        struct tracee *tracee = freeze_thread_at(tracees, i);
        struct start start = running_calls(attachment, tracee->remote.tid);
        tracee->registers.rip = place_after_patching(attachment, tracee->registers.rip);
        tracee->remote.memory = attachment->memory;
        image_start_thread(attachment->image, tracee, start);
        tracee->remote.memory = -1;
    }
}

static bool commit(struct attachment *attachment, GError **error)
{
    struct recording *recording = attachment->recording;
    const GArray *mappings = attachment->process->mappings;
    struct freeze_pause pause = {0};
    GArray *tracees = freeze_process(recording->pid, can_be_patched_under, attachment, &pause);
    if (!tracees)
        return cannot_trace(recording->pid, error);

    g_autoptr(GArray) regions = procfs_regions(freeze_thread_at(tracees, 0)->remote.tid);
    bool ready =
        image_owns(attachment->image, regions) && loader_all_mapped(attachment->process, regions);
    if (ready) {
        start_threads(attachment, tracees);
        rewrite_commit(attachment->runs, attachment->memory);
        for (guint i = 0; i < mappings->len; i++)
            if (g_array_index(mappings, struct mapping, i).patches)
                loader_raise_semaphores(&g_array_index(mappings, struct mapping, i),
                                        attachment->memory, 1);
    } else {
        g_set_error_literal(error, RECORD_ERROR, RECORD_FAILED,
                            "it was changing its code just then; try again");
    }
    recording->measured_from_ns = recording_now(recording);
    freeze_end(tracees, &pause);
    recording->attach_pause_ns = (uint64_t)pause.longest_ns;
    return ready;
}

/* Takes away what prepare has mapped. No code has been patched, and no thread has run the agent. */
static void back_out(const struct attachment *attachment)
{
    const struct image *image = attachment->image;
    struct remote remote = borrow_remote(attachment->recording->pid, attachment->memory);
    g_autoptr(GArray) regions = procfs_regions(remote.tid);
    if (!image_owns(image, regions))
        return;
    g_array_set_size(regions, 0);
    loader_drop_unmapped(attachment->process, regions, &remote);
    remote_syscall(&remote, SYS_munmap, image->segment_address, image->settings.size);
    remote_syscall(&remote, SYS_munmap, image->agent_address, image_agent_size());
}

static bool announce(const struct attachment *attachment)
{
    struct recording *recording = attachment->recording;
    const struct record_client *client = recording_client(recording);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->lock);
    attachment->image->ready = true;
    recording->ending = client->exec_ready && !client->exec_ready(client->self, recording->pid);
    return !recording->ending;
}

static bool start_serving(const struct attachment *attachment, GError **error)
{
    struct recording *recording = attachment->recording;
    struct image *image = attachment->image;

    procfs_usage(recording->pid, &recording->usage_before);
    g_mutex_lock(&recording->lock);
    image->served = recording->patched = true;
    server_spawn(recording, server_run, image);
    sampler_start(recording->sampler);
    g_mutex_unlock(&recording->lock);
    if (image->runtime && !image->runtime->request_attach)
        nudge_adapter(attachment->process);
    if (!image->runtime || !image->runtime->request_attach)
        return true;
    bool prompted =
        image->runtime->request_attach(recording->pid, image->settings.adapter_path, error);
    recording->measured_from_ns = recording_now(recording);
    return prompted;
}

bool attach_process(struct recording *recording, GError **error)
{
    struct attachment attachment = {.recording = recording, .memory = -1};
    bool prepared = prepare(&attachment, error);
    /* A client that declines has said why, and the recording then ends as soon as it is waited for.
     */
    bool declined = prepared && !announce(&attachment);
    bool attached = prepared && !declined && commit(&attachment, error);

    if (prepared && !attached)
        back_out(&attachment);
    attached = attached && start_serving(&attachment, error);
    g_prefix_error(error, "cannot attach to process %d: ", recording->pid);
    g_clear_pointer(&attachment.runs, g_array_unref);
    freeze_free_unwinder(attachment.unwinder);
    if (attachment.memory >= 0)
        close(attachment.memory);
    return attached || declined;
}

void attach_leave(struct recording *recording)
{
    if (!recording->patched)
        return;
    recording->patched = false;
    for (guint i = 0; i < recording->images->len; i++) {
        struct image *image = recording->images->pdata[i];
        __atomic_store_n(&image->segment->finished, true, __ATOMIC_RELEASE);
    }
    for (guint i = 0; i < recording->images->len; i++) {
        struct image *image = recording->images->pdata[i];
        if (!image->retired)
            members_discover(image);
        for (guint j = 0; j < image->processes->len; j++) {
            struct process_record *process = image->processes->pdata[j];
            if (process->pid && !process->end_ns) {
                uint64_t pause = detach_process(process);
                recording->detach_pause_ns = MAX(pause, recording->detach_pause_ns);
            }
        }
    }
    recording->ended_ns = recording_now(recording);
    for (guint i = 0; i < recording->images->len; i++) {
        const struct image *image = recording->images->pdata[i];
        for (guint j = 0; j < image->processes->len; j++)
            members_read_cpu_clocks(image->processes->pdata[j]);
    }
}
