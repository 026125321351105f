/*
 * Takes the JNI transition, which costs several times what the agent does, out of a probe.
 *
 * HotSpot compiles a wrapper for a native method once it is hot. The wrapper marks the thread as
 * being in native code, calls the function, marks it back behind a memory fence, and looks whether
 * the JVM wants it to stop. A function that is brief and never touches the JVM needs only the last
 * step. So the wrapper's first instruction becomes a jump to this:
 *
 *         testb $1, POLL(%r15)     is a safepoint or handshake pending for this thread?
 *         jnz   wrapper + 7        then go the long way, which stops for it
 *         lea   wrapper + 7, %rdi  for a function that may yet decide to go that way
 *         mov   %edx, %ecx         Java's first two arguments are JNI's third and fourth
 *         mov   %esi, %edx
 *         jmp   function           returns straight to the Java caller
 *
 * The test is needed because the JIT drops a loop's own poll when the loop holds a call. The
 * instruction that is lost touches the stack ahead, as the caller has just done for itself. HotSpot
 * overwrites the same instruction when it retires a wrapper, so no jump leads into it. A wrapper
 * that does not look as expected is left alone, and is only slower.
 */
#pragma once

#include <stddef.h>

/* `function` takes two integers after JNI's two arguments, which it must ignore. */
void shortcut_install(const void *wrapper, size_t size, void *function);
/* Such a function. It calls probes_try_enter, and goes the long way if that fails. */
void shortcut_try_enter(void);
