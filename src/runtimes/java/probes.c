/*
 * What a probe cannot do inline, it leaves to a native method of CalltimeProbes. Three sets of
 * functions can be bound to those, from the cheapest to the dearest:
 *
 *   record_*    for a JVM that calltime started. They look up the id and call the agent.
 *   checked_*   after an attach. An entry may first have to learn which older calls have returned.
 *   script_*    under a D script with method probes, which also fire.
 *
 * Functions that never call the JVM are reached through the JNI bypass once their wrapper is
 * compiled.
 */
#include "runtimes/java/probes.h"

#include <stdatomic.h>

#include "runtimes/java/classfile/probe_call.h"
#include "runtimes/java/inline/inline_probes.h"
#include "runtimes/java/inline/slots.h"
#include "runtimes/java/jni_bypass.h"
#include "runtimes/java/lines.h"
#include "runtimes/java/method_probes.h"
#include "runtimes/java/method_table.h"
#include "runtimes/java/running_calls.h"
#include "runtimes/java/vm/timed_loop.h"

/* Enough for the JVM to compile the probes' wrappers, and then the loop that calls them. */
#define WARM_UP_ROUNDS     10
#define CALIBRATION_ROUNDS 1500

#define NATIVE_PROBES 3

static const char *const native_names[NATIVE_PROBES] = {"onEnter", "onLeave", "onCatch"};

extern const char probes_class_file[], probes_class_file_end[];
extern const char binder_class_file[], binder_class_file_end[];

static jclass own_class, binder_class;
static jmethodID probe_methods[NATIVE_PROBES];
static uint32_t cost_ps;

/* Thread-local storage is slow in a library, so a probe looks there only while some thread has a
 * skip. */
static atomic_uint pending_skips;
static _Thread_local bool skips_next_enter;

void probes_skip_next_enter(void)
{
    pending_skips += !skips_next_enter;
    skips_next_enter = true;
    slots_allow(false);
}

static __attribute__((noinline)) bool take_skip(void)
{
    if (!skips_next_enter)
        return false;
    skips_next_enter = false;
    pending_skips--;
    slots_allow(true);
    return true;
}

static inline bool is_skipped(void)
{
    return __builtin_expect(atomic_load_explicit(&pending_skips, memory_order_relaxed), 0) &&
           take_skip();
}

/* A recording's hot path: two loads and a jump. The JNI bypass passes no `jni` and no `class`. */

static void JNICALL record_enter(JNIEnv *jni, jclass class, jshort high, jbyte low)
{
    (void)jni, (void)class;
    uint32_t function = method_table_functions[probe_call_id(high, low)];
    if (!is_skipped() && function)
        agent->enter(function);
}

static void JNICALL record_leave(JNIEnv *jni, jclass class, jshort high, jbyte low)
{
    (void)jni, (void)class;
    uint32_t function = method_table_functions[probe_call_id(high, low)];
    if (function)
        agent->leave(function);
}

static void JNICALL record_caught(JNIEnv *jni, jclass class, jshort high, jbyte low)
{
    (void)jni, (void)class;
    uint32_t function = method_table_functions[probe_call_id(high, low)];
    if (function)
        agent->unwind_to(function);
}

/* A call that begins directly under an old one must be checked, so it may not be counted inline. */
static void guard_running_calls(void)
{
    if (agent->options & ADAPTER_ATTACHED)
        slots_allow(!skips_next_enter && !running_calls_are_innermost());
}

static void JNICALL checked_leave(JNIEnv *jni, jclass class, jshort high, jbyte low)
{
    record_leave(jni, class, high, low);
    guard_running_calls();
}

static void JNICALL checked_caught(JNIEnv *jni, jclass class, jshort high, jbyte low)
{
    record_caught(jni, class, high, low);
    guard_running_calls();
}

/* Returns false if the JVM must first be asked which calls are still running. */
static bool enter_if_known(uint32_t function)
{
    if (is_skipped() || !function || agent->enter_nested(function) || running_calls_held())
        return true;
    bool is_known = running_calls_known(function);
    if (is_known) {
        agent->enter(function);
        guard_running_calls();
    }
    return is_known;
}

static void enter_checked(JNIEnv *jni, uint32_t id)
{
    uint32_t function = method_table_functions[id];
    if (enter_if_known(function))
        return;
    running_calls_update(jni, function, method_table_kinds[id] != METHOD_INTRINSIC);
    agent->enter(function);
    guard_running_calls();
}

static void JNICALL checked_enter(JNIEnv *jni, jclass class, jshort high, jbyte low)
{
    (void)class;
    enter_checked(jni, probe_call_id(high, low));
}

void probes_enter_early(JNIEnv *jni, uint32_t id)
{
    enter_checked(jni, id);
    slots_forget_row();
}

/* `used`, because link-time optimization does not see the calls from assembly. */

__attribute__((used)) bool probes_try_enter(jshort high, jbyte low)
{
    return enter_if_known(method_table_functions[probe_call_id(high, low)]);
}

__attribute__((used)) void probes_enter(JNIEnv *jni, uint32_t id)
{
    probes_enter_early(jni, id);
    method_probes_enter(jni, id);
}

__attribute__((used)) void probes_leave(JNIEnv *jni, uint32_t id)
{
    method_probes_leave(jni, id);
    uint32_t function = method_table_functions[id];
    if (function)
        agent->leave(function);
    slots_forget_row();
    guard_running_calls();
}

static void JNICALL script_enter(JNIEnv *jni, jclass class, jshort high, jbyte low)
{
    checked_enter(jni, class, high, low);
    method_probes_enter(jni, probe_call_id(high, low));
}

static void JNICALL script_leave(JNIEnv *jni, jclass class, jshort high, jbyte low)
{
    (void)class;
    probes_leave(jni, probe_call_id(high, low));
}

static void JNICALL script_caught(JNIEnv *jni, jclass class, jshort high, jbyte low)
{
    method_probes_caught(jni, probe_call_id(high, low));
    record_caught(jni, class, high, low);
}

/* What the probes are bound to, and what their bypasses lead to, if they have any. */
struct probe_functions {
    void *bound[NATIVE_PROBES], *bypasses[NATIVE_PROBES];
};

static const struct probe_functions *chosen_functions(void)
{
    static const struct probe_functions launched = {{record_enter, record_leave, record_caught},
                                                    {record_enter, record_leave, record_caught}};
    static const struct probe_functions attached = {
        {checked_enter, checked_leave, checked_caught},
        {jni_bypass_try_enter, checked_leave, checked_caught}};
    static const struct probe_functions scripted = {
        .bound = {script_enter, script_leave, script_caught}};
    if (method_probes_wanted())
        return &scripted;
    return agent->options & ADAPTER_ATTACHED ? &attached : &launched;
}

static jclass JNICALL find_probes(JNIEnv *jni, jclass class, jstring name)
{
    static const char own_name[] = "java.lang.CalltimeProbes";
    char text[3 * sizeof own_name] = "";
    if (name && (*jni)->GetStringLength(jni, name) == sizeof own_name - 1)
        (*jni)->GetStringUTFRegion(jni, name, 0, sizeof own_name - 1, text);
    return strcmp(text, own_name) == 0 ? class : NULL;
}

static void JNICALL bind_probes(JNIEnv *jni, jclass binder)
{
    (void)binder;
    void *const *functions = chosen_functions()->bound;
    JNINativeMethod methods[NATIVE_PROBES + 2] = {
        [NATIVE_PROBES] = {DELEGATION_NAME, DELEGATION_DESCRIPTOR, find_probes},
        {"constant", "(Ljava/lang/String;)J", inline_probes_constant}};
    for (int i = 0; i < NATIVE_PROBES; i++)
        methods[i] = (JNINativeMethod){(char *)native_names[i], PROBE_DESCRIPTOR, functions[i]};
    (*jni)->RegisterNatives(jni, own_class, methods, NATIVE_PROBES + 2);
    /* This initializes the class, which needs its natives. */
    for (int i = 0; i < NATIVE_PROBES && !(*jni)->ExceptionCheck(jni); i++)
        probe_methods[i] =
            (*jni)->GetStaticMethodID(jni, own_class, native_names[i], PROBE_DESCRIPTOR);
}

static bool define_class(JNIEnv *jni, jclass *class, const char *start, const char *end)
{
    if (*class)
        return true;
    jclass defined = (*jni)->DefineClass(jni, NULL, NULL, (const jbyte *)start, end - start);
    if (!defined)
        return false;
    *class = (*jni)->NewGlobalRef(jni, defined);
    (*jni)->DeleteLocalRef(jni, defined);
    return *class;
}

static bool define_and_bind(JNIEnv *jni)
{
    if (!define_class(jni, &own_class, probes_class_file, probes_class_file_end) ||
        !define_class(jni, &binder_class, binder_class_file, binder_class_file_end))
        return false;
    (*jni)->RegisterNatives(jni, binder_class, &(JNINativeMethod){"bindProbes", "()V", bind_probes},
                            1);
    (*jni)->CallStaticVoidMethod(jni, binder_class,
                                 (*jni)->GetStaticMethodID(jni, binder_class, "run", "()V"));
    return !(*jni)->ExceptionCheck(jni);
}

static void JNICALL on_compiled(jvmtiEnv *environment, jmethodID method, jint size,
                                const void *code, jint map_size, const jvmtiAddrLocationMap *map,
                                const void *details)
{
    (void)environment, (void)map_size, (void)map;
    if (inline_probes_include(method))
        lines_describe_probe(code, size);
    else
        lines_describe(code, details);
    for (int i = 0; i < NATIVE_PROBES; i++)
        if (method == probe_methods[i] && chosen_functions()->bypasses[i])
            jni_bypass_install(code, size, chosen_functions()->bypasses[i]);
}

static void calibrate(JNIEnv *jni)
{
    timed_loop_run(jni, own_class, "exercise", WARM_UP_ROUNDS);
    /* The JVM reports compilations from a thread of its own, which may be late for this. */
    if (jvm_is_known_version()) {
        jvm_listen(JVMTI_EVENT_COMPILED_METHOD_LOAD, on_compiled);
        (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
    }
    if (!(*jni)->ExceptionCheck(jni))
        cost_ps = timed_loop_run(jni, own_class, "exercise", CALIBRATION_ROUNDS);
}

bool probes_begin(JNIEnv *jni)
{
    if (define_and_bind(jni))
        calibrate(jni);
    bool failed = (*jni)->ExceptionCheck(jni) || !binder_class;
    (*jni)->ExceptionClear(jni);
    return !failed;
}

jclass probes_class(void)
{
    return own_class;
}

jclass probes_binder_class(void)
{
    return binder_class;
}

uint32_t probes_cost_ps(void)
{
    return cost_ps;
}
