/*
 * What the standby uses of CPython 3.11's C API. The host's Python.h may be of any version, so it
 * is declared here. The loader refuses an interpreter that lacks any of it.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#define CPYTHON_VERSION 0x030b /* the top half of Py_Version */
#define CPYTHON_MINOR 11

#define Py_file_input 257
#define PyCF_IGNORE_COOKIE 0x0800
#define METH_NOARGS 0x0004

typedef struct PyObject PyObject;
typedef struct PyThreadState PyThreadState;

typedef struct {
	uint64_t opaque[128]; /* more than twice its size */
} PyConfig;

typedef struct {
	int type;
	const char *func, *err_msg;
	int exitcode;
} PyStatus;

typedef struct {
	int flags, feature_version;
} PyCompilerFlags;

typedef struct {
	const char *name;
	PyObject *(*function)(PyObject *self, PyObject *arguments);
	int flags;
	const char *doc;
} PyMethodDef;

extern const unsigned long Py_Version;
extern int unhandled_interrupt __asm__("_Py_UnhandledKeyboardInterrupt");
extern struct builtin_module {
	const char *name;
	PyObject *(*init)(void);
} * PyImport_Inittab;

void PyConfig_InitPythonConfig(PyConfig *config);
PyStatus PyConfig_SetBytesArgv(PyConfig *config, ssize_t argc, char *const *argv);
void PyConfig_Clear(PyConfig *config);
PyStatus Py_InitializeFromConfig(const PyConfig *config);
int Py_FinalizeEx(void);

PyObject *PyRun_FileExFlags(FILE *file, const char *name, int start, PyObject *globals,
			    PyObject *locals, int closes, PyCompilerFlags *flags);
PyObject *PyRun_StringFlags(const char *code, int start, PyObject *globals, PyObject *locals,
			    PyCompilerFlags *flags);
int handle_system_exit(int *exit_code) __asm__("_Py_HandleSystemExit");

PyObject *PyImport_GetImporter(PyObject *path);
long PyImport_GetMagicNumber(void);
PyObject *PyImport_AddModule(const char *name);
PyObject *PyModule_GetDict(PyObject *module);
PyObject *PySys_GetObject(const char *name);
PyObject *PyInit_gc(void);
void *PyInterpreterState_Get(void);
PyObject *PyInterpreterState_GetDict(void *interpreter);
PyThreadState *PyThreadState_Get(void);
void PyThreadState_EnterTracing(PyThreadState *thread);
void PyThreadState_LeaveTracing(PyThreadState *thread);
void PyErr_Print(void);
void PyErr_Clear(void);
void PyErr_Fetch(PyObject **type, PyObject **value, PyObject **traceback);
void PyErr_Restore(PyObject *type, PyObject *value, PyObject *traceback);

PyObject *Py_BuildValue(const char *format, ...);
PyObject *PyObject_CallFunction(PyObject *function, const char *format, ...);
PyObject *PyObject_CallMethod(PyObject *object, const char *name, const char *format, ...);
PyObject *PyCFunction_NewEx(const PyMethodDef *method, PyObject *self, PyObject *module);
PyObject *PyCapsule_New(void *pointer, const char *name, void (*destructor)(PyObject *capsule));
void *PyCapsule_GetPointer(PyObject *capsule, const char *name);
PyObject *PyUnicode_DecodeFSDefault(const char *text);
PyObject *PyDict_New(void);
PyObject *PyDict_GetItemString(PyObject *dict, const char *key);
int PyDict_SetItemString(PyObject *dict, const char *key, PyObject *value);
int PyDict_DelItemString(PyObject *dict, const char *key);
PyObject *PyList_New(ssize_t len);
int PyList_SetItem(PyObject *list, ssize_t index, PyObject *item);
int PyObject_IsTrue(PyObject *object);
int Py_IsNone(PyObject *object);
void Py_IncRef(PyObject *object);
void Py_DecRef(PyObject *object);
