/* A run over the framed stream: files and input come from the client while events go to it. */
#pragma once

#include "api/v1/run_request.h"

#define RUN_FRAMES_PROTOCOL "mayfly-stream"

/* Drives `*run`, which has not started, to its end. Frees it before the last frame is sent. */
void run_frames_serve(const struct run_request *request, struct run **run, int sock);
