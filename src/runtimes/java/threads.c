/*
 * The JVM reports a mount a few calls after the real switch of stacks, and an unmount a few calls
 * before it. Those calls are counted on the carrier's stack. One that returns on another carrier
 * finds nothing to close there, and is closed by its caller's return on the first.
 */
#include "runtimes/java/threads.h"

#include <pthread.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runtimes/java/inline/slots.h"

#define EVENT_VIRTUAL_THREAD_END 88 /* not in JDK 17's header */
/* A virtual thread's stack is parked under its id, and a carrier's under a key with this bit. */
#define CARRIER_KEY_BIT (1ULL << 63)

static jfieldID id_field, address_field;
static jclass virtual_class, carrier_class;
static uint64_t system_thread_offset, system_id_offset;
static _Thread_local uint64_t mounted_id;

uint64_t threads_id(JNIEnv *jni, jthread thread)
{
    return thread && id_field ? (*jni)->GetLongField(jni, thread, id_field) : 0;
}

uint64_t threads_current_id(JNIEnv *jni)
{
    JVM_LOCAL_FRAME(jni);
    jthread thread = NULL;
    (*jvmti)->GetCurrentThread(jvmti, &thread);
    return threads_id(jni, thread);
}

jthread threads_current_if_plain(JNIEnv *jni)
{
    jthread thread = NULL;
    (*jvmti)->GetCurrentThread(jvmti, &thread);
    bool is_plain = virtual_class && carrier_class
                        ? !(*jni)->IsInstanceOf(jni, thread, virtual_class) &&
                              !(*jni)->IsInstanceOf(jni, thread, carrier_class)
                        : !jvm_has_virtual_threads();
    if (is_plain)
        return thread;
    (*jni)->DeleteLocalRef(jni, thread);
    return NULL;
}

/* The thread may end at any moment, so what it points to is read in a way that cannot fault. */
static uint64_t peek(uint64_t address, size_t size)
{
    uint64_t value = 0;
    process_vm_readv(getpid(), &(struct iovec){&value, size}, 1,
                     &(struct iovec){(void *)address, size}, 1, 0);
    return value;
}

int32_t threads_system_id(JNIEnv *jni, jthread thread)
{
    uint64_t java_thread = address_field ? (*jni)->GetLongField(jni, thread, address_field) : 0;
    uint64_t system_thread = peek(java_thread + system_thread_offset, sizeof(void *));
    return (int32_t)peek(system_thread + system_id_offset, sizeof(int32_t));
}

uint64_t threads_mounted_id(void)
{
    return mounted_id;
}

static uint64_t carrier_key(void)
{
    return pthread_self() | CARRIER_KEY_BIT;
}

static void JNICALL on_mount(jvmtiEnv *environment, JNIEnv *jni, jthread thread)
{
    (void)environment;
    mounted_id = threads_id(jni, thread);
    agent->switch_stack(carrier_key(), mounted_id);
    slots_bind(mounted_id);
}

static void JNICALL on_unmount(jvmtiEnv *environment, JNIEnv *jni, jthread thread)
{
    (void)environment;
    mounted_id = 0;
    slots_bind(0);
    agent->switch_stack(threads_id(jni, thread), carrier_key());
}

/* It comes after the thread's last unmount. */
static void JNICALL on_end(jvmtiEnv *environment, JNIEnv *jni, jthread thread)
{
    (void)environment;
    agent->drop_stack(threads_id(jni, thread));
}

static void name_thread(JNIEnv *jni, jthread thread, int32_t tid)
{
    JVM_LOCAL_FRAME(jni);
    jvmtiThreadInfo info;
    if ((*jvmti)->GetThreadInfo(jvmti, thread, &info))
        return;
    JVM_OWNED char *name = info.name;
    /* Once main has returned, the launcher attaches its system thread again under this name. */
    if (strcmp(name, "DestroyJavaVM") != 0)
        agent->name_thread(tid, name);
}

static void JNICALL on_platform_start(jvmtiEnv *environment, JNIEnv *jni, jthread thread)
{
    (void)environment;
    name_thread(jni, thread, 0);
    slots_bind(threads_id(jni, thread));
}

static void JNICALL on_platform_end(jvmtiEnv *environment, JNIEnv *jni, jthread thread)
{
    (void)environment;
    slots_bind(0);
    name_thread(jni, thread, 0);
}

void threads_name_all(JNIEnv *jni)
{
    JVM_LOCAL_FRAME(jni);
    JVM_LIST threads = jvm_list_threads(jni);
    for (jint i = 0; i < threads.count; i++) {
        int32_t tid = threads_system_id(jni, threads.items[i]);
        if (tid)
            name_thread(jni, threads.items[i], tid);
    }
}

/* The JVM has no event for a new name, so each is read again when its thread or the JVM ends. */
static void follow_platform_threads(JNIEnv *jni)
{
    jvm_listen(JVMTI_EVENT_THREAD_END, on_platform_end);
    jvm_listen(JVMTI_EVENT_THREAD_START, on_platform_start);
    threads_name_all(jni);
}

static jclass keep_class(JNIEnv *jni, const char *name)
{
    jclass local = (*jni)->FindClass(jni, name);
    (*jni)->ExceptionClear(jni);
    jclass global = (*jni)->NewGlobalRef(jni, local);
    (*jni)->DeleteLocalRef(jni, local);
    return global;
}

/* A newer JDK may not have it. */
static jfieldID find_field(JNIEnv *jni, jclass class, const char *name)
{
    jfieldID field = (*jni)->GetFieldID(jni, class, name, "J");
    (*jni)->ExceptionClear(jni);
    return field;
}

void threads_begin(JNIEnv *jni)
{
    jclass class = (*jni)->FindClass(jni, "java/lang/Thread");
    id_field = find_field(jni, class, "tid");
    address_field = find_field(jni, class, "eetop");
    (*jni)->DeleteLocalRef(jni, class);
    /* JDK 25 lists the field under the base class. */
    system_thread_offset =
        jvm_field_offset("JavaThread", "_osthread") ?: jvm_field_offset("Thread", "_osthread");
    system_id_offset = jvm_field_offset("OSThread", "_thread_id");
    if (!(agent->options & ADAPTER_SCRIPT))
        follow_platform_threads(jni);
    if (!jvm_has_virtual_threads())
        return;
    if (!virtual_class && agent->options & ADAPTER_ATTACHED) {
        carrier_class = keep_class(jni, "jdk/internal/misc/CarrierThread");
        virtual_class = keep_class(jni, "java/lang/BaseVirtualThread");
    }
    jvm_listen(EVENT_VIRTUAL_THREAD_END, on_end);
    jvm_listen_to_extension("com.sun.hotspot.events.VirtualThreadUnmount", on_unmount);
    jvm_listen_to_extension("com.sun.hotspot.events.VirtualThreadMount", on_mount);
}
