#include "cli/ask.h"
#include "cli/command.h"
#include "common/log.h"

#define KEYS "/v1/keys"

static void add_if_given(json_t *body, const char *key, const char *value)
{
	if (value)
		json_object_set_new(body, key, json_text(value));
}

static int create(const struct args *args, struct error *err)
{
	scoped_json *body = json_object();

	add_if_given(body, "tenant", args_value(args, OPTION_TENANT));
	add_if_given(body, "role", args_value(args, OPTION_ROLE));
	add_if_given(body, "label", args_value(args, OPTION_LABEL));

	scoped_json *key = ask_once(args, "POST", KEYS, body, err);
	const char *id = json_get_text(key, "id"), *secret = json_get_text(key, "secret");

	if (!key)
		return -1;
	if (!id || !secret) {
		fail(err, "the daemon's key lacks an id or a secret");
		return -1;
	}
	log_line("the key's id is %s; its secret is shown only this once", id);
	if (args_value(args, OPTION_JSON))
		show_json(key);
	else
		show_line(secret);
	return EXIT_SUCCESS;
}

static int list(const struct args *args, struct error *err)
{
	static const struct show_column columns[] = {
		{ "ID", "id", show_as_text },	      { "ROLE", "role", show_as_text },
		{ "TENANT", "tenant", show_as_text }, { "CREATED", "created_at", show_as_text },
		{ "LABEL", "label", show_as_text },   { 0 },
	};

	return ask_to_list(args, KEYS, "keys", columns, err);
}

static int revoke_key(const struct args *args, struct error *err)
{
	return ask_to_delete(args, KEYS, err);
}

static const struct command key_create = {
	.name = "create",
	.summary = "Make a key and print its secret, this once",
	.forms = FORMS("--tenant NAME [OPTIONS]", "--role dashboard|operator [OPTIONS]"),
	.details = "Only the secret goes to standard output. The daemon stores just its hash.\n"
		   "\n"
		   "Roles:\n"
		   "  tenant      runs tasks as its tenant, and sees only that tenant's\n"
		   "  dashboard   reads lists, usage and the audit log, of one tenant or of all\n"
		   "  operator    manages tenants and keys, and cancels anybody's runs\n"
		   "\n"
		   "Example:\n"
		   "  export MAYFLY_API_KEY=$(mayfly key create --tenant acme --label ci)\n",
	.options = OPTIONS(OPTION_TENANT, OPTION_ROLE, OPTION_LABEL, OPTION_JSON),
	.main = create,
};

static const struct command key_ls = {
	.name = "ls",
	.summary = "List the keys in force",
	.forms = FORMS("[--json]"),
	.details = "Secrets are not stored, so they are not shown.\n",
	.options = OPTIONS(OPTION_JSON),
	.main = list,
};

static const struct command key_rm = {
	.name = "rm",
	.summary = "Revoke a key",
	.forms = FORMS("ID"),
	.details = "ID is the one that `mayfly key ls` shows. Runs that the key started go on.\n",
	.options = NO_OPTIONS,
	.operands = OPERANDS("ID"),
	.main = revoke_key,
};

const struct command command_key = {
	.name = "key",
	.summary = "Manage API keys",
	.forms = FORMS("COMMAND [OPTIONS]"),
	.details =
		"A key goes in MAYFLY_API_KEY, or in the header `Authorization: Bearer KEY`. The\n"
		"daemon's own user needs none on its socket; over TCP everybody does.\n",
	.members = MEMBERS(&key_create, &key_ls, &key_rm),
};
