/*
 * The Java adapter: a JVMTI agent that rewrites bytecode to call probes, so the JIT stays on.
 *
 * It has two ways in. At a launch, calltime's agent loads it first, and it adds itself to the
 * options of the JVM that is about to be created. At an attach, the JVM loads it first, and it
 * walks into a trigger to meet the agent.
 */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtimes/java/measurement.h"
#include "runtimes/java/triggers.h"

/* From the trigger until the JVM calls. */
static const struct agent_api *_Atomic waiting_agent;

static const char *library_of(void *address)
{
    Dl_info info;
    return dladdr(address, &info) ? info.dli_fname : "";
}

/* A JVM that writes a class archive refuses agents, or would leave rewritten classes out of it. */
static const char *find_archiving_option(const JavaVMInitArgs *arguments)
{
    static const char *const prefixes[] = {
        "-Xshare:dump",       "-XX:ArchiveClassesAtExit", "-XX:AOTMode=record",
        "-XX:AOTMode=create", "-XX:AOTCacheOutput",
    };
    for (int i = 0; i < arguments->nOptions; i++)
        for (size_t p = 0; p < sizeof prefixes / sizeof *prefixes; p++)
            if (strncmp(arguments->options[i].optionString, prefixes[p], strlen(prefixes[p])) == 0)
                return prefixes[p];
    return NULL;
}

/* The copy is the JVM's to keep. Ours comes first, so that other agents' start-up is measured. */
static JavaVMInitArgs *with_agent_option(JavaVMInitArgs *arguments)
{
    const char *path = library_of(with_agent_option);
    if (strchr(path, '=')) {
        agent_note("Java methods are not measured: the JVM cannot load %s, whose path has a '='.",
                   path);
        return arguments;
    }
    const char *archiving = find_archiving_option(arguments);
    if (archiving) {
        agent_note("Java methods are not measured, because that would spoil %s.", archiving);
        return arguments;
    }

    static JavaVMInitArgs copy;
    JavaVMOption *options = calloc(arguments->nOptions + 1, sizeof *options);
    if (!options || asprintf(&options[0].optionString, "-agentpath:%s", path) < 0) {
        free(options);
        return arguments;
    }
    for (int i = 0; i < arguments->nOptions; i++)
        options[i + 1] = arguments->options[i];
    copy = *arguments;
    copy.options = options;
    copy.nOptions++;
    return &copy;
}

JNIEXPORT adapter_start calltime_adapter_start;

bool calltime_adapter_start(const struct agent_api *api, unsigned trigger,
                            struct registers *registers)
{
    waiting_agent = api;
    if (trigger == TRIGGER_CREATE && !jvm && registers->rdx) {
        agent = api;
        registers->rdx = (uintptr_t)with_agent_option((JavaVMInitArgs *)registers->rdx);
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
    if (agent && jvm_connect(vm))
        jvm_listen(JVMTI_EVENT_VM_INIT, on_initialized);
    return JNI_OK;
}

static void reach_attach_trigger(JavaVM *vm)
{
    void *libjvm = dlopen(library_of((*vm)->GetEnv), RTLD_LAZY | RTLD_NOLOAD);
    if (!libjvm)
        return;
    typeof(JNI_GetCreatedJavaVMs) *trigger = dlsym(libjvm, JAVA_ATTACH_TRIGGER);
    jsize count;
    trigger(NULL, 0, &count);
    dlclose(libjvm);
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
