/* A run's reply as one JSON object. */
#pragma once

#include "api/core/run.h"

/* Takes the events of a started run, up to WHOLE_OUTPUT_MAX. */
json_t *run_whole_collect(struct run *run, bool with_files);
