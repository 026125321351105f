/* What the command and the adapter agree on. */
#pragma once

#define JAVA_OLDEST_VERSION 17
#define JAVA_NEWEST_VERSION 25

#define JAVA_TRIGGER "JNI_CreateJavaVM"
/* The adapter calls it itself once the JVM has loaded it. It is in libjvm, and rarely used. */
#define JAVA_ATTACH_TRIGGER "JNI_GetCreatedJavaVMs"

enum java_trigger {
    TRIGGER_CREATE,
    TRIGGER_ATTACH,
};

/* What Agent_OnAttach returns, and the JVM passes on to the command. */
enum attach_result {
    ATTACH_MEASURING,
    ATTACH_NO_AGENT,
    ATTACH_UNSUPPORTED,
};
