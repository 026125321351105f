#include "d/consumer/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/observer.h"
#include "d/consumer/consumer.h"
#include "d/providers/argument_types.h"
#include "d/providers/notice.h"
#include "d/providers/providers.h"
#include "process/procfs.h"
#include "record/record.h"
#include "segment/adapter.h"

#define SECOND_NS UINT64_C(1000000000)

struct session {
    struct d_program *program;
    const struct d_session_request *request;
    struct d_probes *probes;
    struct d_consumer *consumer;
    struct recording *recording;
    struct d_exec *exec; /* the target's latest, in which the command's own probes fire */
    bool has_begun, has_ended, has_announced, begin_is_unread;
    bool has_been_ready; /* the target's first program has had its libraries patched */
    int status;
    uint64_t report_due_ns;
    GError *error;
};

static volatile sig_atomic_t is_interrupted;

static void interrupt(int signal G_GNUC_UNUSED)
{
    is_interrupted = 1;
}

static void catch_interrupts(void)
{
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static struct d_exec *exec_at(const struct session *session, guint index)
{
    return session->consumer->execs->pdata[index];
}

static void set_running(const struct session *session, bool running)
{
    for (guint i = 0; i < session->consumer->execs->len; i++)
        __atomic_store_n(&exec_at(session, i)->state->running, running, __ATOMIC_SEQ_CST);
}

/* Takes the status of an exit(), if there has been one. */
static bool has_exited(struct session *session)
{
    for (guint i = 0; i < session->consumer->execs->len; i++) {
        const struct script_state *state = exec_at(session, i)->state;
        if (__atomic_load_n(&state->exited, __ATOMIC_ACQUIRE)) {
            session->status = state->exit_status;
            return true;
        }
    }
    return false;
}

static void announce(struct session *session)
{
    session->has_announced = true;
    for (size_t i = 0; i < session->request->source_count && !session->program->options.quiet;
         i++) {
        const struct d_source *source = &session->request->sources[i];
        size_t count = d_probes_matched(session->probes, source);
        g_autofree char *name = source->path
                                    ? g_strdup(source->path)
                                    : g_strndup(source->text, strcspn(source->text, "{/;"));
        d_notice("%s '%s' matched %zu probe%s", source->path ? "script" : "description",
                 g_strdelimit(name, "\n\t", ' '), count, count == 1 ? "" : "s");
    }
}

static void list_probes(const struct session *session)
{
    FILE *output = session->request->output;
    fprintf(output, "%5s %10s %17s %33s %s\n", "ID", "PROVIDER", "MODULE", "FUNCTION", "NAME");
    for (guint id = 0; id < session->probes->by_id->len; id++) {
        const struct d_probe *probe = d_probes_find(session->probes, id);
        if (probe)
            fprintf(output, "%5u %10s %17s %33s %s\n", id, probe->names[0], probe->names[1],
                    probe->names[2], probe->names[3]);
    }
}

static void read_begin(struct session *session)
{
    if (session->begin_is_unread)
        d_consumer_finish_firing(session->consumer, session->exec);
    session->begin_is_unread = false;
}

static void begin(struct session *session)
{
    session->has_begun = true;
    if (session->probes->begin)
        d_exec_fire(session->exec, session->probes->site_table->data, session->probes->begin);
    set_running(session, true);
    session->begin_is_unread = true;
    /* An attach patches the process only after this. Whoever sees what BEGIN prints should be able
     * to count on the probes being live, so that waits for the first poll. */
    if (session->request->command || !session->probes->target)
        read_begin(session);
    uint64_t now = observer_timestamp();
    for (guint i = 0; i < session->probes->timers->len; i++) {
        struct d_timer *timer = &g_array_index(session->probes->timers, struct d_timer, i);
        timer->due_ns = now + d_probes_site(session->probes, timer->site)->period_ns;
    }
    session->report_due_ns = now + SECOND_NS;
}

static void end(struct session *session)
{
    struct d_consumer *consumer = session->consumer;
    if (!session->has_begun || session->has_ended)
        return;
    read_begin(session);
    session->has_ended = true;
    set_running(session, false);
    consumer->is_final = true;
    d_consumer_merge_all(consumer);
    d_consumer_poll(consumer);
    has_exited(session);

    session->exec->state->exited = 0;
    d_consumer_fire(consumer, session->exec, session->probes->end);
    if (session->exec->state->exited)
        session->status = session->exec->state->exit_status;
    d_consumer_report_drops(consumer);
    d_output_finish(&consumer->output, session->exec, session->error ? NULL : &session->error);
}

static struct d_timer *next_timer(const struct session *session)
{
    struct d_timer *next = NULL;
    for (guint i = 0; i < session->probes->timers->len; i++) {
        struct d_timer *timer = &g_array_index(session->probes->timers, struct d_timer, i);
        if (!next || timer->due_ns < next->due_ns)
            next = timer;
    }
    return next;
}

/* Ticks that are late are made up for, unless the command was stopped for over a second. */
static void fire_timers(struct session *session, uint64_t now)
{
    for (struct d_timer *timer; (timer = next_timer(session)) && timer->due_ns <= now &&
                                !has_exited(session) && !is_interrupted;) {
        d_consumer_fire(session->consumer, session->exec, timer->site);
        if (observer_timestamp() - timer->due_ns > SECOND_NS)
            timer->due_ns = now;
        timer->due_ns += d_probes_site(session->probes, timer->site)->period_ns;
    }
}

/* Returns false once END has run. END runs from here so that it can still read the target's memory.
 */
static bool poll_session(void *self)
{
    struct session *session = self;
    if (!session->has_begun || session->has_ended)
        return !session->has_ended;

    read_begin(session);
    uint64_t now = observer_timestamp();
    d_consumer_poll(session->consumer);
    fire_timers(session, now);
    if (now >= session->report_due_ns) {
        d_consumer_report_drops(session->consumer);
        session->report_due_ns = now + SECOND_NS;
    }
    if (session->recording && recording_was_interrupted(session->recording))
        is_interrupted = 1;
    /* A program that is still being patched is left for exec_ready() to end. */
    if (is_interrupted || (session->has_been_ready && has_exited(session)) ||
        session->consumer->output.write_error)
        end(session);
    return !session->has_ended;
}

static void add_exec(void *self, const struct client_exec *started)
{
    struct session *session = self;
    if (!session->exec && started->pid != getpid())
        d_probes_set_target(session->probes, started->pid);
    struct d_exec *exec = d_exec_new(
        session->program, started->observer_memory, started->pid, session->probes->target,
        g_strcmp0(started->runtime, "native") ? started->runtime : NULL);
    exec->state->follows_exec = session->exec;
    g_ptr_array_add(session->consumer->execs, exec);
    d_providers_exec_started(session->probes, exec);
    if (session->exec) {
        d_exec_offer_variables(exec, exec_at(session, 0));
    } else {
        session->exec = exec;
        exec->fd = fcntl(started->fd, F_DUPFD_CLOEXEC, 0);
        exec->offset = started->offset;
    }
    exec->state->running = session->has_begun && !session->has_ended && !has_exited(session);

    /* The dynamic loader makes system calls before the libraries' probes are known. */
    if (!session->has_begun && session->probes->has_system_probes && session->request->command &&
        !session->request->list_only) {
        if (!d_probes_await_modules(session->probes))
            announce(session);
        begin(session);
    }
}

static struct d_exec *exec_of(const struct session *session, const struct client_module *module)
{
    for (guint i = session->consumer->execs->len; i-- > 0;)
        if (exec_at(session, i)->observer_memory == module->observer_memory)
            return exec_at(session, i);
    return session->exec;
}

static void choose_probes(void *self, const struct client_module *module, GArray *probes)
{
    struct session *session = self;
    struct d_exec *exec = exec_of(session, module);
    /* The first module shows that the agent has started. */
    if (exec->awaits_variables) {
        d_exec_take_variables(exec, exec_at(session, 0));
        session->exec = exec->pid == session->probes->target ? exec : session->exec;
    }
    d_providers_choose_instructions(session->probes, exec, module, probes);
}

static void choose_functions(void *self, const struct client_module *module, uint8_t *uses)
{
    struct session *session = self;
    d_providers_choose_functions(session->probes, exec_of(session, module), module, uses);
}

/* A shell or a wrapper script has yet to execute the program whose probes are meant. */
static bool is_launcher(const struct session *session)
{
    g_autofree char *path = procfs_link(session->probes->target, "exe");
    return session->request->command && path && d_is_launcher(path);
}

static bool exec_ready(void *self, pid_t pid G_GNUC_UNUSED)
{
    struct session *session = self;
    if (!session->has_announced) {
        bool matched = d_probes_all_matched(session->probes, NULL);
        if (!matched && !session->has_been_ready &&
            (session->request->list_only || !is_launcher(session))) {
            session->has_ended = true;
            set_running(session, false);
            return d_probes_all_matched(session->probes, &session->error);
        }
        if (session->request->list_only) {
            list_probes(session);
            return false;
        }
        if (matched)
            announce(session);
    }
    session->has_been_ready = true;
    if (!session->has_begun)
        begin(session);
    if (has_exited(session))
        end(session);
    return !session->has_ended;
}

static void report_end(const struct session *session, int status)
{
    pid_t pid = session->probes->target;
    if (session->program->options.quiet)
        return;
    if (status != -1 && WIFSIGNALED(status) && sigabbrev_np(WTERMSIG(status)))
        d_notice("pid %d terminated by SIG%s", pid, sigabbrev_np(WTERMSIG(status)));
    else if (status != -1 && WIFSIGNALED(status))
        d_notice("pid %d terminated by SIG#%d", pid, WTERMSIG(status));
    else if (status != -1 && WEXITSTATUS(status))
        d_notice("pid %d exited with status %d", pid, WEXITSTATUS(status));
    else
        d_notice("pid %d has exited", pid);
}

static void fire_for(struct session *session, struct script_thread *thread,
                     enum script_proc_probe probe, uint64_t argument)
{
    uint32_t site = session->probes->system.proc[probe];
    if (!site)
        return;
    d_exec_fire_for(session->exec, session->probes->site_table->data, site, thread, argument);
    d_consumer_finish_firing(session->consumer, session->exec);
}

/* No thread of a target that a signal killed could fire these: see vm/proc_events.c. */
static void fire_death(struct session *session, int status)
{
    struct d_exec *exec = session->exec;
    struct script_thread *first = NULL;
    read_begin(session);
    d_consumer_poll(session->consumer);
    for (struct script_thread *thread = NULL;
         (thread = script_next_thread(d_program_head(session->program), exec->observer_memory,
                                      thread));) {
        if (thread->pid != session->probes->target)
            continue;
        first = first ? first : thread;
        fire_for(session, thread, PROC_LWP_EXIT, 0);
    }
    if (first)
        fire_for(session, first, PROC_EXIT, WCOREDUMP(status) ? CLD_DUMPED : CLD_KILLED);
}

static void run_with_target(struct session *session, pid_t pid)
{
    struct record_client client = {
        .self = session,
        .observer = "script",
        .wants_registers = session->program->reads_registers || session->probes->has_lock_probes,
        .wants_ticks = session->probes->profiles[0],
        .wants_syscalls = session->probes->has_system_probes || session->program->reads_errno ||
                          session->probes->system.watches_futexes,
        .owns_program = true,
        .wants_no_adapter =
            !session->probes->has_runtime_probes && !d_program_head(session->program)->wants_stacks,
        .adapter_options = ADAPTER_SCRIPT,
        .untimed = !session->program->reads_cpu_time && !session->probes->profiles[0],
        .observer_memory_size = d_program_head(session->program)->observer_memory_size,
        .exec_started = add_exec,
        .choose_probes = choose_probes,
        .choose_functions = choose_functions,
        .exec_ready = exec_ready,
        .poll = poll_session};
    struct record_options options = {
        .command = session->request->command, .pid = pid, .client = &client};
    g_autoptr(GError) error = NULL;
    g_autoptr(recording_t) recording = recording_start(&options, &error);
    if (!recording) {
        if (!session->error && !session->has_ended && !session->request->list_only)
            session->error = g_steal_pointer(&error);
        return;
    }
    session->recording = session->consumer->output.recording = recording;
    /* A closed pipe must end the program too, and not only this process. */
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = interrupt}, NULL);
    int status = recording_wait(recording);
    const GPtrArray *notes = recording_notes(recording);
    for (guint i = 0; i < notes->len; i++)
        d_notice("%s", (const char *)notes->pdata[i]);
    if (!session->has_begun) {
        if (!session->error && !session->request->list_only)
            g_set_error(&session->error, D_ERROR, 0, "pid %d ended before it could be traced",
                        recording_pid(recording));
        return;
    }
    if (!session->has_ended && status != -1 && WIFSIGNALED(status))
        fire_death(session, status);
    if (!session->has_ended)
        report_end(session, status);
    end(session);
    for (guint i = 0; i < session->consumer->execs->len; i++)
        d_providers_exec_ended(session->probes, exec_at(session, i));
    if (!session->has_announced && !session->error)
        d_probes_all_matched(session->probes, &session->error);
    if (!session->error)
        d_probes_report_unmatched(session->probes);
}

static void run_alone(struct session *session)
{
    size_t size = d_program_head(session->program)->observer_memory_size;
    void *observer_memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (observer_memory == MAP_FAILED) {
        g_set_error(&session->error, D_ERROR, 0, "could not enable tracing: %s", g_strerror(errno));
        return;
    }
    if (session->program->options.zdefs && d_probes_lack_process(session->probes))
        d_notice("no process is traced: give one with -c or -p");
    catch_interrupts();
    add_exec(session,
             &(struct client_exec){.pid = getpid(), .observer_memory = observer_memory, .fd = -1});
    for (bool runs = exec_ready(session, 0); runs; runs = poll_session(session)) {
        const struct d_timer *timer = next_timer(session);
        uint64_t due =
            MIN(timer ? timer->due_ns : UINT64_MAX, observer_timestamp() + SECOND_NS / 10);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){due / SECOND_NS, due % SECOND_NS}, NULL);
    }
    munmap(observer_memory, size);
}

int d_session_run(struct d_program *program, const struct d_session_request *request,
                  GError **error)
{
    struct session session = {
        .program = program, .request = request, .probes = d_probes_new(program)};
    if (!d_providers_start(session.probes, error)) {
        d_probes_free(session.probes);
        return 1;
    }
    session.consumer = d_consumer_new(program, session.probes, request->output);
    pid_t pid = request->command ? 0
                : request->pid   ? request->pid
                                 : d_probes_named_process(session.probes);

    if (program->is_destructive && !program->options.destructive && !request->list_only)
        g_set_error(&session.error, D_ERROR, 0,
                    "could not enable tracing: Destructive actions not allowed");
    else if (request->command || pid)
        run_with_target(&session, pid);
    else if (request->list_only || d_probes_run_alone(session.probes, &session.error))
        run_alone(&session);

    d_consumer_free(session.consumer);
    d_probes_free(session.probes);
    if (!session.error)
        return session.status;
    g_propagate_error(error, session.error);
    return 1;
}
