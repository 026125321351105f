#include "runtimes/java/vm/timed_loop.h"

#include <time.h>

#define STEPS_IN_A_ROUND 400

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

uint32_t timed_loop_run(JNIEnv *jni, jclass class, const char *name, int rounds)
{
    jmethodID loop = (*jni)->GetStaticMethodID(jni, class, name, "(I)V");
    uint64_t best_ns = UINT64_MAX, best_pace = UINT32_MAX;
    for (int round = 0; round < rounds && !(*jni)->ExceptionCheck(jni); round++) {
        uint64_t start = now_ns();
        (*jni)->CallStaticVoidMethod(jni, class, loop, STEPS_IN_A_ROUND);
        uint64_t elapsed = now_ns() - start;
        best_ns = elapsed < best_ns ? elapsed : best_ns;
        uint32_t pace = agent->pace();
        best_pace = pace < best_pace ? pace : best_pace;
    }
    return best_ns * 1000 * PACE_ONE / best_pace / STEPS_IN_A_ROUND;
}
