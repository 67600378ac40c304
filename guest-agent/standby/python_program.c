#include "guest-agent/standby/python_program.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "guest-agent/standby/cpython.h"
#include "guest-agent/standby/handover.h"

static bool is_bytecode(const struct python_program *program)
{
	uint16_t magic = 0;

	return strcmp(strrchr(program->path, '.') ?: "", ".pyc") == 0 ||
	       pread(fileno(program->file), &magic, sizeof(magic), 0) < 0 ||
	       magic == (uint16_t)PyImport_GetMagicNumber();
}

static struct python_program open_script(const char *name)
{
	char *folder = realpath(name, NULL), cwd[PATH_MAX];
	struct python_program program = { .folder = folder };
	bool is_absolute = *name == '/';

	handover_require(folder && getcwd(cwd, sizeof(cwd)) &&
				 asprintf(&program.path, "%s%s%s", is_absolute ? "" : cwd,
					  is_absolute ? "" : "/", name) > 0,
			 "there is no such script");

	char *slash = strrchr(folder, '/');

	slash[slash == folder] = '\0';
	handover_require(Py_IsNone(PyImport_GetImporter(PyUnicode_DecodeFSDefault(program.path))) &&
				 (program.file = fopen(program.path, "rbe")) &&
				 !is_bytecode(&program),
			 "it is no plain script");
	return program;
}

struct python_program python_program_open(char **argv)
{
	struct python_program program = { .folder = "" };

	if (strcmp(argv[1], "-c") != 0)
		return open_script(argv[1]);
	handover_require(asprintf(&program.code, "%s\n", argv[2]) > 0, "out of memory");
	return program;
}

/* Keeps the exception at hand, and drops any new one. */
static void flush_streams(void)
{
	static const char *const names[] = { "stderr", "stdout" };
	PyObject *type, *value, *traceback;

	PyErr_Fetch(&type, &value, &traceback);
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		PyObject *stream = PySys_GetObject(names[i]);

		Py_DecRef(stream ? PyObject_CallMethod(stream, "flush", NULL) : NULL);
		PyErr_Clear();
	}
	PyErr_Restore(type, value, traceback);
}

static PyObject *evaluate(const struct python_program *program, PyObject *globals)
{
	PyCompilerFlags flags = { program->code ? PyCF_IGNORE_COOKIE : 0, CPYTHON_MINOR };

	if (program->code)
		return PyRun_StringFlags(program->code, Py_file_input, globals, globals, &flags);

	PyObject *result = PyRun_FileExFlags(program->file, program->path, Py_file_input, globals,
					     globals, true, &flags);

	flush_streams();
	return result;
}

static void forget_script(PyObject *globals)
{
	static const char *const names[] = { "__file__", "__cached__" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (PyDict_DelItemString(globals, names[i]) < 0)
			PyErr_Clear();
}

int python_program_run(const struct python_program *program)
{
	PyObject *module = PyImport_AddModule("__main__"), *globals = PyModule_GetDict(module);
	int exit_code;

	Py_IncRef(module); /* the task may take it out of sys.modules */

	bool has_raised = !evaluate(program, globals);

	if (has_raised && handle_system_exit(&exit_code)) {
		unhandled_interrupt = false;
	} else {
		exit_code = has_raised;
		if (has_raised)
			PyErr_Print();
		if (program->file)
			forget_script(globals);
	}
	Py_DecRef(module);
	return (uint8_t)exit_code;
}
