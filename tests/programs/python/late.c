// build: -shared -fPIC
/* An extension that makes a function and a type long after its import, from read-only definitions.
 * It can also set a frame evaluator, as debuggers and compilers do. */
#if __has_include(<Python.h>)
#include <Python.h>

static PyObject *nothing(PyObject *self, PyObject *argument)
{
    Py_RETURN_NONE;
}

static PyObject *make_function(PyObject *module, PyObject *unused)
{
    static const PyMethodDef definition = {"late_function", nothing, METH_O};
    return PyCFunction_New((PyMethodDef *)&definition, NULL);
}

static PyObject *make_type(PyObject *module, PyObject *unused)
{
    static const PyMethodDef methods[] = {{"method", nothing, METH_NOARGS}, {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, (void *)methods}, {0}};
    static PyType_Spec specification = {"late.Type", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT,
                                        slots};
    return PyType_FromSpec(&specification);
}

#if PY_MINOR_VERSION < 12
static PyObject *evaluate(PyThreadState *thread, void *frame, int throwing)
{
    return _PyEval_EvalFrameDefault(thread, frame, throwing);
}
#endif

static PyObject *set_evaluator(PyObject *module, PyObject *unused)
{
#if PY_MINOR_VERSION < 12
    _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), (_PyFrameEvalFunction)evaluate);
#endif
    Py_RETURN_NONE;
}

PyMODINIT_FUNC PyInit_late(void)
{
    static PyMethodDef functions[] = {{"make_function", make_function, METH_NOARGS},
                                      {"make_type", make_type, METH_NOARGS},
                                      {"set_evaluator", set_evaluator, METH_NOARGS},
                                      {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "late", NULL, 0, functions};
    return PyModuleDef_Init(&definition);
}
#endif
