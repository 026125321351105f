/* The options of a JVM that is about to be created. */
#pragma once

#include <jni.h>

/* A copy that also loads the agent at `path`. If it cannot, it tells the user and returns these. */
JavaVMInitArgs *options_add_agent(JavaVMInitArgs *arguments, const char *path);
