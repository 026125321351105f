#include "runtimes/java/vm/jvm.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "runtimes/java/vm/triggers.h"

/* JDK 17's header lacks these: the first version, the capability's bit, and the last event. */
#define VIRTUAL_THREADS_VERSION    21
#define VIRTUAL_THREADS_CAPABILITY 44
#define EVENT_COUNT                (88 + 1 - JVMTI_MIN_EVENT_TYPE_VAL)

#define MAX_EXTENSIONS 2

/* HotSpot's VMStructEntry. */
struct field_entry {
    const char *type, *field, *field_type;
    int32_t is_static;
    uint64_t offset;
    void *address;
};

JavaVM *jvm;
jvmtiEnv *jvmti;
const struct agent_api *agent;

static int feature_version;
/* A jvmtiEventCallbacks, which has one pointer for each event number. */
static void *callbacks[EVENT_COUNT];
static jint extensions[MAX_EXTENSIONS];
static unsigned extension_count;

static bool is_supported(jvmtiEnv *environment)
{
    jint version = 0;
    (*environment)->GetVersionNumber(environment, &version);
    feature_version = (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
    char *name = NULL;
    (*environment)->GetSystemProperty(environment, "java.vm.name", &name);
    bool is_hotspot = name && (strstr(name, "OpenJDK") || strstr(name, "HotSpot"));
    bool supported = is_hotspot && feature_version >= JAVA_OLDEST_VERSION;
    if (!supported)
        agent_note(
            "Java methods are not measured: calltime supports HotSpot from %d on, and this is "
            "%s %s%d.",
            JAVA_OLDEST_VERSION, name ? name : "version", feature_version == 1 ? "before " : "",
            feature_version == 1 ? 9 : feature_version);
    (*environment)->Deallocate(environment, (unsigned char *)name);
    return supported;
}

static bool add_capabilities(jvmtiEnv *environment)
{
    jvmtiCapabilities capabilities = {
        .can_retransform_classes = 1,
        .can_get_constant_pool = 1,
        .can_generate_all_class_hook_events = 1,
        .can_generate_native_method_bind_events = 1,
        .can_generate_compiled_method_load_events = 1,
        .can_generate_garbage_collection_events = 1,
    };
    if (jvm_has_virtual_threads())
        ((uint8_t *)&capabilities)[VIRTUAL_THREADS_CAPABILITY / 8] |=
            1 << VIRTUAL_THREADS_CAPABILITY % 8;
    jvmtiError error = (*environment)->AddCapabilities(environment, &capabilities);
    if (error)
        agent_note("Java methods are not measured: the JVM refuses to let classes be rewritten "
                   "(JVMTI error %d).",
                   error);
    return !error;
}

bool jvm_connect(JavaVM *vm)
{
    if (jvmti)
        return true;
    jvmtiEnv *environment;
    if ((*vm)->GetEnv(vm, (void **)&environment, JVMTI_VERSION_1_2) != JNI_OK) {
        agent_note("Java methods are not measured: this JVM was built without JVMTI.");
        return false;
    }
    if (!is_supported(environment) || !add_capabilities(environment)) {
        (*environment)->DisposeEnvironment(environment);
        return false;
    }
    jvm = vm;
    jvmti = environment;
    return true;
}

bool jvm_is_known_version(void)
{
    return feature_version <= JAVA_NEWEST_VERSION;
}

bool jvm_has_virtual_threads(void)
{
    return feature_version >= VIRTUAL_THREADS_VERSION;
}

void jvm_listen(jvmtiEvent event, void *callback)
{
    callbacks[event - JVMTI_MIN_EVENT_TYPE_VAL] = callback;
    (*jvmti)->SetEventCallbacks(jvmti, (jvmtiEventCallbacks *)callbacks, sizeof callbacks);
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, event, NULL);
}

static void free_extension(jvmtiExtensionEventInfo *extension)
{
    for (int i = 0; i < extension->param_count; i++)
        jvm_free_pointee(&extension->params[i].name);
    jvm_free_pointee(&extension->params);
    jvm_free_pointee(&extension->short_description);
    jvm_free_pointee(&extension->id);
}

void jvm_listen_to_extension(const char *id, void *callback)
{
    jint count = 0;
    JVM_OWNED jvmtiExtensionEventInfo *offered = NULL;
    (*jvmti)->GetExtensionEvents(jvmti, &count, &offered);
    for (int i = 0; i < count; i++) {
        if (strcmp(offered[i].id, id) == 0 && extension_count < MAX_EXTENSIONS) {
            jint event = extensions[extension_count++] = offered[i].extension_event_index;
            (*jvmti)->SetExtensionEventCallback(jvmti, event, callback);
            (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, event, NULL);
        }
        free_extension(&offered[i]);
    }
}

void jvm_stop_listening(void)
{
    for (int i = 0; i < EVENT_COUNT; i++)
        if (callbacks[i])
            (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_DISABLE, JVMTI_MIN_EVENT_TYPE_VAL + i,
                                               NULL);
    while (extension_count > 0)
        (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_DISABLE, extensions[--extension_count],
                                           NULL);
}

void *jvm_export(JavaVM *vm, const char *name)
{
    Dl_info info;
    void *library =
        dladdr((*vm)->GetEnv, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return NULL;
    void *address = dlsym(library, name);
    dlclose(library);
    return address;
}

static const struct field_entry *find_field(const char *type, const char *field)
{
    const struct field_entry *const *table = jvm_export(jvm, "gHotSpotVMStructs");
    for (const struct field_entry *entry = table ? *table : NULL; entry && entry->type; entry++)
        if (strcmp(entry->type, type) == 0 && strcmp(entry->field, field) == 0)
            return entry;
    return NULL;
}

uint64_t jvm_field_offset(const char *type, const char *field)
{
    const struct field_entry *entry = find_field(type, field);
    return entry ? entry->offset : 0;
}

void *jvm_static_field(const char *type, const char *field)
{
    const struct field_entry *entry = find_field(type, field);
    return entry ? entry->address : NULL;
}

void **jvm_method_words(jmethodID method)
{
    return *(void ***)method;
}

JNIEnv *jvm_push_frame(JNIEnv *jni)
{
    return jni && (*jni)->PushLocalFrame(jni, 0) == JNI_OK ? jni : NULL;
}

void jvm_pop_frame(JNIEnv **framed)
{
    if (*framed)
        (**framed)->PopLocalFrame(*framed, NULL);
}

static struct jvm_list make_list(JNIEnv *jni, jvmtiError (*fill)(jvmtiEnv *, jint *, jobject **))
{
    JVM_LOCAL_FRAME(jni);
    struct jvm_list list = {.jni = jni};
    fill(jvmti, &list.count, &list.items);
    (*jni)->EnsureLocalCapacity(jni, list.count);
    for (int i = 0; i < list.count; i++)
        list.items[i] = (*jni)->NewGlobalRef(jni, list.items[i]);
    return list;
}

struct jvm_list jvm_list_classes(JNIEnv *jni)
{
    return make_list(jni, (*jvmti)->GetLoadedClasses);
}

struct jvm_list jvm_list_threads(JNIEnv *jni)
{
    return make_list(jni, (*jvmti)->GetAllThreads);
}

void jvm_list_release(struct jvm_list *list)
{
    for (int i = 0; i < list->count; i++)
        (*list->jni)->DeleteGlobalRef(list->jni, list->items[i]);
    jvm_free_pointee(&list->items);
}

void jvm_free_pointee(void *pointer_to_pointer)
{
    unsigned char *memory;
    memcpy(&memory, pointer_to_pointer, sizeof memory);
    (*jvmti)->Deallocate(jvmti, memory);
}

char *jvm_class_name(char *signature)
{
    if (signature[0] != 'L')
        return signature;
    signature[strlen(signature) - 1] = '\0';
    return signature + 1;
}

bool agent_wants_calls(void)
{
    return !(agent->options & ADAPTER_SCRIPT) || agent->script->wants_stacks();
}

bool agent_wants_probe(enum script_probe probe)
{
    return agent->options & ADAPTER_SCRIPT && agent->script->enabled(probe);
}

void agent_note(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    agent->note(text);
}
