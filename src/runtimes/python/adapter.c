/*
 * Starts and stops the Python adapter.
 *
 * A session begins by choosing a source of events and calibrating it. Then the hooks go in for
 * good. They remove themselves soon after calltime has detached.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "runtimes/python/allocations.h"
#include "runtimes/python/costs.h"
#include "runtimes/python/evaluator.h"
#include "runtimes/python/functions.h"
#include "runtimes/python/gc.h"
#include "runtimes/python/generators.h"
#include "runtimes/python/greenlets.h"
#include "runtimes/python/interpreter/code.h"
#include "runtimes/python/interpreter/lines.h"
#include "runtimes/python/interpreter/qualified_names.h"
#include "runtimes/python/needs.h"
#include "runtimes/python/running_calls.h"
#include "runtimes/python/threads.h"
#include "runtimes/python/wrappers.h"
#include "runtimes/session.h"

enum {
    JOIN_LIMIT_NS = 200000000,
    RETRY_INTERVAL_US = 1000
};

static struct agent_api next_agent;
static const struct python_event_source *source;
static bool is_hooked;
/* Set while a thread adds or removes the hooks. Others run meanwhile, in a free-threaded build. */
static atomic_flag is_changing = ATOMIC_FLAG_INIT;

static void unhook(void)
{
    if (!is_hooked)
        return;
    is_hooked = false;
    python_wrappers_set_counting(false);
    source->unhook();
    python_gc_unhook();
    python_allocations_unhook();
}

static void end(void)
{
    struct python_work work = python_work_begin();
    python_greenlets_unhook();
    if (!atomic_flag_test_and_set(&is_changing)) {
        if (session_finished())
            unhook();
        atomic_flag_clear(&is_changing);
    }
    python_work_end(work);
}

/*
 * Returns whether wrappers count the C functions. They stay for good, and the evaluator misses
 * running calls, so neither suits an attach. Should some build of Python find a way around them,
 * the calibration notices, and Python's own events serve instead.
 */
static bool choose_source(py_object *gc_module)
{
    const struct python_event_source *complete =
        py.version.minor >= 12 ? &python_monitoring : &python_profiling;
    bool c_calls = python_needs.c_calls;
    /* New classes are looked for at the events of C functions. */
    bool may_wrap = gc_module && !(agent.options & (ADAPTER_ATTACHED | ADAPTER_SCRIPT)) &&
                    py.version.minor <= PYTHON_NEWEST_VERSION &&
                    (c_calls || !python_needs.allocations);
    if (may_wrap) {
        source = py.version.minor >= 12 ? &python_monitoring : &python_evaluator;
        python_needs.c_calls = false;
        if (python_costs_calibrate(source, c_calls ? gc_module : NULL))
            return c_calls;
        python_needs.c_calls = c_calls;
    }
    source = complete;
    if (!(agent.options & ADAPTER_SCRIPT))
        python_costs_calibrate(source, NULL);
    return false;
}

static void hook(void)
{
    python_needs_prepare();
    python_lines_prepare();
    python_generators_prepare();
    python_functions_prepare();
    py_object *gc_module = python_gc_module();
    bool wraps = choose_source(gc_module);

    session_record(true);
    session_number++; /* other threads may have had events during the calibration */
    python_calls_last_thread = NULL;
    python_generators_prepare();
    python_functions_prepare();
    if (gc_module && python_needs.calls)
        python_qualify_existing_functions(gc_module);
    if (gc_module && python_needs.running_calls)
        python_running_calls_report(gc_module);
    python_threads_name_all();
    if (python_needs.allocations)
        python_allocations_hook();
    is_hooked = true;
    python_gc_hook();
    source->hook();
    python_wrappers_set_counting(wraps);
}

static bool knows_layout(void)
{
    bool is_newer = py.version.minor > PYTHON_NEWEST_VERSION;
    bool is_known = (!is_newer || python_api_check_layout()) && python_code_find_offsets();
    if (!is_known)
        session_note("Python's functions were not measured: its objects are not like those of the "
                     "versions that calltime knows.");
    else if (is_newer)
        session_note("This Python is newer than calltime. Its calls were measured, but a thread "
                     "that stays blocked after an attach has no rows.");
    return is_known;
}

/* The other thread may need this one to let go of the interpreter. */
static void wait_for_last_session(void)
{
    while (atomic_flag_test_and_set(&is_changing)) {
        struct py_thread *thread = py.PyEval_SaveThread();
        usleep(RETRY_INTERVAL_US);
        py.PyEval_RestoreThread(thread);
    }
}

/* The thread is attached to the interpreter, and so holds its lock if there is one. */
static void begin(void)
{
    next_agent.begin_own_work();
    struct python_work work;
    py.PyErr_Fetch(&work.type, &work.value, &work.traceback);
    wait_for_last_session();
    unhook();
    session_begin(&next_agent, end);
    if (knows_layout())
        hook();
    atomic_flag_clear(&is_changing);
    py.PyErr_Restore(work.type, work.value, work.traceback);
    next_agent.end_own_work();
}

static void *begin_when_locked(void *unused)
{
    int state = py.PyGILState_Ensure();
    begin();
    py.PyGILState_Release(state);
    return unused;
}

/* The wait is bounded, since this thread may hold a lock that the other needs, such as import's. */
static bool joined_soon(pthread_t thread)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += JOIN_LIMIT_NS;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

/* After an attach this thread may be anywhere in the interpreter, or have a signal to handle. A new
 * thread that gets the lock is at a safe point, and takes no signal. A thread that is just waking
 * waits for it, so that none of its calls is missed. */
static bool begin_on_new_thread(void)
{
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, begin_when_locked, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    if (started && (py.PyGILState_Check() || !joined_soon(thread)))
        pthread_detach(thread);
    return started;
}

bool adapter_try_start(const struct agent_api *api, bool is_forced)
{
    (void)is_forced;
    char problem[256];
    if (!python_api_load(problem, sizeof problem)) {
        api->note(problem);
        return true;
    }
    if (!py.Py_IsInitialized())
        return false;

    next_agent = *api;
    if (api->options & ADAPTER_ATTACHED)
        return begin_on_new_thread();
    begin();
    return true;
}
