/* A run's reply as one JSON object. */
#pragma once

#include "api/v1/run_feed.h"

/* Takes every event. Past WHOLE_OUTPUT_MAX a run is stopped; a kept one is only "truncated". */
json_t *run_whole_collect(struct run_feed *feed);
