#include "runtimes/java/vm/method_index.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

struct indexed {
    char *key; /* java/lang/Thread.sleep(J)V */
    uint32_t id;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;

static char *make_key(struct span class_name, struct span name, struct span descriptor)
{
    char *key;
    int length = asprintf(&key, "%.*s.%.*s%.*s", SPAN_FORMAT(class_name), SPAN_FORMAT(name),
                          SPAN_FORMAT(descriptor));
    return length < 0 ? NULL : key;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct indexed *)a)->key, ((const struct indexed *)b)->key);
}

static void free_entry(void *entry)
{
    free(((struct indexed *)entry)->key);
    free(entry);
}

void method_index_add(const struct class_file *file, const struct class_method *method, uint32_t id)
{
    struct indexed *entry = malloc(sizeof *entry);
    if (!entry)
        return;
    *entry = (struct indexed){make_key(file->name, method->name, method->descriptor), id};
    pthread_mutex_lock(&lock);
    struct indexed **node = entry->key ? tsearch(entry, &tree, compare_entries) : NULL;
    bool kept = node && *node == entry;
    pthread_mutex_unlock(&lock);
    if (!kept)
        free_entry(entry);
}

uint32_t method_index_find(JNIEnv *jni, jmethodID method)
{
    JVM_OWNED char *signature = NULL;
    JVM_OWNED char *name = NULL;
    JVM_OWNED char *descriptor = NULL;
    jclass class;
    if ((*jvmti)->GetMethodDeclaringClass(jvmti, method, &class))
        return 0;
    (*jvmti)->GetClassSignature(jvmti, class, &signature, NULL);
    (*jni)->DeleteLocalRef(jni, class);
    if (!signature || (*jvmti)->GetMethodName(jvmti, method, &name, &descriptor, NULL))
        return 0;

    struct indexed sought = {
        .key = make_key(span_of(jvm_class_name(signature)), span_of(name), span_of(descriptor))};
    pthread_mutex_lock(&lock);
    struct indexed **node = sought.key ? tfind(&sought, &tree, compare_entries) : NULL;
    uint32_t id = node ? (*node)->id : 0;
    pthread_mutex_unlock(&lock);
    free(sought.key);
    return id;
}

void method_index_clear(void)
{
    pthread_mutex_lock(&lock);
    tdestroy(tree, free_entry);
    tree = NULL;
    pthread_mutex_unlock(&lock);
}
