#include "runtimes/java/natives.h"

#include <pthread.h>
#include <string.h>

#include "runtimes/java/native_thunks.h"
#include "runtimes/java/vm/method_index.h"

#define MAX_METHOD_WORDS 32

/* Never reused for another method, since a thread may be blocked in the thunk for any time. */
struct binding {
    void *function;
    uint32_t id;
    uint32_t stack_words;
    jmethodID method;
};

_Static_assert(offsetof(struct binding, function) == BINDING_FUNCTION &&
                   offsetof(struct binding, id) == BINDING_ID &&
                   offsetof(struct binding, stack_words) == BINDING_STACK_WORDS &&
                   sizeof(struct binding) == BINDING_SIZE,
               "native_thunks.h describes struct binding");

extern char native_thunks[];
__attribute__((used)) struct binding native_bindings[THUNK_COUNT];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned binding_count;
static bool ran_out;

/*
 * JVMTI tells of a native's function only as it is linked, which may be before an attach. In
 * HotSpot the function follows the method's fields. Where exactly is found by trial on a method of
 * our own. It stays 0 if that fails.
 */
static unsigned function_word;
static void *unlinked_function;

static struct {
    jmethodID method;
    void *replacement, **original;
} intercepted;

static void find_function_word(JNIEnv *jni, jclass binder_class)
{
    JNINativeMethod marker = {"marker", "()V", (void *)find_function_word};
    jmethodID method = (*jni)->GetStaticMethodID(jni, binder_class, marker.name, marker.signature);
    void *before[MAX_METHOD_WORDS];
    memcpy(before, jvm_method_words(method), sizeof before);
    (*jni)->RegisterNatives(jni, binder_class, &marker, 1);
    for (unsigned word = 1; word < MAX_METHOD_WORDS && !function_word; word++) {
        if (jvm_method_words(method)[word] == marker.fnPtr) {
            function_word = word;
            unlinked_function = before[word];
        }
    }
}

static unsigned count_stack_words(const char *descriptor)
{
    unsigned integers = 2; /* the JNIEnv, and the object or class */
    unsigned floats = 0;
    for (const char *type = descriptor + 1; *type != ')'; type++) {
        if (*type == 'F' || *type == 'D')
            floats++;
        else
            integers++;
        type += strspn(type, "[");
        if (*type == 'L')
            type = strchr(type, ';');
    }
    return native_thunks_stack_words(integers, floats);
}

static void *take_thunk(struct binding binding)
{
    unsigned i = 0;
    while (i < binding_count && (native_bindings[i].method != binding.method ||
                                 native_bindings[i].function != binding.function))
        i++;
    if (i == THUNK_COUNT) {
        if (!ran_out)
            agent_note("Only the first %d native methods of Java have rows.", THUNK_COUNT);
        ran_out = true;
        return binding.function;
    }
    native_bindings[i] = binding;
    binding_count += i == binding_count;
    return native_thunks + i * THUNK_SIZE;
}

/* What the method should be bound to: a thunk if it is wanted, or else its function. */
static void *choose_function(JNIEnv *jni, jmethodID method, void *function)
{
    size_t thunk = ((uintptr_t)function - (uintptr_t)native_thunks) / THUNK_SIZE;
    if (thunk < THUNK_COUNT)
        function = native_bindings[thunk].function;
    if (method == intercepted.method && function != intercepted.replacement) {
        *intercepted.original = function;
        function = intercepted.replacement;
    }

    uint32_t id = method_index_find(jni, method);
    JVM_OWNED char *descriptor = NULL;
    if (!id || (*jvmti)->GetMethodName(jvmti, method, NULL, &descriptor, NULL))
        return function;
    pthread_mutex_lock(&lock);
    function = take_thunk((struct binding){function, id, count_stack_words(descriptor), method});
    pthread_mutex_unlock(&lock);
    return function;
}

static void JNICALL on_bind(jvmtiEnv *environment, JNIEnv *jni, jthread thread, jmethodID method,
                            void *function, void **new_function)
{
    (void)environment, (void)thread;
    JVM_LOCAL_FRAME(jni);
    const struct agent_api *current = agent;
    current->begin_own_work();
    *new_function = choose_function(jni, method, function);
    current->end_own_work();
}

void natives_rebind(JNIEnv *jni, jclass class)
{
    JVM_LOCAL_FRAME(jni);
    jint count = 0;
    JVM_OWNED jmethodID *methods = NULL;
    if (!function_word || (*jvmti)->GetClassMethods(jvmti, class, &count, &methods))
        return;
    for (int i = 0; i < count; i++) {
        jboolean is_native = false;
        (*jvmti)->IsMethodNative(jvmti, methods[i], &is_native);
        if (!is_native)
            continue;
        void *function = jvm_method_words(methods[i])[function_word];
        if (function != unlinked_function)
            jvm_method_words(methods[i])[function_word] =
                choose_function(jni, methods[i], function);
    }
}

void natives_intercept(jmethodID method, void *replacement, void **original)
{
    intercepted = (typeof(intercepted)){method, replacement, original};
}

void natives_begin(JNIEnv *jni, jclass binder_class)
{
    ran_out = false;
    if (!function_word && jvm_is_known_version())
        find_function_word(jni, binder_class);
    if (!function_word)
        agent_note("Native methods that the JVM had linked before calltime began have no rows.");
    jvm_listen(JVMTI_EVENT_NATIVE_METHOD_BIND, on_bind);
}
