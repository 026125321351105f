// The native methods of Natives.java. Each argument has its own weight, so none can be mislaid.
// build: -O1 -shared -fPIC
#include <jni.h>

__attribute__((noinline)) long weigh(long a, long b, long c)
{
    return a + 3 * b + 5 * c;
}

JNIEXPORT jdouble Java_Natives_even(JNIEnv *jni, jclass class, jint a, jlong b, jint c, jint d,
                                    jint e, jlong f, jdouble g, jdouble h, jdouble i, jdouble j,
                                    jdouble k, jdouble l, jdouble m, jdouble n, jfloat o, jdouble p)
{
    (void)jni, (void)class;
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k +
           12 * l + 13 * m + 14 * n + 15 * o + 16 * p;
}

JNIEXPORT jlong Java_Natives_odd(JNIEnv *jni, jobject self, jint a, jint b, jint c, jfloatArray d,
                                 jstring e, jlong f, jlong g)
{
    (void)self;
    return weigh(a, b, c) + 7 * (*jni)->GetArrayLength(jni, d) +
           11 * (*jni)->GetStringLength(jni, e) + 13 * f + 17 * g;
}

JNIEXPORT void Java_Natives_fail(JNIEnv *jni, jclass class)
{
    (*jni)->CallStaticVoidMethod(jni, class,
                                 (*jni)->GetStaticMethodID(jni, class, "callback", "()V"));
}
