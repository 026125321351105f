/* Compares runtimes/python/interpreter/layout.h with CPython's headers. */
#if __has_include(<Python.h>)
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <opcode.h>
#include <structmember.h>
#if PY_MINOR_VERSION == 11
#include <internal/pycore_frame.h>
#endif

#include "runtimes/python/interpreter/layout.h"

#define SAME(ours, theirs) _Static_assert((int64_t)(ours) == (int64_t)(theirs), #theirs)
#define SAME_FIELD(ours, our_field, theirs, field)                                                 \
    SAME(offsetof(struct ours, our_field), offsetof(theirs, field))
#define SAME_IN_BODY(ours, our_field, theirs, field)                                               \
    SAME(sizeof(PyObject) + offsetof(struct ours, our_field), offsetof(theirs, field))
#define AT(type, field) (version->field == offsetof(type, field))

SAME(sizeof(PyObject) - sizeof(void *), offsetof(PyObject, ob_type));
#ifdef Py_GIL_DISABLED
SAME_FIELD(py_free_threaded_header, local_references, PyObject, ob_ref_local);
SAME_FIELD(py_free_threaded_header, shared_references, PyObject, ob_ref_shared);
#else
SAME(sizeof(PyObject) - 2 * sizeof(void *), offsetof(PyObject, ob_refcnt));
#endif
SAME_IN_BODY(py_type, base, PyTypeObject, tp_base);
SAME_IN_BODY(py_type, dict, PyTypeObject, tp_dict);
SAME_IN_BODY(py_type, initialize, PyTypeObject, tp_init);
SAME_IN_BODY(py_type, allocate, PyTypeObject, tp_alloc);
SAME_IN_BODY(py_type, name, PyTypeObject, tp_name);
SAME_IN_BODY(py_type, destroy, PyTypeObject, tp_dealloc);
SAME_IN_BODY(py_type, methods, PyTypeObject, tp_methods);
SAME_IN_BODY(py_type, members, PyTypeObject, tp_members);
SAME_FIELD(py_member_definition, offset, PyMemberDef, offset);
SAME(sizeof(struct py_member_definition), sizeof(PyMemberDef));
SAME_IN_BODY(py_type, mro, PyTypeObject, tp_mro);
SAME_FIELD(py_method_definition, function, PyMethodDef, ml_meth);
SAME_FIELD(py_method_definition, flags, PyMethodDef, ml_flags);
SAME(sizeof(struct py_method_definition), sizeof(PyMethodDef));
SAME_IN_BODY(py_c_function, definition, PyCFunctionObject, m_ml);
SAME_IN_BODY(py_c_function, self, PyCFunctionObject, m_self);
SAME_IN_BODY(py_c_function, module, PyCFunctionObject, m_module);
SAME_IN_BODY(py_c_function, vectorcall, PyCFunctionObject, vectorcall);
SAME_IN_BODY(py_method_descriptor, owner, PyDescrObject, d_type);
SAME_IN_BODY(py_method_descriptor, definition, PyMethodDescrObject, d_method);
SAME_IN_BODY(py_method_descriptor, vectorcall, PyMethodDescrObject, vectorcall);
SAME_IN_BODY(py_slot_wrapper, function, PyWrapperDescrObject, d_wrapped);
SAME_IN_BODY(py_type, call, PyTypeObject, tp_call);
SAME_IN_BODY(py_type, bind, PyTypeObject, tp_descr_get);
SAME_IN_BODY(py_bound_method, function, PyMethodObject, im_func);
SAME_FIELD(py_arena_allocator, allocate, PyObjectArenaAllocator, alloc);
SAME(sizeof(struct py_arena_allocator), sizeof(PyObjectArenaAllocator));
SAME(TRACE_CALL, PyTrace_CALL);
SAME(TRACE_LINE, PyTrace_LINE);
SAME(TRACE_RETURN, PyTrace_RETURN);
SAME(TRACE_C_CALL, PyTrace_C_CALL);
SAME(TRACE_C_EXCEPTION, PyTrace_C_EXCEPTION);
SAME(TRACE_C_RETURN, PyTrace_C_RETURN);
SAME(CODE_OPTIMIZED, CO_OPTIMIZED);
SAME(CODE_SUSPENDS, CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR);
SAME(METHOD_FASTCALL, METH_FASTCALL);
SAME(METHOD_SIMPLE_CONVENTIONS, METH_VARARGS | METH_KEYWORDS | METH_NOARGS | METH_O);
SAME(METHOD_COEXIST, METH_COEXIST);
SAME(METHOD_TAKES_CLASS, METH_METHOD);
SAME(TYPE_ON_HEAP, Py_TPFLAGS_HEAPTYPE);
SAME(SLOT_ALLOCATE, Py_tp_alloc);
SAME(SLOT_DESTROY, Py_tp_dealloc);
SAME(SLOT_INITIALIZE, Py_tp_init);
SAME(SLOT_METHODS, Py_tp_methods);
SAME(SLOT_MEMBERS, Py_tp_members);
SAME(FILE_INPUT, Py_file_input);

static int agrees(const struct python_version *version)
{
    if (!AT(PyThreadState, c_profilefunc) || !AT(PyThreadState, c_profileobj) ||
        !AT(PyThreadState, thread_id) || !AT(PyThreadState, context_ver) ||
        (PY_MINOR_VERSION < 12 && !AT(PyThreadState, c_tracefunc)))
        return 0;
#if PY_MINOR_VERSION == 9
    return version->recursion_count == offsetof(PyThreadState, recursion_depth) &&
           version->recursion_headroom == offsetof(PyThreadState, overflowed) &&
           AT(PyThreadState, use_tracing) && AT(PyFrameObject, f_code) &&
           AT(PyFrameObject, f_lasti) && AT(PyFrameObject, f_stacktop);
#elif PY_MINOR_VERSION == 10
    SAME(FRAME_STATE_SUSPENDED, FRAME_SUSPENDED);
    return version->recursion_count == offsetof(PyThreadState, recursion_depth) &&
           AT(PyThreadState, recursion_headroom) && AT(PyThreadState, cframe) &&
           AT(CFrame, use_tracing) && AT(PyFrameObject, f_code) && AT(PyFrameObject, f_lasti) &&
           AT(PyFrameObject, f_state);
#elif PY_MINOR_VERSION == 11
    SAME(OPCODE_YIELD_VALUE, YIELD_VALUE);
    SAME(OPCODE_RETURN_GENERATOR, RETURN_GENERATOR);
    SAME(FRAME_OWNER, offsetof(_PyInterpreterFrame, owner));
    SAME(FRAME_LOCALS, offsetof(_PyInterpreterFrame, localsplus));
    SAME(FRAME_OF_GENERATOR, FRAME_OWNED_BY_GENERATOR);
    SAME(FUNCTION_VERSION, offsetof(PyFunctionObject, func_version));
    SAME(OPCODE_RESUME, RESUME);
    SAME(OPCODE_RESUME_QUICK, RESUME_QUICK);
    return version->recursion_count == offsetof(PyThreadState, recursion_remaining) &&
           AT(PyThreadState, recursion_limit) && AT(PyThreadState, recursion_headroom) &&
           AT(PyThreadState, cframe) && AT(_PyCFrame, use_tracing) && AT(PyFrameObject, f_frame) &&
           AT(_PyInterpreterFrame, f_code) && AT(_PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION == 12
    return AT(PyThreadState, cframe) && AT(_PyCFrame, current_frame);
#else
    return !version->cframe && AT(PyThreadState, current_frame);
#endif
}

int main(void)
{
    static const struct python_version versions[] = PYTHON_VERSIONS;
    for (size_t i = 0; i < sizeof versions / sizeof *versions; i++)
        if (versions[i].minor == PY_MINOR_VERSION)
            return !agrees(&versions[i]);
    return 2;
}
#endif
