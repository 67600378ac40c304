/*
 * Python's standby. It stands in for main(): CPython starts as it always does, the process waits,
 * and the task is run from C, so that no frame of ours lies under the task's. What is easier said
 * in Python is in the python_*.py beside this.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "guest-agent/standby/cpython.h"
#include "guest-agent/standby/handover.h"
#include "guest-agent/standby/python_program.h"

#define EXIT_UNFLUSHED 120 /* CPython's, where the last flush fails */
#define STILL_RUNNING (-1)
#define ENDING "mayfly.ending" /* where the interpreter keeps python_end.py for us */

/* Returns the file's globals. It is no module, so sys.modules does not have it. */
static PyObject *load(const char *name)
{
	char *path = handover_path_of(name);
	FILE *file = fopen(path, "rbe");
	PyObject *globals = PyDict_New();

	handover_require(file, path);
	if (!PyRun_FileExFlags(file, path, Py_file_input, globals, globals, true, NULL)) {
		PyErr_Print();
		handover_give_up(path);
	}
	free(path);
	return globals;
}

#define call(globals, name, ...) \
	PyObject_CallFunction(PyDict_GetItemString(globals, name), __VA_ARGS__)

/* Takes `result`, which is NULL after an exception. */
static bool is_true(PyObject *result)
{
	bool holds = result && PyObject_IsTrue(result) == 1;

	PyErr_Clear();
	Py_DecRef(result);
	return holds;
}

static PyObject *interpreter_dict(void)
{
	return PyInterpreterState_GetDict(PyInterpreterState_Get());
}

/* Calls a function of python_end.py, unseen by the task's tracer or profiler. */
static bool call_ending(const char *name)
{
	PyThreadState *thread = PyThreadState_Get();

	PyThreadState_EnterTracing(thread);

	bool result = is_true(call(PyDict_GetItemString(interpreter_dict(), ENDING), name, NULL));

	PyThreadState_LeaveTracing(thread);
	return result;
}

/* Only through this module could a task tell that objects are frozen. */
static PyObject *thaw_and_init_gc(void)
{
	call_ending("thaw");
	return PyInit_gc();
}

/* The last atexit function, by when threads have been joined. */
static PyObject *exit_if_done(PyObject *capsule, PyObject *arguments)
{
	const int *exit_code = PyCapsule_GetPointer(capsule, NULL);

	(void)arguments;
	if (*exit_code != STILL_RUNNING && !unhandled_interrupt && call_ending("needs_no_teardown"))
		exit(*exit_code);
	return Py_BuildValue("");
}

/* When atexit lets go of that function, whether or not it has called it. */
static void thaw_for_teardown(PyObject *capsule)
{
	(void)capsule;
	call_ending("thaw");
}

/* `exit_code` is STILL_RUNNING until the task is over, and stays so if CPython exits by itself. */
static void prepare_ending(int *exit_code)
{
	static const PyMethodDef last = { "exit_if_done", exit_if_done, METH_NOARGS, NULL };
	PyObject *globals = load("python_end.py");
	PyObject *capsule = PyCapsule_New(exit_code, NULL, thaw_for_teardown);

	handover_require(PyDict_SetItemString(interpreter_dict(), ENDING, globals) == 0 &&
				 is_true(call(globals, "register", "N",
					      PyCFunction_NewEx(&last, capsule, NULL))),
			 "cannot register with atexit");
	Py_DecRef(capsule);
	for (struct builtin_module *module = PyImport_Inittab; module->name; module++)
		if (module->init == PyInit_gc)
			module->init = thaw_and_init_gc;
}

static void start_interpreter(int argc, char **argv)
{
	PyConfig config;

	handover_require(Py_Version >> 16 == CPYTHON_VERSION, "this is not Python 3.11");
	PyConfig_InitPythonConfig(&config);
	handover_require(PyConfig_SetBytesArgv(&config, argc, argv).type == 0 &&
				 Py_InitializeFromConfig(&config).type == 0,
			 "Python did not start");
	PyConfig_Clear(&config);
}

static PyObject *list_of(char **strings)
{
	ssize_t count = 0;

	while (strings[count])
		count++;

	PyObject *list = PyList_New(count);

	for (ssize_t i = 0; i < count; i++)
		PyList_SetItem(list, i, PyUnicode_DecodeFSDefault(strings[i]));
	return list;
}

static int finish(int exit_code)
{
	if (Py_FinalizeEx() < 0)
		exit_code = EXIT_UNFLUSHED;
	if (unhandled_interrupt) {
		signal(SIGINT, SIG_DFL);
		kill(getpid(), SIGINT);
		return 128 + SIGINT;
	}
	return exit_code;
}

/* As `python3 -c NAME`, where NAME is "python" or "pandas". */
static int stand_by(int argc, char **argv, char **envp)
{
	int exit_code = STILL_RUNNING;

	(void)envp;
	start_interpreter(argc, argv);
	prepare_ending(&exit_code);

	PyObject *start = load("python_start.py");
	PyObject *pandas = strcmp(argv[argc - 1], "pandas") == 0 ? load("python_pandas.py") : NULL;

	handover_require(is_true(call(start, "rehearse", NULL)) && call_ending("freeze"),
			 "the rehearsal failed");

	struct handover task = handover_await();
	struct python_program program = python_program_open(task.argv);

	handover_require(!pandas || is_true(call(pandas, "adopt", "yyy", program.code, program.path,
						 program.folder)),
			 "importing pandas early would show");
	handover_require(is_true(call(start, "adopt", "NNyyi", list_of(task.argv),
				      list_of(task.new_variables), program.path, program.folder,
				      task.has_input)),
			 "cannot adopt the task");
	handover_accept();
	exit_code = python_program_run(&program);
	return finish(exit_code);
}

typedef int main_function(int argc, char **argv, char **envp);
typedef int start_function(main_function *main, int argc, char **argv, void *init, void *fini,
			   void *loader_fini, void *stack_end);

INTERPOSED start_function start_main __asm__("__libc_start_main");

int start_main(main_function *main, int argc, char **argv, void *init, void *fini,
	       void *loader_fini, void *stack_end)
{
	start_function *real = (start_function *)dlsym(RTLD_NEXT, "__libc_start_main");

	(void)main;
	return real(stand_by, argc, argv, init, fini, loader_fini, stack_end);
}
