/*
 * The Java adapter: a JVMTI agent that rewrites bytecode to call probes, so the JIT stays on.
 *
 * It has two ways in. At a launch, calltime's agent loads it first, and it adds itself to the
 * options of the JVM that is about to be created. At an attach, the JVM loads it first, and it
 * then calls a function that calltime has patched, so that the agent starts it in the usual way.
 */
#include <dlfcn.h>
#include <stdatomic.h>

#include "runtimes/java/allocations.h"
#include "runtimes/java/measurement.h"
#include "runtimes/java/vm/options.h"
#include "runtimes/java/vm/triggers.h"

/* The agent that started the adapter, until the JVM is ready for the measurement to begin. */
static const struct agent_api *_Atomic waiting_agent;

static const char *own_path(void)
{
    Dl_info info;
    return dladdr(own_path, &info) ? info.dli_fname : "";
}

JNIEXPORT adapter_start calltime_adapter_start;

bool calltime_adapter_start(const struct agent_api *api, unsigned trigger,
                            struct registers *registers)
{
    waiting_agent = api;
    /* The third argument of JNI_CreateJavaVM. */
    uint64_t *options = trigger == TRIGGER_CREATE ? registers_argument(registers, 2) : NULL;
    if (options && *options && !jvm) {
        agent = api;
        *options = (uintptr_t)options_add_agent((JavaVMInitArgs *)*options, own_path());
    }
    return true;
}

static void JNICALL on_initialized(jvmtiEnv *environment, JNIEnv *jni, jthread thread)
{
    (void)environment, (void)thread;
    measurement_begin(jvm, jni, atomic_exchange(&waiting_agent, NULL));
}

/*
 * A program that hands its own options to a child JVM hands on ours: there this runs twice, or with
 * no agent. It never fails, which would end the program.
 */
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    (void)options, (void)reserved;
    if (agent && jvm_connect(vm)) {
        allocations_prepare();
        jvm_listen(JVMTI_EVENT_VM_INIT, on_initialized);
    }
    return JNI_OK;
}

static void reach_attach_trigger(JavaVM *vm)
{
    typeof(JNI_GetCreatedJavaVMs) *trigger = jvm_export(vm, JAVA_ATTACH_TRIGGER);
    jsize count;
    if (trigger)
        trigger(NULL, 0, &count);
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
    (void)options, (void)reserved;
    reach_attach_trigger(vm);
    const struct agent_api *api = atomic_exchange(&waiting_agent, NULL);
    JNIEnv *jni;
    if (!api || (*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_8) != JNI_OK)
        return ATTACH_NO_AGENT;
    return measurement_begin(vm, jni, api) ? ATTACH_MEASURING : ATTACH_UNSUPPORTED;
}
