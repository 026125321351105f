#include "record/record.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/procfs.h"
#include "record/collect/build_profile.h"
#include "record/collect/catalog.h"
#include "record/inject/attach.h"
#include "record/inject/exec_state.h"
#include "record/inject/launch.h"
#include "record/inject/modules.h"
#include "record/server.h"
#include "record/settings.h"
#include "record/snapshot.h"
#include "record/tasks.h"
#include "sample/perf.h"
#include "segment/filter.h"

enum {
    TENDING_MS = 4,
    CLIENT_TENDING_MS = 1,
    MAX_NOTES = 100
};

enum {
    PERF_SLOWING_NS = 400000000,
    MAX_PERF_STRIDE = 8
};

#define USAGE_INTERVAL_SECONDS 0.1

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

uint64_t recording_now(const struct recording *recording)
{
    struct timespec time;
    if (recording->settings.clock.multiplier)
        return clock_scale_ns(&recording->settings.clock, __builtin_ia32_rdtsc());
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

void recording_note(struct recording *recording, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = recording->notes->len < MAX_NOTES
                                ? g_strdup_vprintf(format, arguments)
                                : g_strdup("There were more notes than these.");
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(recording->notes, text, g_str_equal, NULL))
        g_ptr_array_add(recording->notes, g_steal_pointer(&text));
}

bool recording_fail(GError **error, const char *format, ...)
{
    const char *cause = g_strerror(errno);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, RECORD_ERROR, RECORD_FAILED, "%s: %s", text, cause);
    return false;
}

int recording_exit_status(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void recording_pauses(const struct recording *recording, int64_t *attach_ns, int64_t *detach_ns)
{
    *attach_ns = (int64_t)recording->attach_pause_ns;
    *detach_ns = (int64_t)recording->detach_pause_ns;
}

bool recording_was_interrupted(const struct recording *recording)
{
    return recording->interrupted;
}

pid_t recording_pid(const struct recording *recording)
{
    return recording->pid;
}

static void subtract_usage(struct rusage *usage, const struct rusage *before)
{
    timersub(&usage->ru_utime, &before->ru_utime, &usage->ru_utime);
    timersub(&usage->ru_stime, &before->ru_stime, &usage->ru_stime);
    usage->ru_minflt -= before->ru_minflt;
    usage->ru_majflt -= before->ru_majflt;
    usage->ru_nvcsw -= before->ru_nvcsw;
    usage->ru_nivcsw -= before->ru_nivcsw;
}

void recording_read_usage(struct recording *recording)
{
    struct rusage usage = {.ru_maxrss = -1};
    procfs_usage(recording->pid, &usage);
    subtract_usage(&usage, &recording->usage_before);
    if (usage.ru_maxrss >= 0)
        recording->usage = usage;
}

static void take_signals(struct recording *recording)
{
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(ending_signals); i++)
        sigaddset(&signals, ending_signals[i]);
    sigprocmask(SIG_BLOCK, &signals, &recording->signal_mask);
    recording->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Each live process and program takes a descriptor. The program itself has kept the old limit. */
static void allow_more_descriptors(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

struct recording *recording_start(const struct record_options *options, GError **error)
{
    g_autoptr(recording_t) recording = g_new(struct recording, 1);
    *recording = (struct recording){
        .options = *options,
        .images = g_ptr_array_new(),
        .modules = g_ptr_array_new_with_free_func((GDestroyNotify)modules_free),
        .modules_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .next_function = 1,
        .notes = g_ptr_array_new_with_free_func(g_free),
        .catalog = catalog_new(),
        .results = results_new(recording),
        .sampler = sampler_new(recording),
        .ended_mappings = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .pid = options->pid,
        .pidfd = -1,
        .attached = !options->command,
        .warming_up = options->delay_seconds > 0,
        .status = -1,
        .command = options->command ? procfs_quote(options->command) : procfs_command(options->pid),
    };
    if (recording->attached)
        attach_leave_front_process();
    take_signals(recording);
    if (!settings_init(&recording->settings, options, error))
        return NULL;
    recording->started_ns = recording->measured_from_ns = recording_now(recording);
    recording->started_unix_ns = g_get_real_time() * 1000;
    if (!(recording->attached ? attach_process : launch_program)(recording, error))
        return NULL;
    allow_more_descriptors();
    recording->pidfd = (int)syscall(SYS_pidfd_open, recording->pid, 0);
    return g_steal_pointer(&recording);
}

/* The terminal sends its signals to the program too, which decides for itself whether to end. */
static void handle_signals(struct recording *recording)
{
    for (struct signalfd_siginfo signal;
         read(recording->signal_fd, &signal, sizeof signal) == sizeof signal;) {
        if (recording->attached || recording->settings.observer == OBSERVER_SCRIPT)
            recording->ending = recording->interrupted = true;
        else if (signal.ssi_code != SI_KERNEL)
            kill(recording->pid, (int)signal.ssi_signo);
    }
}

static bool program_has_ended(struct recording *recording)
{
    if (recording->attached)
        return recording->pidfd < 0 ? kill(recording->pid, 0) < 0 && errno == ESRCH
                                    : poll(&(struct pollfd){recording->pidfd, POLLIN, 0}, 1, 0) > 0;
    /* A plain wait would take the stops of an exec away from the thread that is tracing it. */
    int status;
    struct rusage usage;
    bool may_have_ended = recording->pidfd < 0
                              ? procfs_status(recording->pid, "VmSize") < 0
                              : poll(&(struct pollfd){recording->pidfd, POLLIN, 0}, 1, 0) > 0;
    if (!may_have_ended || wait4(recording->pid, &status, WNOHANG, &usage) != recording->pid)
        return false;
    subtract_usage(&usage, &recording->usage_before);
    recording->usage = usage;
    recording->status = status;
    return true;
}

static bool has_passed(const struct recording *recording, uint64_t since, double seconds)
{
    return seconds > 0 && (double)(recording_now(recording) - since) >= seconds * 1e9;
}

static void keep_schedule(struct recording *recording, uint64_t *last_snapshot_ns)
{
    const struct record_options *options = &recording->options;
    if (recording->warming_up) {
        if (has_passed(recording, recording->measured_from_ns, options->delay_seconds))
            snapshot_set_baseline(recording);
        *last_snapshot_ns = recording->measured_from_ns;
    } else if (recording->final_profile) {
        return;
    } else if (has_passed(recording, recording->measured_from_ns, options->duration_seconds)) {
        /* A program that calltime started runs on to its own end, and gives the exit status. */
        if (recording->attached)
            recording->ending = true;
        else
            recording->final_profile = snapshot_take(recording);
    } else if (options->snapshot &&
               has_passed(recording, *last_snapshot_ns, options->interval_seconds)) {
        g_autoptr(profile_t) profile = snapshot_take(recording);
        *last_snapshot_ns = recording_now(recording);
        g_mutex_unlock(&recording->lock);
        options->snapshot(options->snapshot_self, profile);
        g_mutex_lock(&recording->lock);
    }
}

/* With the lock held. Afterwards no other thread is at work. */
static void stop_serving(struct recording *recording)
{
    __atomic_store_n(&recording->closed, true, __ATOMIC_RELEASE);
    while (recording->helper_threads) {
        for (guint i = 0; i < recording->images->len; i++)
            server_wake(recording->images->pdata[i]);
        g_cond_wait_until(&recording->changed, &recording->lock, g_get_monotonic_time() + 1000);
    }
}

/* A long run has plenty of samples, and with --time-all no function's time rests on them. */
static void pace_perf(struct recording *recording)
{
    uint64_t stride =
        1 + (recording_now(recording) - recording->measured_from_ns) / PERF_SLOWING_NS;
    if (recording->perf)
        perf_pace(recording->perf,
                  (uint32_t)CLAMP(stride, recording->options.time_all ? 3 : 1, MAX_PERF_STRIDE));
}

/* Only its parent learns what a process that is killed had used. */
static void keep_usage(struct recording *recording, uint64_t *last_ns)
{
    if (recording->attached && has_passed(recording, *last_ns, USAGE_INTERVAL_SECONDS)) {
        recording_read_usage(recording);
        *last_ns = recording_now(recording);
    }
}

static void poll_client(struct recording *recording)
{
    const struct record_client *client = recording_client(recording);
    if (client->poll && !client->poll(client->self))
        recording->ending = true;
}

int recording_wait(struct recording *recording)
{
    struct pollfd events[] = {{recording->signal_fd, POLLIN, 0}, {recording->pidfd, POLLIN, 0}};
    uint64_t last_snapshot_ns = recording->measured_from_ns, last_usage_ns = 0;
    bool ended = false;

    g_mutex_lock(&recording->lock);
    while (!ended && !(recording->ending && recording->attached)) {
        if (recording->ending)
            kill(recording->pid, SIGKILL);
        g_mutex_unlock(&recording->lock);
        poll(events, G_N_ELEMENTS(events),
             recording->options.client ? CLIENT_TENDING_MS : TENDING_MS);
        recording->ended_ns = recording_now(recording);
        g_mutex_lock(&recording->lock);
        handle_signals(recording);
        if ((ended = program_has_ended(recording)))
            break;
        members_tend(recording);
        pace_perf(recording);
        keep_usage(recording, &last_usage_ns);
        poll_client(recording);
        keep_schedule(recording, &last_snapshot_ns);
    }
    if (recording->attached && !ended)
        recording_read_usage(recording);
    stop_serving(recording);
    attach_leave(recording);
    members_end_all(recording);
    poll_client(recording);
    g_mutex_unlock(&recording->lock);
    return recording->status;
}

/* Returns whether any matched. */
static bool note_unmatched(struct recording *recording, char **patterns, const char *option,
                           uint64_t matches)
{
    for (size_t i = 0; patterns && patterns[i]; i++)
        if (!(matches >> i & 1))
            recording_note(recording, "%s '%s' matched no function and no module.", option,
                           patterns[i]);
    return (uint32_t)matches;
}

bool recording_check_patterns(struct recording *recording, GError **error)
{
    const struct record_options *options = &recording->options;
    note_unmatched(recording, options->skip, "--skip",
                   recording->pattern_matches >> FILTER_MAX_PATTERNS);
    if (note_unmatched(recording, options->only, "--only", recording->pattern_matches) ||
        !options->only)
        return true;
    g_autofree char *patterns = g_strjoinv("' or '", options->only);
    g_set_error(error, RECORD_ERROR, RECORD_FAILED, "--only '%s' matched no function and no module",
                patterns);
    return false;
}

const GPtrArray *recording_notes(const struct recording *recording)
{
    return recording->notes;
}

struct profile *recording_profile(struct recording *recording)
{
    if (recording->final_profile)
        return g_steal_pointer(&recording->final_profile);
    if (recording->warming_up)
        recording_note(recording,
                       "The recording ended before --delay ran out, so nothing was measured.");
    return assembly_profile(recording, recording->results,
                            MAX(recording->ended_ns, recording->measured_from_ns));
}

void recording_free(struct recording *recording)
{
    g_mutex_lock(&recording->lock);
    stop_serving(recording);
    attach_leave(recording);
    members_end_all(recording);
    g_mutex_unlock(&recording->lock);
    sampler_free(recording->sampler);
    g_ptr_array_set_free_func(recording->images, (GDestroyNotify)image_free);
    g_ptr_array_unref(recording->images);
    g_hash_table_unref(recording->ended_mappings);
    g_ptr_array_unref(recording->modules);
    g_hash_table_unref(recording->modules_by_key);
    g_ptr_array_unref(recording->notes);
    catalog_free(recording->catalog);
    results_free(recording->results);
    g_clear_pointer(&recording->perf, perf_close);
    g_clear_pointer(&recording->final_profile, profile_free);
    if (recording->pidfd >= 0)
        close(recording->pidfd);
    /* The signals stay blocked: a second Ctrl-C must not cost the profile that is being saved. */
    close(recording->signal_fd);
    g_free(recording->command);
    g_free(recording);
}
