#include "runtimes/python/costs.h"

#include <dlfcn.h>

#include "runtimes/delivery.h"
#include "runtimes/imports.h"
#include "runtimes/python/built_ins.h"
#include "runtimes/python/functions.h"
#include "runtimes/python/wrappers.h"
#include "runtimes/session.h"

// clang-format off
#define LOOP(name, body)                                                                           \
    "def " name "(f=nothing, t=(), turns=range(" CALIBRATION_TEXT(CALIBRATION_TURNS) ")):\n"       \
    "  for i in turns: " body "pass\n"

static const char source_text[] =
    "def nothing(i): return i\n"
    "class Subject:\n"
    "  def __init__(self): self.items = (); self.size = 0\n"
    "  def get(self, i): return self.items\n"
    "  def __getitem__(self, i): return i\n"
    "subject = Subject()\n"
    "pair, table = (0, 1), {'key': 0}\n"
    "c_functions = callable, ().count\n"
    "def numbers(t):\n"
    "  for i in t: yield i\n"
    LOOP("empty", "")
    LOOP("managed", CALIBRATION_REPEAT("f(i);"))
    LOOP("built_in", CALIBRATION_REPEAT("callable(t);"))
    LOOP("method", CALIBRATION_REPEAT("t.count(i);"))
    /* A generator is entered once more than it yields. */
    "def generator(n=" CALIBRATION_TEXT(CALIBRATION_TURNS * CALIBRATION_CALLS) " - 1):\n"
    "  sum(numbers(range(n)))\n"
    LOOP("statements", "s = subject; n = i + 1 if s.items is t else 0; s.size = n * 2; "
         "a, b = n, s.size; a = pair[0] if a < b else table['key']; ")
    /* Each kind of call that Python specialises, CHECKED_CALLS or CHECKED_C_CALLS in all. */
    LOOP("checked", "f(i); subject[i]; subject.get(i); "
         "len(t); isinstance(i, int); [].append(i); callable(i); getattr(t, 'count'); sum(t); "
         "t.count(i); i.bit_length(); {}.get(i); ''.split(); ");
// clang-format on

static const char *const loop_names[] = {"empty",  "managed",   "built_in",
                                         "method", "generator", "statements"};
enum {
    LOOPS = sizeof loop_names / sizeof *loop_names,
    CHECKED_CALLS = 3,
    CHECKED_C_CALLS = 10,
    CHECKED_RUNS = 3
};

/*
 * See segment/event_code.h. A calibration is too short to be sampled, so these are from long runs
 * of its loops in 3.9 to 3.15. sys.monitoring gave 2 to 19 for Python's calls alone, and 21 to 69
 * with the events of C calls, which keep every call from being specialised. A profile function gave
 * 31 to 145 for Python's calls.
 */
enum {
    RAISING_PERCENT = 10,
    UNSPECIALISED_RAISING_PERCENT = 50
};

static py_object *globals;
static unsigned calls_seen;

static void run(const char *name)
{
    py_object *function = py.PyDict_GetItemString(globals, name);
    py.Py_DecRef(function ? py.PyObject_CallNoArgs(function) : NULL);
    py.PyErr_Clear();
}

static void run_loop(enum calibration_loop loop)
{
    run(loop_names[loop]);
}

static void count_call(uint32_t function)
{
    (void)function;
    calls_seen++;
}

static bool sees_every_call(bool wraps)
{
    struct agent_api silent = agent;
    calls_seen = 0;
    agent.enter = count_call;
    for (int i = 0; i < CHECKED_RUNS; i++)
        run("checked");
    agent.enter = silent.enter;
    return calls_seen >= CHECKED_RUNS * (1u + CALIBRATION_TURNS *
                                                  (CHECKED_CALLS + (wraps ? CHECKED_C_CALLS : 0)));
}

/* Samples will see the wrappers themselves, so those are not in place yet. */
static struct calibration time_bare(const struct python_event_source *source, bool wraps)
{
    py_object *c_functions = wraps ? py.PyDict_GetItemString(globals, "c_functions") : NULL;
    for (ssize_t i = 0; c_functions && i < py.PyTuple_Size(c_functions); i++)
        python_wrappers_forbid_specialising(
            PYTHON_BODY(py_c_function, py.PyTuple_GetItem(c_functions, i))->definition);
    if (source->hook_bare)
        source->hook_bare(true);
    struct calibration bare = calibration_time(run_loop, LOOPS);
    if (source->hook_bare)
        source->hook_bare(false);
    return bare;
}

static struct event_code event_code_of(const struct python_event_source *source,
                                       const struct calibration *plain,
                                       const struct calibration *hooked)
{
    if (source != &python_profiling)
        return (struct event_code){.raising_percent = python_needs.c_calls
                                                          ? UNSPECIALISED_RAISING_PERCENT
                                                          : RAISING_PERCENT};
    /* Under a profile function Python looks for a trace function before every instruction, and 3.11
     * specialises none. These versions leave thread-local variables to the adapter. */
    uint64_t plain_ns = plain->ns[LOOP_STATEMENTS], hooked_ns = hooked->ns[LOOP_STATEMENTS];
    return (struct event_code){
        .delivery = {(uintptr_t)imports_optional(RTLD_DEFAULT, "__tls_get_addr")},
        .raising_percent = UNSPECIALISED_RAISING_PERCENT,
        .loop = {(uintptr_t)py.default_frame_evaluator},
        .loop_slowdown_percent = hooked_ns > plain_ns ? 100 - 100 * plain_ns / hooked_ns : 0};
}

static void set_costs(const struct python_event_source *source, const struct calibration *plain,
                      const struct calibration *bare, const struct calibration *hooked)
{
    struct python_cost *costs = python_function_costs;
    for (unsigned loop = 0; loop < LOOP_COUNT; loop++)
        costs[loop] = (struct python_cost){calibration_cost_ps(plain, hooked, loop),
                                           calibration_cost_ps(plain, bare, loop)};
    /* For a profile function Python also binds each C method, and frees it afterwards. */
    if (source == &python_profiling && costs[LOOP_METHOD].all_ps > costs[LOOP_BUILT_IN].all_ps)
        costs[LOOP_METHOD].unseen_ps = costs[LOOP_METHOD].all_ps - costs[LOOP_BUILT_IN].all_ps;
}

bool python_costs_calibrate(const struct python_event_source *source, py_object *gc_module)
{
    if (!(globals = py.PyDict_New()))
        return false;
    py.PyDict_SetItemString(globals, "__builtins__", py.PyEval_GetBuiltins());
    py.Py_DecRef(py.PyRun_StringFlags(source_text, FILE_INPUT, globals, globals, NULL));
    py.PyErr_Clear();

    struct calibration plain = calibration_time(run_loop, LOOPS);
    struct calibration bare = gc_module || source->hook_bare ? time_bare(source, gc_module) : plain;
    if (gc_module)
        python_built_ins_wrap(gc_module);
    source->hook();
    python_wrappers_set_counting(gc_module);
    struct calibration hooked = calibration_time(run_loop, LOOPS);
    bool is_complete = sees_every_call(gc_module);
    if (is_complete)
        delivery_describe(run_loop, event_code_of(source, &plain, &hooked));
    python_wrappers_set_counting(false);
    source->unhook();
    set_costs(source, &plain, &bare, &hooked);

    py.PyDict_Clear(globals);
    py.Py_DecRef(globals);
    return is_complete;
}
