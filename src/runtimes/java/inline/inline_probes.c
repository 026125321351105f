#include "runtimes/java/inline/inline_probes.h"

#include <string.h>
#include <unistd.h>

#include "runtimes/java/inline/keys.h"
#include "runtimes/java/inline/slots.h"
#include "runtimes/java/vm/vtables.h"

enum {
    /* Enough for the JIT to have compiled the probes, or at least to have their profile. */
    REHEARSALS = 200,
    CALLS_IN_A_REHEARSAL = 1000,
    MAX_WAITS = 200,
    WAIT_US = 1000
};

static jmethodID *probe_methods;
static jint probe_method_count;
static bool caches_row; /* a constant of the class, so the first measurement decides it */

bool inline_probes_prepare(void)
{
    if (!slots)
        caches_row = !(agent->options & ADAPTER_NATIVE);
    return slots_make();
}

jlong JNICALL inline_probes_constant(JNIEnv *jni, jclass class, jstring name)
{
    (void)class;
    const struct {
        const char *name;
        uint64_t value;
    } constants[] = {
        {"slots", (uintptr_t)slots},
        {"slot mask", SLOT_COUNT - 1},
        {"slot size", sizeof(struct slot)},
        {"slot record", offsetof(struct slot, record)},
        {"slot row", offsetof(struct slot, row)},
        {"caches row", caches_row},
        {"thread top", offsetof(struct thread, top)},
        {"thread limit", offsetof(struct thread, limit)},
        {"frame size", sizeof(struct frame)},
        {"frame sp", offsetof(struct frame, sp)},
        {"frame row", offsetof(struct frame, row)},
        {"edge function", offsetof(struct edge, function)},
        {"edge credit", offsetof(struct edge, credit)},
        {"edge row", offsetof(struct edge, row)},
        {"class field", vtables_class_field()},
        {"hashCode offset", vtables_offset(OVERRIDABLE_HASH_CODE)},
        {"clone offset", vtables_offset(OVERRIDABLE_CLONE)},
        {"get offset", vtables_offset(OVERRIDABLE_GET)},
    };
    const char *text = (*jni)->GetStringUTFChars(jni, name, NULL);
    jlong value = 0;
    for (size_t i = 0; text && i < sizeof constants / sizeof *constants; i++)
        if (strcmp(text, constants[i].name) == 0)
            value = (jlong)constants[i].value;
    (*jni)->ReleaseStringUTFChars(jni, name, text);
    return value;
}

bool inline_probes_include(jmethodID method)
{
    for (jint i = 0; i < probe_method_count; i++)
        if (probe_methods[i] == method)
            return true;
    return false;
}

/*
 * All inlined copies of a probe are compiled from one profile of its branches. A branch that was
 * never taken would become a trap that throws the compiled code away, and one that was often taken,
 * as while a program starts, would be laid out as a hot path. So the probes first run on a record
 * that is made for the purpose, where each way to the slow path is taken, and rarely.
 */
static void rehearse(JNIEnv *jni, jclass class, uint64_t java_id)
{
    static struct thread record;
    static struct frame frames[2];
    static struct edge row[ROW_COLUMNS];
    enum {
        FUNCTION = 1,
        MISHAPS = 4
    };
    jmethodID loop = (*jni)->GetStaticMethodID(jni, class, "rehearse", "(I)V");
    struct edge *edge = &row[edge_column(FUNCTION)];
    keys_add(0, FUNCTION);
    keys_publish(jni);
    slots_bind_to(java_id, &record);
    for (int round = 0; round < 2 * REHEARSALS && !(*jni)->ExceptionCheck(jni); round++) {
        /* Each mishap gets a single call. They come first too, before anything is compiled. */
        int mishap = round % 2 ? 0 : 1 + round / 2 % MISHAPS;
        *edge = (struct edge){.function = mishap == 1 ? 0 : FUNCTION,
                              .credit = mishap == 2 ? 0 : INT32_MAX,
                              .row = row};
        frames[0].row = row;
        record.top = frames;
        record.limit = mishap == 3 ? frames : frames + 1;
        slots_allow(mishap != 4);
        (*jni)->CallStaticVoidMethod(jni, class, loop, mishap ? 1 : CALLS_IN_A_REHEARSAL);
    }
    (*jni)->ExceptionClear(jni);
    slots_bind(0);
}

/* With no JIT, each access through Unsafe is a native call. */
static bool has_jit(void)
{
    JVM_OWNED char *mode = NULL;
    return (*jvmti)->GetSystemProperty(jvmti, "java.vm.info", &mode) ||
           !strstr(mode, "interpreted");
}

void inline_probes_begin(JNIEnv *jni, jclass probes_class, uint64_t java_id)
{
    JVM_LOCAL_FRAME(jni);
    if (!probe_methods)
        (*jvmti)->GetClassMethods(jvmti, probes_class, &probe_method_count, &probe_methods);
    keys_begin(jni, probes_class);
    if (!agent->thread_record() || !has_jit() || (caches_row && agent->options & ADAPTER_NATIVE))
        return;
    agent->hold_segment(true);
    slots_begin();
    rehearse(jni, probes_class, java_id);
}

/* A compiled probe has no safepoint while it holds one of the agent's addresses. An interpreted one
 * may stop anywhere, also in a method of Unsafe. */
static bool is_in_probe(const jvmtiStackInfo *stack)
{
    for (jint i = 0; i < stack->frame_count; i++)
        if (inline_probes_include(stack->frame_buffer[i].method))
            return stack->frame_buffer[i].location >= 0;
    return false;
}

static bool is_any_thread_in_probe(JNIEnv *jni)
{
    JVM_LOCAL_FRAME(jni);
    JVM_OWNED jvmtiStackInfo *stacks = NULL;
    jint count = 0;
    bool found = (*jvmti)->GetAllStackTraces(jvmti, 2, &stacks, &count);
    for (jint i = 0; i < count; i++) {
        found |= is_in_probe(&stacks[i]);
        (*jni)->DeleteLocalRef(jni, stacks[i].thread);
    }
    return found;
}

void inline_probes_end(JNIEnv *jni)
{
    if (!slots_are_used())
        return;
    slots_end();
    for (int i = 0; i < MAX_WAITS; i++, usleep(WAIT_US)) {
        if (!is_any_thread_in_probe(jni)) {
            agent->hold_segment(false);
            return;
        }
    }
}
