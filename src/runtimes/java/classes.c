#include "runtimes/java/classes.h"

#include <pthread.h>

#include "runtimes/java/instrument.h"
#include "runtimes/java/natives.h"

/*
 * The JVM stops all threads for each batch, for a time that grows with its size. It also goes over
 * all classes and compiled code for each, so small batches take longer in all.
 */
#define BATCH_SIZE 250

#define BINDER_CLASS "calltime/Binder"

static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static bool instrumenting;

static void set_instrumenting(bool value)
{
    pthread_rwlock_wrlock(&lock);
    instrumenting = value;
    pthread_rwlock_unlock(&lock);
}

/* Leaves `rewriter` unchanged when the session is over. It makes no call that can stop in the JVM.
 */
static void instrument_if_active(struct rewriter *rewriter)
{
    pthread_rwlock_rdlock(&lock);
    if (instrumenting)
        instrument_class(rewriter);
    pthread_rwlock_unlock(&lock);
}

static void refuse_if_active(const char *name, const char *reason)
{
    pthread_rwlock_rdlock(&lock);
    if (instrumenting)
        instrument_refuse_class(&(struct class_file){.name = span_of(name)}, reason);
    pthread_rwlock_unlock(&lock);
}

static bool has_natives(const struct class_file *file)
{
    for (unsigned i = 0; i < file->method_count; i++)
        if (file->methods[i].access & ACCESS_NATIVE)
            return true;
    return false;
}

static void transform(const struct class_file *file, jint *new_size, unsigned char **new_bytes)
{
    struct rewriter rewriter;
    rewriter_begin(&rewriter, file);
    instrument_if_active(&rewriter);
    struct span result = rewriter_finish(&rewriter);
    if (result.size > 0 && !(*jvmti)->Allocate(jvmti, result.size, new_bytes)) {
        memcpy(*new_bytes, result.data, result.size);
        *new_size = result.size;
    }
    rewriter_release(&rewriter);
}

/* On a retransformation the JVM passes the original bytes, so to do nothing is to restore them. */
static void JNICALL on_class_file(jvmtiEnv *environment, JNIEnv *jni, jclass redefined,
                                  jobject loader, const char *name, jobject domain, jint size,
                                  const unsigned char *bytes, jint *new_size,
                                  unsigned char **new_bytes)
{
    (void)environment, (void)loader, (void)domain;
    const struct agent_api *current = agent;
    current->begin_own_work();
    struct class_file file;
    if (!class_file_parse(&file, (struct span){bytes, size})) {
        refuse_if_active(name ? name : "?", "its class file is malformed");
    } else if (!span_is(file.name, PROBE_CLASS) && !span_is(file.name, BINDER_CLASS)) {
        transform(&file, new_size, new_bytes);
        if (redefined && has_natives(&file))
            natives_rebind(jni, redefined);
    }
    class_file_release(&file);
    current->end_own_work();
}

/* Arrays have no code. Hidden classes, which have a dot in their name, only forward calls. */
static void refuse_loaded(jclass class, const char *reason)
{
    JVM_OWNED char *signature = NULL;
    (*jvmti)->GetClassSignature(jvmti, class, &signature, NULL);
    if (signature && signature[0] == 'L' && !strchr(signature, '.'))
        refuse_if_active(jvm_class_name(signature), reason);
}

/* One class that the JVM rejects fails its whole batch, so that is halved until it is found. */
static void retransform(const jclass *classes, int count)
{
    if (!(*jvmti)->RetransformClasses(jvmti, count, classes))
        return;
    if (count == 1) {
        refuse_loaded(classes[0], "the JVM could not link the class or would not replace it");
        return;
    }
    retransform(classes, count / 2);
    retransform(classes + count / 2, count - count / 2);
}

static void retransform_all(JNIEnv *jni)
{
    if ((*jni)->PushLocalFrame(jni, 1) != JNI_OK)
        return;
    jint loaded = 0, count = 0;
    JVM_OWNED jclass *classes = NULL;
    (*jvmti)->GetLoadedClasses(jvmti, &loaded, &classes);
    for (int i = 0; i < loaded; i++) {
        jboolean modifiable = false;
        (*jvmti)->IsModifiableClass(jvmti, classes[i], &modifiable);
        if (modifiable)
            classes[count++] = classes[i];
        else
            refuse_loaded(classes[i], "the JVM does not let this class be changed");
    }
    for (int done = 0; done < count; done += BATCH_SIZE)
        retransform(classes + done, count - done < BATCH_SIZE ? count - done : BATCH_SIZE);
    (*jni)->PopLocalFrame(jni, NULL);
}

void classes_instrument(JNIEnv *jni)
{
    set_instrumenting(true);
    jvm_listen(JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, on_class_file);
    retransform_all(jni);
}

void classes_stop_instrumenting(void)
{
    set_instrumenting(false);
}

void classes_restore(JNIEnv *jni)
{
    jvm_listen(JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, on_class_file);
    retransform_all(jni);
}
