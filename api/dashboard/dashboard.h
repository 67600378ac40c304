/*
 * The web dashboard (docs/dashboard.md). The daemon only hands out its files, which hold no secret
 * and so need no key. The page gets all that it shows from /v1, as any client does.
 */
#pragma once

#include "api/http/server.h"

/*
 * NULL unless the request is for one of them. Ask only after ruling out that it is for a sandbox's
 * port, or the dashboard would appear on the origin of that sandbox's pages.
 */
const struct service *dashboard_service(const struct exchange *exchange);
