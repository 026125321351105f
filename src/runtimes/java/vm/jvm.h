/* The adapter's two neighbours: the JVM, through one JVMTI environment, and the agent. */
#pragma once

#include <jvmti.h>
#include <stdbool.h>

#include "segment/adapter.h"
#include "segment/script_probes.h"

extern JavaVM *jvm;
extern jvmtiEnv *jvmti;
/* Each attach brings a new agent. One that has finished stays callable, and does nothing. */
extern const struct agent_api *agent;

/* Gets the environment, once. If this JVM is not supported, it tells the user and returns false. */
bool jvm_connect(JavaVM *vm);
/* False for a version newer than calltime, where nothing may rely on HotSpot's internals. */
bool jvm_is_known_version(void);
bool jvm_has_virtual_threads(void);

/* Events that happen during this call may be lost, so the class hook is set last. */
void jvm_listen(jvmtiEvent event, void *callback);
void jvm_listen_to_extension(const char *id, void *callback);
void jvm_stop_listening(void);

/* The address of a symbol in the JVM's library, or NULL. */
void *jvm_export(JavaVM *vm, const char *name);
/* Of a field of one of HotSpot's C++ classes, from the table that it keeps for debuggers; or 0. */
uint64_t jvm_field_offset(const char *type, const char *field);
/* The address of a static one, or NULL. */
void *jvm_static_field(const char *type, const char *field);
/* HotSpot's structure for a method. Only in a known version. */
void **jvm_method_words(jmethodID method);

/*
 * With -Xcheck:jni, a JNI call prints a warning on the program's output if the thread has more
 * local references than its innermost frame has declared. JDK 17 counts those of the outer frames
 * too, which may be the program's. So an event's callback opens a frame before it uses JNI: that
 * declares all that exist already. The frame is closed at the end of the block.
 */
#define JVM_POPPED __attribute__((cleanup(jvm_pop_frame), unused))
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */
#define JVM_LOCAL_FRAME(jni) JVM_POPPED JNIEnv *framed = jvm_push_frame(jni)
JNIEnv *jvm_push_frame(JNIEnv *jni);
void jvm_pop_frame(JNIEnv **framed);

/* All loaded classes or all platform threads. There can be thousands, so the references are global
 * ones, which do not count against the native methods that run while the list is in use. */
struct jvm_list {
    JNIEnv *jni;
    jobject *items;
    jint count;
};

#define JVM_LIST __attribute__((cleanup(jvm_list_release))) struct jvm_list
struct jvm_list jvm_list_classes(JNIEnv *jni);
struct jvm_list jvm_list_threads(JNIEnv *jni);
void jvm_list_release(struct jvm_list *list);

/* A cleanup attribute for memory that JVMTI hands out. */
#define JVM_OWNED __attribute__((cleanup(jvm_free_pointee)))
void jvm_free_pointee(void *pointer_to_pointer);

/* Turns a class's signature into its name, in place: Ljava/lang/String; is java/lang/String. */
char *jvm_class_name(char *signature);

/* False under a D script that asks for no stacks. */
bool agent_wants_calls(void);
bool agent_wants_probe(enum script_probe probe);
void agent_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
