#include "record/sampling/sampling.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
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
    /* perf_event_open takes a thread's first sample after a whole period. So it samples faster
     * while this many threads live only briefly in each stretch of time. */
    FAST_RATE = 4000,
    MANY_BRIEF_LIVES = 8,
    STRETCH_NS = 50000000,
    ROUND_NS = 2000000,
    MAX_ROUND_NS = 20000000,
    /* Rounds of stops that pause for this long are held up by a thread that will not stop. */
    WATCHDOG_NS = 8000000,
    REPORT_NS = 20000000,
    MAX_NAMED_CHILDREN = 8,
    /* Polling many threads takes at most this fraction of a processor. */
    POLLING_SHARE = 10,
    /* A note says so if more than this share, and this much, of the CPU time has no samples. */
    MISSED_PERCENT = 20,
    MISSED_NS = 100000000
};

struct sampling {
    struct run *run;
    bool is_alone; /* no process of the run is counted */
    bool is_subreaper;
    uint64_t reported_ns;
    GThread *thread;
    GMutex lock; /* guards what follows */
    GCond stop_asked;
    bool stopping;
    struct sample_source *perf;        /* or NULL */
    uint64_t stretch_ns;               /* when the current one began */
    uint64_t round_ns;                 /* when the last one ended */
    uint64_t next_poll_ns, polling_ns; /* the second is how long one takes */
    struct followed followed;
    struct discovery discovery;
    struct observer observer;
};

static void drain(struct sampling *sampling)
{
    observe_samples(&sampling->observer, sampling->perf);
    observe_samples(&sampling->observer, sampling->followed.stops);
}

/* A stretch of the recording ends now, however long ago the last round was. */
static void catch_up(struct sampling *sampling)
{
    drain(sampling);
    observe_blocked(&sampling->observer);
}

static void choose_rate(struct sampling *sampling)
{
    uint64_t now = punctual_now();
    if (!sampling->perf || now - sampling->stretch_ns < STRETCH_NS)
        return;
    sampling->perf->set_rate(sampling->perf,
                             sampling->followed.brief_lives >= MANY_BRIEF_LIVES ? FAST_RATE : RATE);
    sampling->followed.brief_lives = 0;
    sampling->stretch_ns = now;
}

static void make_round(struct sampling *sampling)
{
    drain(sampling);
    choose_rate(sampling);
    if (punctual_now() >= sampling->next_poll_ns) {
        discovery_update(&sampling->discovery);
        uint64_t began_ns = punctual_now();
        observe_blocked(&sampling->observer);
        observe_make_way(&sampling->observer);
        sampling->polling_ns =
            (7 * sampling->polling_ns + MIN(punctual_now() - began_ns, MAX_ROUND_NS)) / 8;
        double gap_ns = CLAMP(POLLING_SHARE * sampling->polling_ns, ROUND_NS, MAX_ROUND_NS);
        sampling->next_poll_ns = began_ns + (uint64_t)(gap_ns * g_random_double_range(0.5, 1.5));
    }
    sampling->round_ns = punctual_now();
}

static void before_stops(void *self)
{
    struct sampling *sampling = self;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampling->lock);
    if (!sampling->stopping)
        discovery_look_up_new_ids(&sampling->discovery);
}

static void after_stops(void *self)
{
    struct sampling *sampling = self;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampling->lock);
    if (!sampling->stopping)
        make_round(sampling);
}

static void *watch(void *self)
{
    struct sampling *sampling = self;
    punctual_begin();
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampling->lock);
    while (!sampling->stopping) {
        uint64_t due_ns = sampling->followed.stops
                              ? sampling->round_ns + WATCHDOG_NS
                              : MIN(sampling->next_poll_ns, sampling->round_ns + WATCHDOG_NS);
        /* The lock is given up after every round, however late the next one is. */
        due_ns = MAX(due_ns, sampling->round_ns + ROUND_NS / 4);
        if (punctual_now() < due_ns)
            g_cond_wait_until(&sampling->stop_asked, &sampling->lock, (int64_t)due_ns / 1000 + 1);
        else
            make_round(sampling);
    }
    return NULL;
}

/* Samples of user time alone would leave the time in system calls out of every stack. */
static bool keep_perf(struct sampling *sampling, struct sample_source *perf)
{
    if (perf && perf->coverage != SAMPLES_KERNEL)
        perf->close(perf);
    else
        sampling->perf = perf;
    return sampling->perf;
}

/* Without perf events, nothing ties a daemon to the program if its parent has ended before it was
 * seen. So --wait makes calltime the parent of orphans. */
static void prepare_exec(void *self)
{
    struct sampling *sampling = self;
    const struct run *run = sampling->run;
    struct sample_options options = sampling->followed.options;
    options.rate = FAST_RATE;
    options.min_rate = RATE;
    sampling->stretch_ns = punctual_now();
    if (!keep_perf(sampling, perf_open_at_exec(run->program.pid, &options)))
        sampling->is_subreaper = run->options.wait && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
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

/* Has perf_event_open sample a running process. Its events cover only the children that start
 * later. */
static bool cover(struct sampling *sampling, pid_t pid, bool with_children)
{
    bool covered = sampling->perf
                       ? perf_add_running(sampling->perf, pid)
                       : keep_perf(sampling, perf_open_running(pid, &sampling->followed.options));
    g_autoptr(GArray) children = covered && with_children ? procfs_children(pid) : NULL;
    for (guint i = 0; children && i < children->len; i++)
        cover(sampling, g_array_index(children, pid_t, i), true);
    return covered;
}

static void note_left_out(struct sampling *sampling, const GArray *children)
{
    g_autoptr(GString) ids = g_string_new(NULL);
    for (guint i = 0; i < MIN(children->len, MAX_NAMED_CHILDREN); i++)
        g_string_append_printf(ids, "%s%d", i ? ", " : "", g_array_index(children, pid_t, i));
    if (children->len)
        g_hash_table_add(
            sampling->followed.notes,
            g_strdup_printf(
                "The children that were already running are left out: %s%s. --children adds them.",
                ids->str, children->len > MAX_NAMED_CHILDREN ? " and more" : ""));
}

static bool attach_one(struct sampling *sampling, pid_t pid, GError **error)
{
    bool children = sampling->run->options.children, visible = may_look_at(pid);
    int code = visible ? EPERM : errno;
    bool has_perf = visible && cover(sampling, pid, children);
    if (has_perf || (visible && procfs_status(pid, "TracerPid") <= 0)) {
        g_autoptr(GArray) left_out = g_array_new(FALSE, FALSE, sizeof(pid_t));
        discovery_add(&sampling->discovery, pid, has_perf, children ? NULL : left_out);
        note_left_out(sampling, left_out);
        return true;
    }
    g_autofree char *advice = permissions_ptrace_advice(pid, code);
    g_set_error(error, RECORD_ERROR, RECORD_FAILED, "cannot attach to process %d: %s", pid, advice);
    return false;
}

/* Returns whether there are any. */
static bool add_members(struct sampling *sampling)
{
    g_autoptr(GList) pids = g_hash_table_get_keys(sampling->followed.processes);
    for (GList *pid = pids; pid; pid = pid->next)
        program_add(&sampling->run->program, GPOINTER_TO_INT(pid->data), false);
    return pids;
}

static bool attach(struct sampling *sampling, GError **error)
{
    struct run *run = sampling->run;
    const GArray *more = run->options.more_pids;
    if (!attach_one(sampling, run->program.pid, error))
        return false;
    for (guint i = 0; more && i < more->len; i++) {
        pid_t pid = g_array_index(more, pid_t, i);
        if (!followed_process(&sampling->followed, pid) && !attach_one(sampling, pid, error))
            return false;
    }
    add_members(sampling);
    program_reset_usage(&run->program);
    return true;
}

static bool launch(struct sampling *sampling, const sigset_t *signal_mask, GError **error)
{
    if (!spawn_program(sampling->run, signal_mask, prepare_exec, sampling, error))
        return false;
    discovery_add(&sampling->discovery, sampling->run->program.pid, sampling->perf, NULL);
    return true;
}

/* An option that was given and that needs counted calls, or NULL. */
static const char *counting_option(const struct record_options *options)
{
    return options->time_all                                ? "--time-all"
           : options->instructions                          ? "--instructions"
           : options->watch                                 ? "--watch"
           : options->only                                  ? "--only"
           : options->skip                                  ? "--skip"
           : options->adapter_options & ADAPTER_ALLOCATIONS ? "--allocations"
           : options->adapter_options & ADAPTER_OPERATORS   ? "--operators"
                                                            : NULL;
}

static bool is_go(const char *path)
{
    g_autoptr(binary_t) binary = path ? binary_open(path, path, NULL) : NULL;
    return binary && go_table_is_go(binary);
}

static bool runs_go(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/exe", pid);
    return is_go(path);
}

bool sampling_is_all_that_can_be_done(const struct record_options *options)
{
    if (options->client || options->more_pids || options->children || counting_option(options))
        return false;
    g_autofree char *path = options->command ? g_find_program_in_path(options->command[0]) : NULL;
    return options->command ? is_go(path) : runs_go(options->pid);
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

static struct sampling *sampling_new(struct run *run, bool is_alone)
{
    struct sampling *sampling = g_new0(struct sampling, 1);
    struct stacks *stacks =
        stacks_new(STACKS_NAMES_LATER | (run->options.native ? STACKS_NATIVE : 0));
    sampling->run = run;
    sampling->is_alone = is_alone;
    g_mutex_init(&sampling->lock);
    g_cond_init(&sampling->stop_asked);
    sampling->followed = (struct followed){
        .stacks = stacks,
        .tree =
            tree_new(run->settings.context_limit, stacks_placeholder(stacks, "<unknown callers>"),
                     stacks_placeholder(stacks, "<other callers>")),
        .options = {.rate = RATE,
                    .stack_bytes = OBSERVE_STACK_BYTES,
                    .on_event = observe_event,
                    .may_move = true},
        .callbacks = {.before_round = before_stops, .after_round = after_stops, .self = sampling},
        .native = run->options.native,
    };
    followed_init(&sampling->followed);
    discovery_init(&sampling->discovery, &sampling->followed);
    sampling->observer.followed = &sampling->followed;
    sampling->observer.discovery = &sampling->discovery;
    sampling->observer.warming_up = run->timeline.warming_up;
    sampling->observer.frames = g_array_new(FALSE, FALSE, sizeof(struct named_frame));
    return sampling;
}

struct sampling *sampling_start(struct run *run, const sigset_t *signal_mask, GError **error)
{
    if (!check_options(&run->options, error))
        return NULL;
    struct sampling *sampling = sampling_new(run, true);
    g_mutex_lock(&sampling->lock);
    bool started =
        run->program.attached ? attach(sampling, error) : launch(sampling, signal_mask, error);
    sampling->followed.first_pid = run->program.pid;
    g_mutex_unlock(&sampling->lock);
    if (!started) {
        sampling_free(sampling);
        return NULL;
    }
    sampling->thread = g_thread_new("sampling", watch, sampling);
    return sampling;
}

void sampling_adopt_orphans(struct sampling *sampling, pid_t helper)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampling->lock);
    if (sampling->is_subreaper)
        discovery_adopt_orphans(&sampling->discovery, sampling->run->program.pid, helper);
}

bool sampling_take_over(struct sampling **beside, struct run *run, pid_t pid)
{
    bool wanted = !run->options.client && runs_go(pid);
    if (wanted && !*beside) {
        *beside = sampling_new(run, false);
        (*beside)->followed.first_pid = run->program.pid;
        (*beside)->thread = g_thread_new("sampling", watch, *beside);
    }
    struct sampling *sampling = *beside;
    if (!sampling)
        return false;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampling->lock);
    /* While calltime attaches, a Go program may start a child, which must not be measured twice. */
    if (!wanted || sampling->stopping)
        return wanted || followed_process(&sampling->followed, pid);
    g_autoptr(GArray) left_out = g_array_new(FALSE, FALSE, sizeof(pid_t));
    if (!followed_process(&sampling->followed, pid))
        discovery_add(&sampling->discovery, pid, cover(sampling, pid, false), left_out);
    if (run->program.attached)
        program_add(&run->program, pid, true);
    return true;
}

bool sampling_extend_program(struct sampling *sampling)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampling->lock);
    return add_members(sampling);
}

void sampling_keep_schedule(struct sampling *sampling, struct profile *interim,
                            struct profile *last)
{
    if (sampling->observer.warming_up && !sampling->run->timeline.warming_up) {
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampling->lock);
        catch_up(sampling);
        sampling->observer.warming_up = false;
    }
    if (punctual_now() > sampling->reported_ns + REPORT_NS) {
        G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampling->lock);
        tree_report_functions(sampling->followed.tree, &sampling->run->options);
        sampling->reported_ns = punctual_now();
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
    g_mutex_lock(&sampling->lock);
    sampling->stopping = true;
    g_cond_signal(&sampling->stop_asked);
    g_mutex_unlock(&sampling->lock);
    g_clear_pointer(&sampling->thread, g_thread_join);
    catch_up(sampling);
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
    g_autofree char *text = g_strdup_printf(
        "%d%% of the CPU time has no samples. It went to processes or threads that "
        "lived only a few milliseconds, or that calltime may not trace, such as setuid programs.",
        (int)(missed_ns / (used_ns / 100)));
    add_note(profile, text);
}

void sampling_fill(struct sampling *sampling, struct profile *profile)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampling->lock);
    struct followed *followed = &sampling->followed;
    catch_up(sampling);
    followed_settle(followed);
    tree_fill(followed->tree, profile);
    if (sampling->is_alone)
        profile_run_at(profile, 0)->overhead_ns = PROFILE_UNKNOWN;
    g_autoptr(GList) notes =
        g_list_sort(g_hash_table_get_keys(followed->notes), (GCompareFunc)strcmp);
    for (GList *note = notes; note; note = note->next)
        add_note(profile, note->data);
    if (!sampling->is_alone)
        add_note(profile, "A program written in Go ran, whose calls cannot be counted. It and the "
                          "programs that it started were sampled, as by --sample.");
    else if (!sampling->run->options.sample)
        add_note(profile, "The program is written in Go, whose calls cannot be counted. It was "
                          "sampled, as by --sample.");
    if (sampling->is_alone)
        note_missed_time(profile);
    agreement_enforce(profile);
}

void sampling_free(struct sampling *sampling)
{
    sampling_stop(sampling);
    discovery_clear(&sampling->discovery);
    followed_clear(&sampling->followed);
    tree_free(sampling->followed.tree);
    stacks_free(sampling->followed.stacks);
    g_array_unref(sampling->observer.frames);
    g_cond_clear(&sampling->stop_asked);
    g_mutex_clear(&sampling->lock);
    g_free(sampling);
}
