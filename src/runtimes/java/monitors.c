/*
 * The JVM takes a synchronized method's monitor before it runs the method's first instruction,
 * which is the probe. So when JVMTI reports that a thread must wait at the very start of such a
 * method, the call is entered there and then, and the probe that follows the wait is told to do
 * nothing.
 *
 * The method's id waits in JVMTI's storage for the thread, since a virtual thread may go on to
 * another carrier before it gets the monitor.
 */
#include "runtimes/java/monitors.h"

#include <stdlib.h>

#include "runtimes/java/classfile/method_label.h"
#include "runtimes/java/method_table.h"
#include "runtimes/java/probes.h"

static uint32_t method_at_its_start(void)
{
    jmethodID method;
    jlocation location;
    jint access;
    if ((*jvmti)->GetFrameLocation(jvmti, NULL, 0, &method, &location) || location > 0 ||
        (*jvmti)->GetMethodModifiers(jvmti, method, &access) || !(access & ACCESS_SYNCHRONIZED))
        return 0;
    uint32_t id = method_table_id_of(method);
    return method_table_kinds[id] == METHOD_SYNCHRONIZED && method_table_functions[id] ? id : 0;
}

/* A monitor goes by its object's class. That of a static method is a Class, and goes by itself. */
static void name_monitor(JNIEnv *jni, jobject monitor)
{
    JVM_LOCAL_FRAME(jni);
    JVM_OWNED char *signature = NULL;
    struct writer storage = {0};
    struct method_label label;
    if (((*jvmti)->GetClassSignature(jvmti, monitor, &signature, NULL) == JVMTI_ERROR_NONE ||
         (*jvmti)->GetClassSignature(jvmti, (*jni)->GetObjectClass(jni, monitor), &signature,
                                     NULL) == JVMTI_ERROR_NONE) &&
        method_label_of_type(&label, &storage, span_of(signature)))
        agent->await_lock(label.name);
    free(storage.data);
}

static void JNICALL on_wait(jvmtiEnv *environment, JNIEnv *jni, jthread thread, jobject monitor)
{
    (void)environment, (void)thread;
    uint32_t id = method_at_its_start();
    if (id && !(*jvmti)->SetThreadLocalStorage(jvmti, NULL, (void *)(uintptr_t)id))
        probes_enter_early(jni, id);
    name_monitor(jni, monitor);
}

static void JNICALL on_acquired(jvmtiEnv *environment, JNIEnv *jni, jthread thread, jobject monitor)
{
    (void)environment, (void)jni, (void)thread, (void)monitor;
    agent->await_lock(NULL);
    void *id = NULL;
    if ((*jvmti)->GetThreadLocalStorage(jvmti, NULL, &id) || !id)
        return;
    (*jvmti)->SetThreadLocalStorage(jvmti, NULL, NULL);
    /* An id may be left from a measurement that ended during a wait. It then stands for nothing. */
    if (method_table_functions[(uintptr_t)id])
        probes_skip_next_enter();
}

void monitors_begin(void)
{
    jvmtiCapabilities capabilities = {.can_generate_monitor_events = 1, .can_get_bytecodes = 1};
    if (!agent_wants_calls() || (*jvmti)->AddCapabilities(jvmti, &capabilities))
        return;
    /* In this order no wait is seen without its end. */
    jvm_listen(JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, on_acquired);
    jvm_listen(JVMTI_EVENT_MONITOR_CONTENDED_ENTER, on_wait);
}
