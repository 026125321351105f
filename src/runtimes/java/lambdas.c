#include "runtimes/java/lambdas.h"

#include "runtimes/java/classes.h"
#include "runtimes/java/inline/keys.h"
#include "runtimes/java/natives.h"

#define DEFINE_DESCRIPTOR                                                                          \
    "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;[BIILjava/security/"               \
    "ProtectionDomain;ZILjava/lang/Object;)Ljava/lang/Class;"
#define HIDDEN_CLASS 2 /* among the flags */

typedef jclass JNICALL definer(JNIEnv *jni, jclass class, jobject loader, jclass lookup,
                               jstring name, jbyteArray bytes, jint offset, jint size,
                               jobject domain, jboolean initializes, jint flags, jobject data);

static void *original;

static jbyteArray array_of(JNIEnv *jni, struct span bytes)
{
    jbyteArray array = bytes.size ? (*jni)->NewByteArray(jni, (jsize)bytes.size) : NULL;
    if (array)
        (*jni)->SetByteArrayRegion(jni, array, 0, (jsize)bytes.size, (const jbyte *)bytes.data);
    (*jni)->ExceptionClear(jni);
    return array;
}

/* Returns NULL if the class is to stay as it is. */
static jbyteArray add_probes(JNIEnv *jni, struct span bytes)
{
    struct class_file file;
    jbyteArray result = NULL;
    if (class_file_parse(&file, bytes) &&
        memmem(file.name.data, file.name.size, "$$Lambda", strlen("$$Lambda"))) {
        struct rewriter rewriter;
        rewriter_begin(&rewriter, &file);
        classes_instrument_hidden(&rewriter);
        keys_publish(jni);
        result = array_of(jni, rewriter_finish(&rewriter));
        rewriter_release(&rewriter);
    }
    class_file_release(&file);
    return result;
}

static jbyteArray rewrite(JNIEnv *jni, jbyteArray array, jint offset, jint size)
{
    if (!array || offset != 0 || size != (*jni)->GetArrayLength(jni, array))
        return NULL;
    const struct agent_api *current = agent;
    current->begin_own_work();
    jbyte *bytes = (*jni)->GetByteArrayElements(jni, array, NULL);
    jbyteArray result = bytes ? add_probes(jni, (struct span){(uint8_t *)bytes, size}) : NULL;
    if (bytes)
        (*jni)->ReleaseByteArrayElements(jni, array, bytes, JNI_ABORT);
    (*jni)->ExceptionClear(jni);
    current->end_own_work();
    return result;
}

static jclass JNICALL define(JNIEnv *jni, jclass class, jobject loader, jclass lookup, jstring name,
                             jbyteArray bytes, jint offset, jint size, jobject domain,
                             jboolean initializes, jint flags, jobject data)
{
    jbyteArray rewritten = flags & HIDDEN_CLASS ? rewrite(jni, bytes, offset, size) : NULL;
    return ((definer *)original)(jni, class, loader, lookup, name, rewritten ?: bytes, offset,
                                 rewritten ? (*jni)->GetArrayLength(jni, rewritten) : size, domain,
                                 initializes, flags, data);
}

void lambdas_begin(JNIEnv *jni)
{
    if (agent->options & ADAPTER_ATTACHED || !jvm_is_known_version())
        return;
    JVM_LOCAL_FRAME(jni);
    jmethodID method = (*jni)->GetStaticMethodID(
        jni, (*jni)->FindClass(jni, "java/lang/ClassLoader"), "defineClass0", DEFINE_DESCRIPTOR);
    (*jni)->ExceptionClear(jni);
    natives_intercept(method, define, &original);
}
