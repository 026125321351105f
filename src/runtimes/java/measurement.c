#include "runtimes/java/measurement.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "runtimes/java/allocations.h"
#include "runtimes/java/classes.h"
#include "runtimes/java/deadlocks.h"
#include "runtimes/java/gc.h"
#include "runtimes/java/hotspot_provider.h"
#include "runtimes/java/inline/inline_probes.h"
#include "runtimes/java/inline/slots.h"
#include "runtimes/java/lambdas.h"
#include "runtimes/java/lines.h"
#include "runtimes/java/method_probes.h"
#include "runtimes/java/method_table.h"
#include "runtimes/java/monitors.h"
#include "runtimes/java/natives.h"
#include "runtimes/java/probes.h"
#include "runtimes/java/running_calls.h"
#include "runtimes/java/threads.h"
#include "runtimes/java/vm/method_index.h"
#include "runtimes/java/vm/vtables.h"

#define WATCH_INTERVAL_US 50000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_measuring, has_rewritten, has_watcher;

static void end(JNIEnv *jni)
{
    inline_probes_end(jni);
    jvm_stop_listening();
    classes_stop_instrumenting();
    lines_end();
    method_table_end();
    method_index_clear();
    if (has_rewritten)
        classes_restore(jni);
    jvm_stop_listening();
    is_measuring = has_rewritten = false;
}

/* The JVM knows nothing of this thread until it has work, so the program does not see it. */
static void *watch(void *unused)
{
    for (bool done = false; !done;) {
        usleep(WATCH_INTERVAL_US);
        pthread_mutex_lock(&lock);
        done = !is_measuring || agent->finished();
        JNIEnv *jni;
        JavaVMAttachArgs arguments = {.version = JNI_VERSION_10, .name = "calltime"};
        if (done && is_measuring &&
            (*jvm)->AttachCurrentThreadAsDaemon(jvm, (void **)&jni, &arguments) == JNI_OK) {
            end(jni);
            (*jvm)->DetachCurrentThread(jvm);
        }
        has_watcher = !done;
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void start_watcher(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigset_t all;
    sigfillset(&all);
    pthread_attr_setsigmask_np(&attributes, &all);
    pthread_t thread;
    has_watcher = pthread_create(&thread, &attributes, watch, NULL) == 0;
    pthread_attr_destroy(&attributes);
}

static void rewrite_classes(JNIEnv *jni)
{
    bool is_attach = agent->options & ADAPTER_ATTACHED;
    if (is_attach)
        running_calls_hold();
    natives_begin(jni, probes_binder_class());
    lambdas_begin(jni);
    classes_instrument(jni);
    if (is_attach)
        running_calls_release(jni);
    else
        slots_bind(threads_current_id(jni));
    monitors_begin();
    lines_begin();
}

static void JNICALL on_death(jvmtiEnv *environment, JNIEnv *jni)
{
    (void)environment;
    agent->begin_own_work();
    slots_forget_row();
    threads_name_all(jni);
    deadlocks_report(jni);
    agent->end_own_work();
}

static bool begin(JNIEnv *jni)
{
    has_rewritten = agent_wants_calls() || method_probes_wanted();
    vtables_begin(jni);
    if (has_rewritten && !(method_table_begin() && inline_probes_prepare() && probes_begin(jni))) {
        agent_note("Java methods are not measured: calltime's helper class could not be set up.");
        return has_rewritten = false;
    }
    if (has_rewritten && !jvm_is_known_version())
        agent_note(
            "This JVM is newer than calltime. Its methods were measured at a higher cost, and "
            "its intrinsics were not.");
    threads_begin(jni);
    if (!(agent->options & ADAPTER_SCRIPT))
        jvm_listen(JVMTI_EVENT_VM_DEATH, on_death);
    if ((agent->options & (ADAPTER_SCRIPT | ADAPTER_ATTACHED)) == ADAPTER_ATTACHED)
        deadlocks_report(jni);
    if (has_rewritten)
        inline_probes_begin(jni, probes_class(), threads_current_id(jni));
    allocations_begin(jni);
    hotspot_provider_begin(jni);
    gc_begin();
    if (has_rewritten)
        rewrite_classes(jni);
    return true;
}

bool measurement_begin(JavaVM *vm, JNIEnv *jni, const struct agent_api *api)
{
    api->begin_own_work();
    pthread_mutex_lock(&lock);
    if (is_measuring)
        end(jni);
    agent = api;
    bool began = is_measuring = jvm_connect(vm) && begin(jni);
    if (began && !has_watcher)
        start_watcher();
    pthread_mutex_unlock(&lock);
    api->end_own_work();
    return began;
}
