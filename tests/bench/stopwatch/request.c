#include "tests/bench/stopwatch/contender.h"
#include "tests/bench/stopwatch/expected.h"
#include "tests/bench/stopwatch/http.h"

static bool ask(struct trial *trial, struct error *err)
{
	const json_t *job = trial->job;
	scoped_http http = HTTP_TO(json_get_text(job, "daemon"));

	return http_call(&http, json_get_text(job, "method"), json_get_text(job, "path"),
			 json_object_get(job, "body"), &trial->answer, err);
}

static bool check(struct trial *trial, struct error *err)
{
	return expected_check(trial->job, trial->answer.data, trial->answer.len, err);
}

const struct contender api_request = { "request", .run = ask, .finish = check };
