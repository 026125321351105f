#include "record/record.h"

#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/descriptors.h"
#include "profile/command_line.h"
#include "record/collect/build_profile.h"
#include "record/collect/first_calls.h"
#include "record/collect/harvest.h"
#include "record/collect/open_calls.h"
#include "record/collect/samples.h"
#include "record/inject/launch.h"
#include "record/inject/targets.h"
#include "record/missing_names.h"
#include "record/sampling/sampling.h"
#include "record/schedule.h"
#include "record/signals.h"
#include "segment/filter.h"

enum {
    POLL_MS = 4,
    CLIENT_POLL_MS = 1,
    FORK_NS = 1000000000 /* by then a child that has not run was never made */
};

struct recording {
    struct run run;
    struct module_table *modules;
    struct task_table *tasks;
    struct collection *collection;
    struct server *server;
    struct sampling *sampling; /* with --sample, when the parts above stay empty, or for Go */
    struct schedule schedule;
    struct attach_status attach;
    struct signals signals;
    bool interrupted; /* a signal to calltime ended the recording */
    bool interrupted_early;
    uint64_t last_life_ns; /* with --wait: when a process was last seen alive */
};

int recording_exit_status(int status)
{
    return program_exit_status(status);
}

void recording_pauses(const struct recording *recording, int64_t *attach_ns, int64_t *detach_ns)
{
    *attach_ns = (int64_t)recording->attach.attach_pause_ns;
    *detach_ns = (int64_t)recording->attach.detach_pause_ns;
}

unsigned recording_attached_count(const struct recording *recording)
{
    return recording->attach.processes;
}

const char *recording_left_out(const struct recording *recording)
{
    return recording->attach.left_out;
}

bool recording_was_interrupted(const struct recording *recording)
{
    return recording->interrupted;
}

bool recording_was_interrupted_early(const struct recording *recording)
{
    return recording->interrupted_early;
}

pid_t recording_pid(const struct recording *recording)
{
    return recording->run.program.pid;
}

const GPtrArray *recording_notes(const struct recording *recording)
{
    return notes_list(recording->run.notes);
}

/* Ctrl-C can kill the program while the agent is being put in. That is no failure of calltime's. */
static void blame_interruption(GError **error)
{
    int number = signals_pending_ending();
    if (!number)
        return;
    g_clear_error(error);
    g_set_error_literal(error, RECORD_ERROR, 128 + number, RECORD_INTERRUPTED_EARLY);
}

static bool sample_instead(void *self, pid_t pid)
{
    struct recording *recording = self;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->run.lock);
    return !recording->schedule.final_profile &&
           sampling_take_over(&recording->sampling, &recording->run, pid);
}

static bool reach_program(struct recording *recording, GError **error)
{
    struct run *run = &recording->run;
    const sigset_t *signal_mask = &recording->signals.mask_before;
    if (run->options.sample || sampling_is_all_that_can_be_done(&run->options))
        return (recording->sampling = sampling_start(run, signal_mask, error));
    recording->server->sample_instead = sample_instead;
    recording->server->self = recording;
    return run->program.attached ? targets_attach(recording->server, &recording->attach, error)
                                 : launch_program(recording->server, signal_mask, error);
}

struct recording *recording_start(const struct record_options *options, GError **error)
{
    if (!options->command) {
        targets_leave_front_process();
        descriptors_allow_more();
    }
    g_autoptr(recording_t) recording = g_new0(struct recording, 1);
    struct run *run = &recording->run;
    signals_take(&recording->signals);
    bool valid = run_init(run, options, error);
    recording->modules = modules_new();
    recording->tasks = tasks_new(&run->settings.clock);
    recording->collection = collection_new(run, recording->tasks, recording->modules);
    recording->server = server_new(recording->collection);
    if (!valid || !reach_program(recording, error)) {
        blame_interruption(error);
        return NULL;
    }
    if (!run->program.attached)
        signals_pass_to(&recording->signals, run->program.pid);
    if (!recording->server->sample_instead)
        sampling_adopt_orphans(recording->sampling, recording->signals.witness);
    recording->interrupted_early = signals_pending_ending() != 0;
    descriptors_allow_more();
    run->program.pidfd = (int)syscall(SYS_pidfd_open, run->program.pid, 0);
    return g_steal_pointer(&recording);
}

static bool is_preparing_a_program(const struct recording *recording)
{
    for (struct task_cursor at = tasks_cursor(recording->tasks); tasks_next_exec(&at);) {
        if (!at.exec->ready && !at.exec->retired)
            return true;
        for (guint i = 0; i < at.exec->threads->len; i++)
            if (((const struct thread_record *)at.exec->threads->pdata[i])->in_exec)
                return true;
    }
    return false;
}

/* Whether no process is left that calltime itself started. */
static bool is_bystander(const struct program *program)
{
    return program->attached || program->first_has_ended;
}

/* With --wait, the processes that outlive the program take its place. */
static bool has_ended(struct recording *recording)
{
    struct program *program = &recording->run.program;
    bool ended = program_has_ended(program);
    if (program->first_has_ended)
        recording->signals.program = 0;
    if (!recording->run.options.wait || !program->first_has_ended)
        return ended;
    ended &= !recording->sampling || !sampling_extend_program(recording->sampling);
    harvest_poll(recording->collection);
    for (struct task_cursor at = tasks_cursor(recording->tasks); tasks_next_process(&at);) {
        /* A child that is still being forked has no id yet. */
        if (at.process->pid > 0)
            program_add(program, at.process->pid, false);
        ended &=
            at.process->pid == 0 && run_now(&recording->run) > recording->last_life_ns + FORK_NS;
        recording->last_life_ns =
            at.process->pid ? run_now(&recording->run) : recording->last_life_ns;
    }
    return ended;
}

/* A program that calltime started decides for itself whether to end, except under a D script. */
static void handle_signals(struct recording *recording)
{
    struct run *run = &recording->run;
    /* A signal must not be passed to a program that has just ended, and so be lost. */
    if (run->options.wait)
        has_ended(recording);
    bool ends_recording = is_bystander(&run->program) || run_client(run)->owns_program;
    if (!signals_handle(&recording->signals, ends_recording))
        return;
    if (ends_recording)
        run->ending = recording->interrupted = true;
    if (!is_bystander(&run->program))
        recording->interrupted_early |= is_preparing_a_program(recording);
}

static void poll_client(struct run *run)
{
    const struct record_client *client = run_client(run);
    if (client->poll && !client->poll(client->self))
        run->ending = true;
}

/* One round of the main thread's work. Returns an interval's profile, or NULL. */
static struct profile *poll_parts(struct recording *recording)
{
    struct run *run = &recording->run;
    harvest_poll(recording->collection);
    first_calls_poll(recording->collection);
    poll_client(run);
    struct profile *interim = schedule_poll(&recording->schedule, recording->collection);
    if (recording->sampling)
        sampling_keep_schedule(recording->sampling, interim, recording->schedule.final_profile);
    return interim;
}

/* Afterwards the program is on its own, and all that it measured is in the results. */
static void finish(struct recording *recording)
{
    server_stop(recording->server);
    if (recording->sampling)
        sampling_stop(recording->sampling);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recording->run.lock);
    samples_close(recording->collection);
    targets_detach(recording->server, &recording->attach);
    harvest_all(recording->collection);
}

int recording_wait(struct recording *recording)
{
    struct run *run = &recording->run;
    struct program *program = &run->program;
    struct pollfd events[] = {{recording->signals.fd, POLLIN, 0}, {program->pidfd, POLLIN, 0}};
    struct profile *interim;
    bool ended = false;

    g_mutex_lock(&run->lock);
    while (!ended && !(run->ending && is_bystander(program))) {
        events[1].fd = program->first_has_ended ? -1 : program->pidfd;
        if (run->ending)
            kill(program->pid, SIGKILL);
        g_mutex_unlock(&run->lock);
        poll(events, G_N_ELEMENTS(events), run->options.client ? CLIENT_POLL_MS : POLL_MS);
        run->timeline.ended_ns = run_now(run);
        g_mutex_lock(&run->lock);
        handle_signals(recording);
        ended = has_ended(recording);
        if (!ended && (interim = poll_parts(recording))) {
            /* Saving a profile is slow, and the program may be waiting for a server meanwhile. */
            g_mutex_unlock(&run->lock);
            run->options.snapshot(run->options.self, interim);
            profile_free(interim);
            g_mutex_lock(&run->lock);
        }
    }
    if (!ended)
        program_read_usage(program);
    first_calls_poll(recording->collection);
    g_mutex_unlock(&run->lock);

    finish(recording);
    g_mutex_lock(&run->lock);
    poll_client(run);
    g_mutex_unlock(&run->lock);
    return program->status;
}

/* Returns whether any matched. */
static bool note_unmatched(struct run *run, char **patterns, const char *option, uint64_t matches)
{
    for (size_t i = 0; patterns && patterns[i]; i++) {
        g_autofree char *masked = command_line_masked_text(patterns[i]);
        if (!(matches >> i & 1))
            notes_add(run->notes, "%s '%s' matched no function and no module.", option, masked);
    }
    return (uint32_t)matches;
}

bool recording_check_patterns(struct recording *recording, GError **error)
{
    struct run *run = &recording->run;
    uint64_t matches = modules_pattern_matches(recording->modules);
    const struct record_options *options = &run->options;
    note_unmatched(run, options->skip, "--skip", matches >> FILTER_MAX_PATTERNS);
    if (note_unmatched(run, options->only, "--only", matches) || !options->only)
        return true;
    g_autofree char *patterns = g_strjoinv("' or '", options->only);
    g_set_error(error, RECORD_ERROR, RECORD_FAILED, "--only '%s' matched no function and no module",
                patterns);
    return false;
}

static struct profile *final_profile(struct recording *recording)
{
    const struct timeline *timeline = &recording->run.timeline;
    if (recording->schedule.final_profile)
        return g_steal_pointer(&recording->schedule.final_profile);
    if (timeline->warming_up)
        notes_add(recording->run.notes,
                  "The recording ended before --delay ran out, so nothing was measured.");
    struct profile *profile = build_profile(recording->collection->results, recording->modules,
                                            MAX(timeline->ended_ns, timeline->measured_from_ns));
    if (recording->sampling)
        sampling_fill(recording->sampling, profile);
    return profile;
}

struct profile *recording_profile(struct recording *recording)
{
    struct profile *profile = final_profile(recording);
    missing_names_resolve(profile);
    return profile;
}

void recording_open_calls(struct recording *recording, const void *observer_memory, uint64_t min_ns,
                          GArray *calls)
{
    uint64_t now = run_now(&recording->run);
    for (struct task_cursor at = tasks_cursor(recording->tasks); tasks_next_thread(&at);)
        if (exec_observer_memory(at.exec) == observer_memory)
            open_calls_find(at.thread, now, min_ns, calls);
}

bool recording_describe_function(struct recording *recording, const void *observer_memory,
                                 uint32_t function, char **module, char **name)
{
    struct catalog *catalog = recording->collection->catalog;
    for (struct task_cursor at = tasks_cursor(recording->tasks); tasks_next_exec(&at);) {
        uint32_t index = exec_observer_memory(at.exec) == observer_memory
                             ? catalog_function(catalog, at.exec, function)
                             : PROFILE_NONE;
        if (index == PROFILE_NONE)
            continue;
        const struct profile_function *found = &catalog_entry_at(catalog, index)->function;
        *module =
            g_strdup(g_array_index(catalog->modules, struct profile_module, found->module).path);
        *name = g_strdup(found->name);
        return true;
    }
    return false;
}

bool recording_describe_address(struct recording *recording, pid_t pid, uint64_t address,
                                char **module, char **name, uint64_t *offset)
{
    const GArray *mappings = tasks_mappings(recording->tasks, pid);
    struct location location =
        mappings ? mappings_locate(mappings, address) : (struct location){.function = -1};
    if (location.function < 0)
        return false;
    const struct plan *plan = location.mapping->plan;
    *module = g_strdup(binary_name(location.mapping->module->binary));
    *name = plan_function_name(plan, (size_t)location.function);
    *offset = location.address - plan_function(plan, (size_t)location.function).address;
    return true;
}

void recording_free(struct recording *recording)
{
    finish(recording);
    g_clear_pointer(&recording->sampling, sampling_free);
    server_free(recording->server);
    collection_free(recording->collection);
    tasks_free(recording->tasks);
    modules_free(recording->modules);
    g_clear_pointer(&recording->schedule.final_profile, profile_free);
    g_free(recording->attach.left_out);
    run_clear(&recording->run);
    signals_release(&recording->signals);
    g_free(recording);
}
