#include "runtimes/java/vm/vtables.h"

/* The structure takes about 60 words, and the search stops at the method. */
#define MAX_CLASS_WORDS 128

static struct {
    const char *name, *descriptor;
    uint16_t offset;
} methods[] = {{.name = "hashCode", .descriptor = "()I"},
               {.name = "clone", .descriptor = "()Ljava/lang/Object;"}};

enum {
    METHOD_COUNT = sizeof methods / sizeof *methods
};

static void *const *object_class;
static const int *class_field;

static void *follow(const void *structure, const char *type, const char *field)
{
    uint64_t offset = structure ? jvm_field_offset(type, field) : 0;
    return offset ? *(void *const *)((const char *)structure + offset) : NULL;
}

static uint16_t find_in_object(const void *method)
{
    const void *pool =
        follow(follow(method, "Method", "_constMethod"), "ConstMethod", "_constants");
    object_class = follow(pool, "ConstantPool", "_pool_holder");
    for (unsigned word = 0; object_class && word < MAX_CLASS_WORDS; word++)
        if (object_class[word] == method)
            return word * sizeof *object_class;
    return 0;
}

void vtables_begin(JNIEnv *jni)
{
    if (class_field || !jvm_is_known_version() ||
        !(class_field = jvm_static_field("java_lang_Class", "_klass_offset")))
        return;
    JVM_LOCAL_FRAME(jni);
    jclass object = (*jni)->FindClass(jni, "java/lang/Object");
    for (unsigned i = 0; i < METHOD_COUNT; i++)
        methods[i].offset = find_in_object(jvm_method_words(
            (*jni)->GetMethodID(jni, object, methods[i].name, methods[i].descriptor)));
}

uint16_t vtables_offset(struct span method_name)
{
    for (unsigned i = 0; i < METHOD_COUNT; i++)
        if (span_is(method_name, methods[i].name))
            return methods[i].offset;
    return 0;
}

uint64_t vtables_object_class(void)
{
    return (uintptr_t)object_class;
}

uint64_t vtables_class_field(void)
{
    return class_field ? *class_field : 0;
}
