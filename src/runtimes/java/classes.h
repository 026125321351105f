/* Gets every class, loaded or yet to be, through the instrumenter, and later back as it was. */
#pragma once

#include "runtimes/java/classfile/rewriter.h"
#include "runtimes/java/vm/jvm.h"

void classes_instrument(JNIEnv *jni);
/* For a class that the JVM will not show to an agent. */
void classes_instrument_hidden(struct rewriter *rewriter);
/* Once this returns, no thread is instrumenting. */
void classes_stop_instrumenting(void);
void classes_restore(JNIEnv *jni);
