#include "runtimes/runtime.h"

/* The interpreter's lock is held at each. The first to follow its start-up is the import of `site`,
 * unless -S leaves that out. */
static const char *const triggers[] = {"PyImport_ImportModule", "PyEval_EvalCode", "Py_RunMain",
                                       NULL};

/* A thread meets these as it wakes or comes in from C, without the interpreter's lock. */
static const char *const attach_triggers[] = {"PyEval_RestoreThread", "PyEval_AcquireThread", NULL};

const struct runtime runtime_python = {
    .name = "python",
    .adapter = "python.so",
    .launcher_symbols = (const char *const[]){"Py_BytesMain", "Py_Main", "Py_RunMain", NULL},
    .triggers = triggers,
    .attach_triggers = attach_triggers,
    .extension_symbols = (const char *const[]){"PyInit_*", NULL},
};
