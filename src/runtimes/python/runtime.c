#include "runtimes/runtime.h"

/* The interpreter's lock is held at each. The first to follow its start-up is the import of `site`,
 * unless -S leaves that out. */
static const char *const triggers[] = {"PyImport_ImportModule", "PyEval_EvalCode", "Py_RunMain",
                                       NULL};

/* Between them they cover blocking, allocating and calling. Not every version has each. */
static const char *const attach_triggers[] = {
    "PyEval_SaveThread",    "PyEval_RestoreThread", "_PyEval_EvalFrameDefault", "PyObject_Malloc",
    "PyObject_Free",        "_Py_Dealloc",          "PyLong_FromLong",          "_PyLong_New",
    "PyObject_RichCompare", "PyObject_Vectorcall",  "_PyEval_FrameClearAndPop", NULL,
};

const struct runtime runtime_python = {
    .name = "python",
    .adapter = "python.so",
    .launcher_symbols = (const char *const[]){"Py_BytesMain", "Py_Main", "Py_RunMain", NULL},
    .triggers = triggers,
    .attach_triggers = attach_triggers,
    .extension_symbols = (const char *const[]){"PyInit_*", NULL},
};
