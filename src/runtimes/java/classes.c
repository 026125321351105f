/*
 * The JVM passes each class file through on_class_file as it loads the class. Classes that are
 * loaded already are retransformed, which sends their original bytes through the same hook. At the
 * end of a measurement the changed classes are retransformed once more, with instrumenting off, and
 * that restores them. Only a class loader keeps something, its delegation, because a call that is
 * still running rewritten code may yet have to find the probes.
 */
#include "runtimes/java/classes.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include "runtimes/java/inline/keys.h"
#include "runtimes/java/instrument.h"
#include "runtimes/java/natives.h"
#include "runtimes/java/vm/loaded_class.h"

/*
 * The JVM stops all threads for each batch, for a time that grows with its size. It also goes over
 * all classes and compiled code for each, so small batches take longer in all.
 */
#define BATCH_SIZE 250

#define BINDER_CLASS "calltime/Binder"

/* No call into the JVM is made under this lock, since a thread can be stopped there for good. */
static pthread_rwlock_t instrumenting_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static bool instrumenting;

/* The names of the classes that have probes or thunks. */
static pthread_mutex_t touched_lock = PTHREAD_MUTEX_INITIALIZER;
static void *touched_tree;

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void mark_touched(struct span class_name)
{
    char *name = strndup((const char *)class_name.data, class_name.size);
    pthread_mutex_lock(&touched_lock);
    char **node = name ? tsearch(name, &touched_tree, compare_names) : NULL;
    if (!node || *node != name)
        free(name);
    pthread_mutex_unlock(&touched_lock);
}

static void set_instrumenting(bool value)
{
    pthread_rwlock_wrlock(&instrumenting_lock);
    instrumenting = value;
    pthread_rwlock_unlock(&instrumenting_lock);
}

static void instrument_if_active(struct rewriter *rewriter)
{
    pthread_rwlock_rdlock(&instrumenting_lock);
    if (!instrumenting)
        instrument_delegation_only(rewriter);
    else if (instrument_class(rewriter))
        mark_touched(rewriter->file->name);
    pthread_rwlock_unlock(&instrumenting_lock);
}

void classes_instrument_hidden(struct rewriter *rewriter)
{
    pthread_rwlock_rdlock(&instrumenting_lock);
    if (instrumenting)
        instrument_callees_only(rewriter);
    pthread_rwlock_unlock(&instrumenting_lock);
}

static void refuse_if_active(const char *name, const char *reason)
{
    pthread_rwlock_rdlock(&instrumenting_lock);
    if (instrumenting)
        instrument_refuse_class(&(struct class_file){.name = span_of(name)}, reason);
    pthread_rwlock_unlock(&instrumenting_lock);
}

static bool has_natives(const struct class_file *file)
{
    for (unsigned i = 0; i < file->method_count; i++)
        if (file->methods[i].access & ACCESS_NATIVE)
            return true;
    return false;
}

static bool is_our_own(struct span name)
{
    return span_is(name, PROBE_CLASS) || span_is(name, BINDER_CLASS);
}

static void transform(const struct class_file *file, bool is_loaded, jint *new_size,
                      unsigned char **new_bytes)
{
    struct rewriter rewriter;
    rewriter_begin(&rewriter, file);
    instrument_if_active(&rewriter);
    struct span result = rewriter_finish(&rewriter);
    /* The JVM saves the original bytes only if a hook returns a class. Otherwise it rebuilds them
     * for each retransformation from a merged constant pool, which can double in size each time. */
    if (result.size == 0 && is_loaded)
        result = file->whole;
    if (result.size > 0 && !(*jvmti)->Allocate(jvmti, result.size, new_bytes)) {
        memcpy(*new_bytes, result.data, result.size);
        *new_size = result.size;
    }
    rewriter_release(&rewriter);
}

/* On a retransformation the JVM passes the original bytes, so to add nothing is to restore them. */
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
    } else if (!is_our_own(file.name)) {
        transform(&file, redefined, new_size, new_bytes);
        keys_publish(jni);
        if (redefined && has_natives(&file))
            natives_rebind(jni, redefined);
    }
    class_file_release(&file);
    current->end_own_work();
}

/* One class that the JVM rejects fails its whole batch, so that is halved until it is found. */
static void retransform(const jclass *classes, int count)
{
    if (!(*jvmti)->RetransformClasses(jvmti, count, classes))
        return;
    if (count > 1) {
        retransform(classes, count / 2);
        retransform(classes + count / 2, count - count / 2);
        return;
    }
    JVM_OWNED char *signature = NULL;
    if (!(*jvmti)->GetClassSignature(jvmti, classes[0], &signature, NULL))
        refuse_if_active(jvm_class_name(signature),
                         "the JVM could not link the class or would not replace it");
}

/* A class that the filters leave out is not replaced, and so keeps its compiled code. */
static bool needs_probes(jclass class, const char *name)
{
    jboolean modifiable = false;
    (*jvmti)->IsModifiableClass(jvmti, class, &modifiable);
    if (!modifiable)
        refuse_if_active(name, "the JVM does not let this class be changed");
    if (!modifiable || is_our_own(span_of(name)))
        return false;
    struct class_file file = {.name = span_of(name)};
    loaded_class_read_constants(&file, class);
    bool needed = !loaded_class_read_methods(&file, class) || instrument_is_loader(&file) ||
                  instrument_wants_class(&file);
    loaded_class_release(&file);
    return needed;
}

static bool is_loader(jclass class, const char *name)
{
    struct class_file file = {.name = span_of(name)};
    bool found = loaded_class_read_methods(&file, class) && instrument_is_loader(&file);
    loaded_class_release(&file);
    return found;
}

/* Instrumenting has stopped by now, so the tree needs no lock. */
static bool needs_restoring(jclass class, const char *name)
{
    (void)class;
    return tfind(name, &touched_tree, compare_names);
}

static void retransform_loaded(JNIEnv *jni, bool (*is_chosen)(jclass class, const char *name))
{
    jvm_listen(JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, on_class_file);
    JVM_LIST loaded = jvm_list_classes(jni);
    jclass *classes = loaded.items;
    int count = 0;
    for (int i = 0; i < loaded.count; i++) {
        JVM_OWNED char *signature = NULL;
        (*jvmti)->GetClassSignature(jvmti, classes[i], &signature, NULL);
        /* Arrays have no code. A hidden class has a dot in its name, and cannot be changed. */
        if (signature && signature[0] == 'L' && !strchr(signature, '.') &&
            is_chosen(classes[i], jvm_class_name(signature))) {
            jclass chosen = classes[i];
            classes[i] = classes[count];
            classes[count++] = chosen;
        }
    }
    for (int done = 0; done < count; done += BATCH_SIZE)
        retransform(classes + done, count - done < BATCH_SIZE ? count - done : BATCH_SIZE);
}

void classes_instrument(JNIEnv *jni)
{
    /* The program's loaders must be able to find the probes before any class of theirs has some. */
    if (agent->options & ADAPTER_ATTACHED)
        retransform_loaded(jni, is_loader);
    instrument_begin();
    set_instrumenting(true);
    retransform_loaded(jni, needs_probes);
}

void classes_stop_instrumenting(void)
{
    set_instrumenting(false);
    instrument_end();
}

void classes_restore(JNIEnv *jni)
{
    retransform_loaded(jni, needs_restoring);
    tdestroy(touched_tree, free);
    touched_tree = NULL;
}
