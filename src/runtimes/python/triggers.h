#pragma once

/* The interpreter's lock is held at each. The first to follow its start-up is the import of `site`,
 * unless -S leaves that out. */
#define PYTHON_TRIGGERS "PyImport_ImportModule", "PyEval_EvalCode", "Py_RunMain"

/* Between them they cover blocking, allocating and calling. Not every version has each. */
#define PYTHON_ATTACH_TRIGGERS                                                                     \
    "PyEval_SaveThread", "PyEval_RestoreThread", "_PyEval_EvalFrameDefault", "PyObject_Malloc",    \
        "PyObject_Free", "_Py_Dealloc", "PyLong_FromLong", "_PyLong_New", "PyObject_RichCompare",  \
        "PyObject_Vectorcall", "_PyEval_FrameClearAndPop"
