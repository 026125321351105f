#include "runtimes/java/vm/loaded_class.h"

#include <stdlib.h>

static bool read_method(struct class_method *method, jmethodID id)
{
    jint access;
    char *name, *descriptor;
    if ((*jvmti)->GetMethodModifiers(jvmti, id, &access) ||
        (*jvmti)->GetMethodName(jvmti, id, &name, &descriptor, NULL))
        return false;
    *method = (struct class_method){
        .access = access, .name = span_of(name), .descriptor = span_of(descriptor)};
    return true;
}

bool loaded_class_read_methods(struct class_file *file, jclass class)
{
    jint count = 0;
    JVM_OWNED jmethodID *ids = NULL;
    if ((*jvmti)->GetClassMethods(jvmti, class, &count, &ids))
        return false;
    file->methods = calloc(count + 1, sizeof *file->methods);
    while (file->methods && file->method_count < count &&
           read_method(&file->methods[file->method_count], ids[file->method_count]))
        file->method_count++;
    return file->method_count == count;
}

void loaded_class_read_constants(struct class_file *file, jclass class)
{
    jint count, size;
    JVM_OWNED unsigned char *constants = NULL;
    if ((*jvmti)->GetConstantPool(jvmti, class, &count, &size, &constants))
        return;
    struct writer pool = {0};
    write_u2(&pool, count);
    write_span(&pool, (struct span){constants, size});
    class_file_parse_constants(file, written(&pool));
}

void loaded_class_release(struct class_file *file)
{
    for (unsigned i = 0; i < file->method_count; i++) {
        jvm_free_pointee(&file->methods[i].name.data);
        jvm_free_pointee(&file->methods[i].descriptor.data);
    }
    free((void *)file->whole.data);
    class_file_release(file);
}
