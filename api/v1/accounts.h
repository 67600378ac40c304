/* The routes under /v1/tenants and /v1/keys. */
#pragma once

#include "api/http/exchange.h"

bool accounts_list_tenants(struct exchange *exchange, struct error *err);
bool accounts_create_tenant(struct exchange *exchange, struct error *err);
bool accounts_get_tenant(struct exchange *exchange, struct error *err);
bool accounts_update_tenant(struct exchange *exchange, struct error *err);
bool accounts_delete_tenant(struct exchange *exchange, struct error *err);

bool accounts_list_keys(struct exchange *exchange, struct error *err);
bool accounts_create_key(struct exchange *exchange, struct error *err);
bool accounts_revoke_key(struct exchange *exchange, struct error *err);
