#include "runtimes/java/vm/vtables.h"

/* The structure takes about 60 words, and the search stops at the method. */
#define MAX_CLASS_WORDS 128

static struct {
    const char *class_name, *name, *descriptor;
    uint64_t offset;
} methods[OVERRIDABLE_KINDS] = {
    [OVERRIDABLE_HASH_CODE] = {"java/lang/Object", "hashCode", "()I", 0},
    [OVERRIDABLE_CLONE] = {"java/lang/Object", "clone", "()Ljava/lang/Object;", 0},
    [OVERRIDABLE_GET] = {"java/lang/ref/Reference", "get", "()Ljava/lang/Object;", 0},
};

static const int *class_field;

static void *follow(const void *structure, const char *type, const char *field)
{
    uint64_t offset = structure ? jvm_field_offset(type, field) : 0;
    return offset ? *(void *const *)((const char *)structure + offset) : NULL;
}

static uint64_t find_offset(const void *method)
{
    const void *pool =
        follow(follow(method, "Method", "_constMethod"), "ConstMethod", "_constants");
    void *const *class = follow(pool, "ConstantPool", "_pool_holder");
    for (unsigned word = 0; class && word < MAX_CLASS_WORDS; word++)
        if (class[word] == method)
            return word * sizeof *class;
    return 0;
}

void vtables_begin(JNIEnv *jni)
{
    if (class_field || !jvm_is_known_version() ||
        !(class_field = jvm_static_field("java_lang_Class", "_klass_offset")))
        return;
    JVM_LOCAL_FRAME(jni);
    for (unsigned i = OVERRIDABLE_NONE + 1; i < OVERRIDABLE_KINDS; i++) {
        jclass class = (*jni)->FindClass(jni, methods[i].class_name);
        jmethodID method = (*jni)->GetMethodID(jni, class, methods[i].name, methods[i].descriptor);
        methods[i].offset = find_offset(jvm_method_words(method));
    }
}

static enum overridable named(struct span method_name)
{
    for (unsigned i = 0; i < OVERRIDABLE_KINDS; i++)
        if (methods[i].offset && span_is(method_name, methods[i].name))
            return i;
    return OVERRIDABLE_NONE;
}

enum overridable vtables_find(struct span class_name, struct span method_name)
{
    enum overridable method = named(method_name);
    return method && span_is(class_name, methods[method].class_name) ? method : OVERRIDABLE_NONE;
}

const char *vtables_declarer(struct span method_name)
{
    return methods[named(method_name)].class_name;
}

uint64_t vtables_offset(enum overridable method)
{
    return methods[method].offset;
}

uint64_t vtables_class_field(void)
{
    return class_field ? *class_field : 0;
}
