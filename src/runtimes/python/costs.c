#include "runtimes/python/costs.h"

#include "runtimes/delivery.h"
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
    "  def __init__(self): self.items = ()\n"
    "  def get(self, i): return self.items\n"
    "  def __getitem__(self, i): return i\n"
    "subject = Subject()\n"
    "c_functions = callable, ().count\n"
    "def numbers(t):\n"
    "  for i in t: yield i\n"
    LOOP("empty", "")
    LOOP("managed", CALIBRATION_REPEAT("f(i);"))
    LOOP("built_in", CALIBRATION_REPEAT("callable(t);"))
    LOOP("method", CALIBRATION_REPEAT("t.count(i);"))
    LOOP("names", CALIBRATION_REPEAT("subject.get(i);"))
    /* A generator is entered once more than it yields. */
    "def generator(n=" CALIBRATION_TEXT(CALIBRATION_TURNS * CALIBRATION_CALLS) " - 1):\n"
    "  sum(numbers(range(n)))\n"
    /* Each kind of call that Python specialises, CHECKED_CALLS or CHECKED_C_CALLS in all. */
    LOOP("checked", "f(i); subject[i]; subject.get(i); "
         "len(t); isinstance(i, int); [].append(i); callable(i); getattr(t, 'count'); sum(t); "
         "t.count(i); i.bit_length(); {}.get(i); ''.split(); ");
// clang-format on

static const char *const loop_names[] = {"empty",  "managed",   "built_in",
                                         "method", "generator", "names"};
enum {
    LOOPS = sizeof loop_names / sizeof *loop_names,
    CHECKED_CALLS = 3,
    CHECKED_C_CALLS = 10,
    CHECKED_RUNS = 3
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
    /* A profile function slows every instruction, which no sample can tell. */
    if (is_complete && source != &python_profiling)
        delivery_describe(run_loop, NULL);
    python_wrappers_set_counting(false);
    source->unhook();
    python_functions_set_costs(&plain, &bare, &hooked);

    py.PyDict_Clear(globals);
    py.Py_DecRef(globals);
    return is_complete;
}
