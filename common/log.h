/* A program's own words, on standard error. Control characters in them cannot reach a terminal. */
#pragma once

#include "common/util.h"

#define LOG_REQUEST_ID_CHARS 16

/* Writes "program: message", and the request's id if the thread has one. */
void log_line(const char *format, ...) PRINTF_LIKE(1, 2);

/* A list of these ends with one that has no name. */
struct log_field {
	const char *name;
	const char *text; /* if this is NULL, the value is `number` */
	double number;
};

/* The same, with " name=value" for each field. A field whose text is empty is left out. */
void log_event(const char *message, const struct log_field *fields);

/* From now on each line is a JSON object, with the time. Call it before starting any thread. */
void log_use_json(void);

/* The request that the calling thread works for, or "". */
void log_set_request_id(const char *id);
const char *log_request_id(void);
