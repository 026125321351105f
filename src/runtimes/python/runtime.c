#include "runtimes/runtime.h"

#include "runtimes/python/triggers.h"

const struct runtime runtime_python = {
    .name = "python",
    .adapter = "python.so",
    .launcher_symbols = (const char *const[]){"Py_BytesMain", "Py_Main", "Py_RunMain", NULL},
    .triggers = (const char *const[]){PYTHON_TRIGGERS, NULL},
    .attach_triggers = (const char *const[]){PYTHON_ATTACH_TRIGGERS, NULL},
    .extension_symbols = (const char *const[]){"PyInit_*", NULL},
};
