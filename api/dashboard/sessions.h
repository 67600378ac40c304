/* /v1/session: how a browser comes by a secret that expires, so that it need not keep a key. */
#pragma once

#include "api/http/router.h"

extern const struct route session_routes[];
