/*
 * How the recorder recognises a language runtime and gets its adapter in. Each folder here has one
 * such description, in runtime.c, which is part of the command and not of the adapter.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct runtime {
    const char *name;    /* "ruby" */
    const char *adapter; /* file name in lib/calltime/ */
    bool compiles; /* its adapter describes machine code, and not frames: see segment/lines.h */

    /* These lists hold dynamic symbols and end with NULL. */

    /* An executable that defines or imports one of these is this runtime's launcher. Its native
     * functions are not rows. */
    const char *const *launcher_symbols;
    /* Entering one of these, in any module, starts the adapter. */
    const char *const *triggers;
    /* The same after an attach: functions that a running program soon reaches, at a point where
     * dlopen is safe. Their trigger numbers follow those of `triggers`. */
    const char *const *attach_triggers;
    /* With --native, a module that defines a symbol matching one of these globs is an extension,
     * unless it also defines a trigger. */
    const char *const *extension_symbols;

    /* Optional. Called after an attach, to make the program reach an attach trigger. */
    bool (*request_attach)(pid_t pid, const char *adapter_path, GError **error);
};
