#include "runtimes/java/inline/keys.h"

#include <pthread.h>
#include <stdlib.h>

#include "runtimes/java/inline/slots.h"

#define KEYS_IN_A_PAGE 256

struct key {
    uint32_t id, function;
};

static jobjectArray key_pages;
static jobject empty_page;

/* No call into the JVM is made under this lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct key *new_keys;
static size_t new_key_count, new_key_room;

void keys_add(uint32_t id, uint32_t function)
{
    if (!function || !slots_are_used())
        return;
    pthread_mutex_lock(&lock);
    if (new_key_count == new_key_room) {
        size_t room = 2 * new_key_room + KEYS_IN_A_PAGE;
        struct key *larger = reallocarray(new_keys, room, sizeof *larger);
        new_keys = larger ?: new_keys;
        new_key_room = larger ? room : new_key_room;
    }
    if (new_key_count < new_key_room)
        new_keys[new_key_count++] = (struct key){id, function};
    pthread_mutex_unlock(&lock);
}

/* Returns a local reference, or NULL if the heap is full. */
static jlongArray page_of(JNIEnv *jni, uint32_t id)
{
    jsize index = (jsize)(id / KEYS_IN_A_PAGE);
    jlongArray page = (*jni)->GetObjectArrayElement(jni, key_pages, index);
    if (!(*jni)->IsSameObject(jni, page, empty_page))
        return page;
    (*jni)->DeleteLocalRef(jni, page);
    if ((page = (*jni)->NewLongArray(jni, KEYS_IN_A_PAGE)))
        (*jni)->SetObjectArrayElement(jni, key_pages, index, page);
    (*jni)->ExceptionClear(jni);
    return page;
}

static void publish_key(JNIEnv *jni, struct key key)
{
    jlong value = (jlong)(edge_column(key.function) * sizeof(struct edge) << 32 | key.function);
    jlongArray page = page_of(jni, key.id);
    if (page)
        (*jni)->SetLongArrayRegion(jni, page, (jsize)(key.id % KEYS_IN_A_PAGE), 1, &value);
    (*jni)->ExceptionClear(jni);
    (*jni)->DeleteLocalRef(jni, page);
}

/* One thread at a time publishes, so that no page is made twice. The others leave theirs to it. */
void keys_publish(JNIEnv *jni)
{
    static bool is_publishing;
    JVM_LOCAL_FRAME(jni);
    pthread_mutex_lock(&lock);
    if (!is_publishing) {
        is_publishing = true;
        while (new_key_count) {
            struct key key = new_keys[--new_key_count];
            pthread_mutex_unlock(&lock);
            publish_key(jni, key);
            pthread_mutex_lock(&lock);
        }
        is_publishing = false;
    }
    pthread_mutex_unlock(&lock);
}

/* The probes of an earlier session may still run, and their functions were another agent's. */
static void forget_keys(JNIEnv *jni)
{
    pthread_mutex_lock(&lock);
    new_key_count = 0;
    pthread_mutex_unlock(&lock);
    for (jsize i = (*jni)->GetArrayLength(jni, key_pages); i--;) {
        (*jni)->SetObjectArrayElement(jni, key_pages, i, empty_page);
        (*jni)->ExceptionClear(jni);
    }
}

void keys_begin(JNIEnv *jni, jclass probes_class)
{
    if (key_pages) {
        forget_keys(jni);
        return;
    }
    jobject pages = (*jni)->GetStaticObjectField(
        jni, probes_class, (*jni)->GetStaticFieldID(jni, probes_class, "KEYS", "[[J"));
    key_pages = (*jni)->NewGlobalRef(jni, pages);
    empty_page = (*jni)->NewGlobalRef(jni, (*jni)->GetObjectArrayElement(jni, pages, 0));
}
