#include "record/sampling/sampling.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "estimate/agreement.h"
#include "process/permissions.h"
#include "process/procfs.h"
#include "record/sampling/observe.h"
#include "record/sampling/spawn.h"
#include "sample/perf.h"
#include "sample/punctual.h"
#include "segment/adapter.h"
#include "symbols/go_table.h"

enum {
    RATE = 1000,
    ROUND_NS = 2000000,
    MAX_ROUND_NS = 20000000,
    /* Polling many threads takes at most this fraction of a processor. */
    POLLING_SHARE = 10,
    /* A note says so if more than this share, and this much, of the CPU time has no samples. */
    MISSED_PERCENT = 20,
    MISSED_NS = 100000000
};

struct sampling {
    struct run *run;
    struct sample_source *perf; /* or NULL */
    GThread *thread;
    _Atomic bool stopping;
    GMutex lock; /* guards what follows */
    struct followed followed;
    struct observer observer;
};

/* Samples of user time alone would leave the time in system calls out of every stack. */
static void keep_perf(struct sampling *sampling, struct sample_source *perf)
{
    if (perf && perf->coverage != SAMPLES_KERNEL)
        perf->close(perf);
    else
        sampling->perf = perf;
    sampling->followed.has_perf = sampling->perf;
}

static void prepare_exec(void *self)
{
    struct sampling *sampling = self;
    keep_perf(sampling, perf_open_at_exec(sampling->run->program.pid, &sampling->followed.options));
}

/* Opening this file takes the same permission as ptrace, and disturbs nothing. */
static bool may_look_at(pid_t pid)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    errno = ESRCH;
    for (guint i = 0; i < tids->len; i++) {
        g_autofree char *path = g_strdup_printf("/proc/%d/mem", g_array_index(tids, pid_t, i));
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0)
            return close(fd) == 0;
    }
    return false;
}

/* Events that are opened now cover only the children that start later. */
static bool cover(struct sampling *sampling, pid_t pid, bool is_covered)
{
    bool covered = is_covered || perf_add_running(sampling->perf, pid);
    g_autoptr(GArray) children = sampling->run->options.children ? procfs_children(pid) : NULL;
    for (guint i = 0; children && i < children->len; i++)
        cover(sampling, g_array_index(children, pid_t, i), false);
    return covered;
}

static bool attach_one(struct sampling *sampling, pid_t pid, GError **error)
{
    bool visible = may_look_at(pid), is_first = pid == sampling->run->program.pid;
    int code = visible ? EPERM : errno;
    if (visible && is_first)
        keep_perf(sampling, perf_open_running(pid, &sampling->followed.options));
    if (visible &&
        (sampling->perf ? cover(sampling, pid, is_first) : procfs_status(pid, "TracerPid") <= 0)) {
        followed_add(&sampling->followed, pid, sampling->run->options.children);
        return true;
    }
    g_autofree char *advice = permissions_ptrace_advice(pid, code);
    g_set_error(error, RECORD_ERROR, RECORD_FAILED, "cannot attach to process %d: %s", pid, advice);
    return false;
}

static bool attach(struct sampling *sampling, GError **error)
{
    struct run *run = sampling->run;
    const GArray *more = run->options.more_pids;
    if (!attach_one(sampling, run->program.pid, error))
        return false;
    for (guint i = 0; more && i < more->len; i++) {
        pid_t pid = g_array_index(more, pid_t, i);
        if (!g_hash_table_contains(sampling->followed.processes, GINT_TO_POINTER(pid)) &&
            !attach_one(sampling, pid, error))
            return false;
    }
    program_reset_usage(&run->program);
    return true;
}

static void drain(struct sampling *sampling)
{
    observe_samples(&sampling->observer, sampling->perf);
    observe_samples(&sampling->observer, sampling->followed.stops);
}

static void *watch(void *self)
{
    struct sampling *sampling = self;
    uint64_t polling_ns = 0;
    punctual_begin();
    while (!sampling->stopping) {
        g_mutex_lock(&sampling->lock);
        uint64_t began_ns = punctual_now();
        observe_blocked(&sampling->observer);
        polling_ns = (7 * polling_ns + MIN(punctual_now() - began_ns, MAX_ROUND_NS)) / 8;
        drain(sampling);
        followed_update(&sampling->followed);
        g_mutex_unlock(&sampling->lock);
        double round_ns = CLAMP(POLLING_SHARE * polling_ns, ROUND_NS, MAX_ROUND_NS);
        punctual_sleep_until(punctual_now() +
                             (uint64_t)(round_ns * g_random_double_range(0.5, 1.5)));
    }
    return NULL;
}

/* An option that was given and that needs counted calls, or NULL. */
static const char *counting_option(const struct record_options *options)
{
    return options->time_all                                ? "--time-all"
           : options->instructions                          ? "--instructions"
           : options->only                                  ? "--only"
           : options->skip                                  ? "--skip"
           : options->adapter_options & ADAPTER_ALLOCATIONS ? "--allocations"
           : options->adapter_options & ADAPTER_OPERATORS   ? "--operators"
                                                            : NULL;
}

bool sampling_is_all_that_can_be_done(const struct record_options *options)
{
    if (options->client || options->wait || options->more_pids || options->children ||
        counting_option(options))
        return false;
    g_autofree char *path = options->command ? g_find_program_in_path(options->command[0])
                                             : g_strdup_printf("/proc/%d/exe", options->pid);
    g_autoptr(binary_t) binary = path ? binary_open(path, path, NULL) : NULL;
    return binary && go_table_is_go(binary);
}

static bool check_options(const struct record_options *options, GError **error)
{
    const char *other = counting_option(options);
    if (other)
        g_set_error(error, RECORD_ERROR, RECORD_FAILED,
                    "%s is about counted calls, and --sample counts none; leave one of them out",
                    other);
    return !other;
}

struct sampling *sampling_start(struct run *run, const sigset_t *signal_mask, GError **error)
{
    if (!check_options(&run->options, error))
        return NULL;
    struct sampling *sampling = g_new0(struct sampling, 1);
    struct stacks *stacks = stacks_new(run->options.native);
    sampling->run = run;
    g_mutex_init(&sampling->lock);
    sampling->followed = (struct followed){
        .stacks = stacks,
        .tree =
            tree_new(run->settings.context_limit, stacks_placeholder(stacks, "<unknown callers>"),
                     stacks_placeholder(stacks, "<other callers>")),
        .options = {.rate = RATE, .stack_bytes = OBSERVE_STACK_BYTES},
        .native = run->options.native,
    };
    followed_init(&sampling->followed);
    sampling->observer.followed = &sampling->followed;
    sampling->observer.warming_up = run->timeline.warming_up;
    sampling->observer.frames = g_array_new(FALSE, FALSE, sizeof(struct named_frame));

    if (!(run->program.attached ? attach(sampling, error)
                                : spawn_program(run, signal_mask, prepare_exec, sampling, error))) {
        sampling_free(sampling);
        return NULL;
    }
    if (!run->program.attached)
        followed_add(&sampling->followed, run->program.pid, true);
    sampling->thread = g_thread_new("sampling", watch, sampling);
    return sampling;
}

void sampling_keep_schedule(struct sampling *sampling, struct profile *interim,
                            struct profile *last)
{
    if (sampling->observer.warming_up && !sampling->run->timeline.warming_up) {
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampling->lock);
        drain(sampling);
        sampling->observer.warming_up = false;
    }
    if (interim)
        sampling_fill(sampling, interim);
    if (last && !sampling->stopping) {
        sampling_stop(sampling);
        sampling_fill(sampling, last);
    }
}

void sampling_stop(struct sampling *sampling)
{
    sampling->stopping = true;
    g_clear_pointer(&sampling->thread, g_thread_join);
    drain(sampling);
    followed_drop_all(&sampling->followed);
    if (sampling->perf)
        sampling->perf->close(sampling->perf);
    sampling->perf = NULL;
}

static void add_note(struct profile *profile, const char *text)
{
    struct profile_note note = {0, profile_intern(profile, text)};
    g_array_append_val(profile->notes, note);
}

static void note_missed_time(struct profile *profile)
{
    const struct profile_run *run = profile_run_at(profile, 0);
    int64_t used_ns = run->user_ns + run->sys_ns, missed_ns = used_ns;
    for (guint i = 0; i < profile->contexts->len; i++)
        missed_ns -=
            profile_context_at(profile, i)->user_ns + profile_context_at(profile, i)->sys_ns;
    if (missed_ns < MISSED_NS || missed_ns < used_ns / 100 * MISSED_PERCENT)
        return;
    g_autofree char *text =
        g_strdup_printf("%d%% of the CPU time has no samples. It went to processes or threads that "
                        "lived only a few "
                        "milliseconds, or that calltime may not trace, such as setuid programs.",
                        (int)(missed_ns / (used_ns / 100)));
    add_note(profile, text);
}

void sampling_fill(struct sampling *sampling, struct profile *profile)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampling->lock);
    struct followed *followed = &sampling->followed;
    followed_settle(followed);
    tree_fill(followed->tree, profile);
    profile_run_at(profile, 0)->overhead_ns = PROFILE_UNKNOWN;
    g_autoptr(GList) notes =
        g_list_sort(g_hash_table_get_keys(followed->notes), (GCompareFunc)strcmp);
    for (GList *note = notes; note; note = note->next)
        add_note(profile, note->data);
    if (!sampling->run->options.sample)
        add_note(profile, "The program is written in Go, whose calls cannot be counted. It was "
                          "sampled, as by --sample.");
    note_missed_time(profile);
    agreement_enforce(profile);
}

void sampling_free(struct sampling *sampling)
{
    sampling_stop(sampling);
    followed_clear(&sampling->followed);
    tree_free(sampling->followed.tree);
    stacks_free(sampling->followed.stacks);
    g_array_unref(sampling->observer.frames);
    g_mutex_clear(&sampling->lock);
    g_free(sampling);
}
