#include "runtimes/java/vm/intrinsics.h"

#include <dlfcn.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtimes/java/vm/jvm.h"
#include "runtimes/java/vm/vtables.h"

#define MAX_ANCESTORS 16

struct intrinsic {
    const struct class_method *method;
    struct callee callee;
    bool is_named;
};

/* A class of java.base. Of one that has no intrinsics, only the names are kept. */
struct known_class {
    struct span name, super_name;
    uint8_t *bytes;
    struct class_file file;
    struct intrinsic *intrinsics;
    unsigned count;
};

static struct {
    void *handle;
    jlong (*find)(void *image, const char *module, const char *version, const char *name,
                  jlong *size);
    jlong (*read)(void *image, jlong location, void *buffer, jlong size);
} image;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *known_classes; /* a tree */
static intrinsic_namer *name_intrinsic;

static void open_image(void)
{
    JVM_OWNED char *home = NULL;
    char path[4096];
    if ((*jvmti)->GetSystemProperty(jvmti, "java.home", &home))
        return;
    snprintf(path, sizeof path, "%s/lib/libjimage.so", home);
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    void *(*open)(const char *path, jint *error) = library ? dlsym(library, "JIMAGE_Open") : NULL;
    if (!open || !(image.find = dlsym(library, "JIMAGE_FindResource")) ||
        !(image.read = dlsym(library, "JIMAGE_GetResource")))
        return;
    snprintf(path, sizeof path, "%s/lib/modules", home);
    image.handle = open(path, &(jint){0});
}

void intrinsics_begin(intrinsic_namer *namer)
{
    name_intrinsic = namer;
    if (!image.handle && jvm_is_known_version())
        open_image();
}

static void free_class(void *node)
{
    struct known_class *class = node;
    class_file_release(&class->file);
    free(class->bytes);
    free(class->intrinsics);
    free((void *)class->name.data);
    free((void *)class->super_name.data);
    free(class);
}

void intrinsics_end(void)
{
    pthread_mutex_lock(&lock);
    tdestroy(known_classes, free_class);
    known_classes = NULL;
    pthread_mutex_unlock(&lock);
}

static bool starts_with(struct span span, const char *text)
{
    return span.size >= strlen(text) && memcmp(span.data, text, strlen(text)) == 0;
}

static bool is_builder(const struct class_file *file)
{
    return span_is(file->name, "java/lang/StringBuilder") ||
           span_is(file->name, "java/lang/StringBuffer");
}

/* These have the annotation but are not replaced here, and are called through a supertype. Only
 * PowerPC has instructions for the classes of characters. */
static bool keeps_its_code(const struct class_file *file, const struct class_method *method)
{
    bool unboxes = span_is(file->super_name, "java/lang/Number") &&
                   starts_with(file->name, "java/lang/") && !(method->access & ACCESS_STATIC);
    return unboxes || span_is(file->name, "java/lang/CharacterDataLatin1") ||
           (is_builder(file) && span_is(method->name, "toString"));
}

/* No compiler replaces park either, where locks wait. */
bool intrinsics_include(const struct class_file *file, const struct class_method *method)
{
    bool parks = span_is(file->name, "jdk/internal/misc/Unsafe") && span_is(method->name, "park");
    return method->intrinsic && !parks && !(image.handle && keeps_its_code(file, method));
}

const struct class_method *intrinsics_replaced_with(const struct class_file *file,
                                                    const struct class_method *method)
{
    bool makes_builder = is_builder(file) && span_is(method->name, "<init>");
    for (unsigned i = 0; makes_builder && i < file->method_count; i++)
        if (span_is(file->methods[i].name, "toString"))
            return &file->methods[i];
    return NULL;
}

bool intrinsics_counted_by_callers(const struct class_file *file, const struct class_method *method)
{
    if (!image.handle || !intrinsics_include(file, method))
        return false;
    bool is_the_only_target = file->access & ACCESS_FINAL || span_is(method->name, "<init>") ||
                              method->access & (ACCESS_STATIC | ACCESS_PRIVATE | ACCESS_FINAL);
    /* A method handle's methods take any arguments, so their callers do not match their descriptor.
     */
    bool is_polymorphic =
        starts_with(file->name, "java/lang/invoke/") && method->access & ACCESS_NATIVE;
    /* These return on another stack than the one that they were called on. */
    bool switches_stacks = starts_with(file->name, "jdk/internal/vm/Continuation") ||
                           starts_with(method->name, "notifyJvmti");
    return (is_the_only_target || vtables_find(file->name, method->name)) && !is_polymorphic &&
           !switches_stacks;
}

bool intrinsics_is_native_leaf(const struct class_file *file, const struct class_method *method)
{
    static const struct {
        const char *class_name, *name_start;
    } leaves[] = {
        {"java/lang/Class", "is"},
        {"java/lang/Double", ""},
        {"java/lang/Float", ""},
        {"java/lang/Object", "getClass"},
        {"java/lang/Thread", "current"},
        {"jdk/internal/misc/Unsafe", "compareAnd"},
        {"jdk/internal/misc/Unsafe", "get"},
        {"jdk/internal/misc/Unsafe", "put"},
    };
    for (size_t i = 0; i < sizeof leaves / sizeof *leaves; i++)
        if (method->intrinsic && method->access & ACCESS_NATIVE &&
            span_is(file->name, leaves[i].class_name) &&
            starts_with(method->name, leaves[i].name_start))
            return true;
    return false;
}

static struct span copy_of(struct span span)
{
    uint8_t *data = malloc(span.size + 1);
    if (data && span.size)
        memcpy(data, span.data, span.size);
    return (struct span){data, data ? span.size : 0};
}

static bool read_from_image(struct known_class *class)
{
    char resource[512];
    snprintf(resource, sizeof resource, "%.*s.class", SPAN_FORMAT(class->name));
    jlong size, location = image.find(image.handle, "java.base", "", resource, &size);
    return location && (class->bytes = malloc(size)) &&
           image.read(image.handle, location, class->bytes, size) == size &&
           class_file_parse(&class->file, (struct span){class->bytes, size});
}

static void list_intrinsics(struct known_class *class)
{
    const struct class_file *file = &class->file;
    for (unsigned i = 0; i < file->method_count; i++) {
        if (!intrinsics_counted_by_callers(file, &file->methods[i]))
            continue;
        if (!class->intrinsics)
            class->intrinsics = calloc(file->method_count, sizeof *class->intrinsics);
        if (class->intrinsics)
            class->intrinsics[class->count++].method = &file->methods[i];
    }
}

static int compare_classes(const void *a, const void *b)
{
    struct span first = ((const struct known_class *)a)->name;
    struct span second = ((const struct known_class *)b)->name;
    return first.size != second.size ? (int)first.size - (int)second.size
                                     : memcmp(first.data, second.data, first.size);
}

static struct known_class *find_class(struct span name)
{
    if (!starts_with(name, "java/") && !starts_with(name, "jdk/internal/") &&
        !starts_with(name, "sun/") && !starts_with(name, "com/sun/crypto/"))
        return NULL;
    struct known_class **node =
        tfind(&(struct known_class){.name = name}, &known_classes, compare_classes);
    struct known_class *class = node ? *node : calloc(1, sizeof *class);
    if (node || !class)
        return class;

    class->name = copy_of(name);
    if (!class->name.size || !tsearch(class, &known_classes, compare_classes)) {
        free_class(class);
        return NULL;
    }
    if (read_from_image(class)) {
        class->super_name = copy_of(class->file.super_name);
        list_intrinsics(class);
    }
    if (class->count == 0) {
        class_file_release(&class->file);
        free(class->bytes);
        class->file = (struct class_file){0};
        class->bytes = NULL;
    }
    return class;
}

static bool matches(const struct class_method *method, struct method_reference reference)
{
    return span_equal(method->name, reference.name) &&
           span_equal(method->descriptor, reference.descriptor);
}

static bool declares(const struct class_file *file, struct method_reference reference)
{
    for (unsigned i = 0; i < file->method_count; i++)
        if (matches(&file->methods[i], reference))
            return true;
    return false;
}

static struct callee callee_in(struct known_class *class, struct method_reference reference,
                               bool is_inherited)
{
    for (unsigned i = 0; i < class->count; i++) {
        struct intrinsic *intrinsic = &class->intrinsics[i];
        if (!matches(intrinsic->method, reference) ||
            (is_inherited && intrinsic->method->access & ACCESS_PRIVATE))
            continue;
        if (!intrinsic->is_named) {
            intrinsic->callee = name_intrinsic(&class->file, intrinsic->method);
            intrinsic->callee.overridable = vtables_find(class->name, reference.name);
            intrinsic->is_named = true;
        }
        return intrinsic->callee;
    }
    return (struct callee){0};
}

/* A reference may name a subclass of the class that declares the method. */
static struct callee resolve(const struct class_file *caller, struct method_reference reference)
{
    bool can_be_inherited = !span_is(reference.name, "<init>");
    struct span name = reference.class_name;
    unsigned generation = 0;
    if (can_be_inherited && span_equal(name, caller->name) && caller->super_name.size &&
        !declares(caller, reference)) {
        name = caller->super_name;
        generation++;
    }
    for (struct known_class *class; generation < MAX_ANCESTORS && (class = find_class(name));
         generation++) {
        struct callee callee = callee_in(class, reference, generation > 0);
        if (callee.id || !can_be_inherited || declares(&class->file, reference))
            return callee;
        name = class->super_name;
    }
    /* Every class, interface and array has the methods of Object, and any may be a Reference. */
    const char *last = vtables_declarer(reference.name) ?: "java/lang/Object";
    struct known_class *class = can_be_inherited ? find_class(span_of(last)) : NULL;
    return class ? callee_in(class, reference, true) : (struct callee){0};
}

struct callee *intrinsics_find_references(const struct class_file *file)
{
    struct callee *callees = NULL;
    pthread_mutex_lock(&lock);
    for (unsigned index = 1; image.handle && index < file->constant_count; index++) {
        struct method_reference reference = class_file_method_reference(file, index);
        struct callee callee = reference.name.size ? resolve(file, reference) : (struct callee){0};
        if (callee.id && !callees)
            callees = calloc(file->constant_count, sizeof *callees);
        if (callee.id && callees)
            callees[index] = callee;
    }
    pthread_mutex_unlock(&lock);
    return callees;
}
