/*
 * Takes the JNI transition, which costs several times what the agent does, out of a probe.
 *
 * HotSpot compiles a wrapper for a native method once it is hot. The wrapper marks the thread as
 * being in native code, calls the function, marks it back behind a memory fence, and looks whether
 * the JVM wants the thread to stop. A function that is brief and never touches the JVM needs only
 * that last step. So the wrapper's first instruction becomes a jump to a stub, which goes straight
 * to the function unless a stop is pending. A wrapper that does not look as expected is left alone,
 * and is only slower.
 *
 * Each processor has its own implementation, in the folder of its name.
 */
#pragma once

#include <stddef.h>

/* `function` takes two integers after JNI's two arguments, which it must ignore. */
void jni_bypass_install(const void *wrapper, size_t size, void *function);
/* Such a function. It calls probes_try_enter, and goes through the wrapper if that fails. */
void jni_bypass_try_enter(void);
