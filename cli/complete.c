#include "cli/complete.h"

#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/rest.h"

#define LOOKUP_TIMEOUT SECONDS(2)
#define PLAIN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* Things that the daemon can list. */
struct listing {
	const char *path;
	const char *key;  /* of the reply's array */
	const char *name; /* the member that is offered */
	const char *note; /* the member that describes it, or NULL */
};

static const struct listing sandboxes = { "/v1/sandboxes", "sandboxes", "id", "state" };
static const struct listing templates = { "/v1/templates", "templates", "name", NULL };
static const struct listing workspaces = { "/v1/workspaces", "workspaces", "name", NULL };
static const struct listing tenants = { "/v1/tenants", "tenants", "name", NULL };
static const struct listing secrets = { "/v1/secrets", "secrets", "name", NULL };
static const struct listing keys = { "/v1/keys", "keys", "id", "role" };

/* What an operand of that name is, in a command or in a group's members. */
static const struct subject {
	const struct command *command;
	const char *operand;
	const struct listing *listing;
} subjects[] = {
	{ &command_root, "ID", &sandboxes },	   { &command_key, "ID", &keys },
	{ &command_template, "NAME", &templates }, { &command_workspace, "NAME", &workspaces },
	{ &command_tenant, "NAME", &tenants },	   { &command_secret, "NAME", &secrets },
};

static const struct {
	enum option_id option;
	const struct listing *listing;
} listed_options[] = {
	{ OPTION_TEMPLATE, &templates },    { OPTION_MCP_TEMPLATE, &templates },
	{ OPTION_OF_TEMPLATE, &templates }, { OPTION_BASE, &templates },
	{ OPTION_WORKSPACE, &workspaces },  { OPTION_TENANT, &tenants },
	{ OPTION_SECRET, &secrets },
};

/* What the help calls a value or an operand that is a file of this machine's. */
static const char *const file_names[] = { "FILE", "DIR",  "PATH",   "LOCAL",
					  "SRC",  "DEST", "SOURCE", "CONTEXT" };

/* Where the cursor stands. */
struct place {
	const struct command *command;
	const struct subject *subject;
	bool is_help;		/* the command is only named, after `help` */
	enum option_id pending; /* waits for its value; or OPTION_NONE */
	size_t operands;	/* before the cursor */
	bool after_options;
};

static void offer(const char *word, const char *meaning, const char *typed)
{
	if (starts_with(word, typed))
		printf("%s\t%s\n", word, meaning);
}

/* A shell puts what it is offered on the command line, so nothing else of a daemon's gets there. */
static const char *plain_member(const json_t *item, const char *key)
{
	const char *text = key ? json_get_text(item, key) : NULL;

	return text && !text[strspn(text, PLAIN_LETTERS)] ? text : "";
}

static int offer_listed(const struct listing *listing, const char *typed)
{
	struct rest_request request = { "GET", listing->path, .timeout_ms = LOOKUP_TIMEOUT };
	scoped_reply reply = REST_NO_REPLY;
	struct error ignored;
	struct site site;
	json_t *item;
	size_t i;

	if (!site_find(&site, &ignored) || !rest_send(&site, &request, &reply, &ignored))
		return EXIT_SUCCESS;
	json_array_foreach(json_object_get(reply.body, listing->key), i, item) {
		const char *name = plain_member(item, listing->name);

		if (*name)
			offer(name, plain_member(item, listing->note), typed);
	}
	return EXIT_SUCCESS;
}

static int offer_files_for(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(file_names); i++)
		if (starts_with(name + starts_with(name, "["), file_names[i]))
			return COMPLETE_FILES;
	return EXIT_SUCCESS;
}

static int offer_value(enum option_id option, const char *typed)
{
	for (size_t i = 0; i < ARRAY_LEN(listed_options); i++)
		if (listed_options[i].option == option)
			return offer_listed(listed_options[i].listing, typed);
	return offer_files_for(args_form(option)->value);
}

/* NULL if the command names none for that place. */
static const char *operand_at(const struct command *command, size_t index)
{
	const char *const *name = command->operands;

	for (; name && *name && index > 0 && !ends_with(*name, "..."); index--)
		name++;
	return name ? *name : NULL;
}

static int offer_operand(const struct place *place, const char *typed)
{
	const char *name = operand_at(place->command, place->operands);

	if (place->is_help)
		return EXIT_SUCCESS;
	if (!name)
		return place->command->takes_rest ? COMPLETE_FILES : EXIT_SUCCESS;
	if (starts_with(name + starts_with(name, "["), place->subject->operand))
		return offer_listed(place->subject->listing, typed);
	return offer_files_for(name);
}

static enum option_id option_awaiting_value(const struct command *command, const char *word)
{
	const char *attached;

	for (const enum option_id *id = command->options; id && *id; id++)
		if (args_match(args_form(*id), word, &attached))
			return args_form(*id)->value && !attached ? *id : OPTION_NONE;
	return OPTION_NONE;
}

static void enter(struct place *place, const struct command *command)
{
	place->command = command;
	for (size_t i = 0; i < ARRAY_LEN(subjects); i++)
		if (subjects[i].command == command)
			place->subject = &subjects[i];
}

static void advance(struct place *place, const char *word)
{
	const struct command *command = place->command;
	const struct command *member = place->operands ? NULL : command_member(command, word);

	if (place->pending) {
		place->pending = OPTION_NONE;
	} else if (member == &command_help) {
		place->is_help = true;
	} else if (member) {
		enter(place, member);
	} else if (!place->after_options && word[0] == '-' && word[1]) {
		place->after_options = streq(word, "--");
		place->pending = option_awaiting_value(command, word);
	} else {
		place->after_options |=
			command->takes_rest && !operand_at(command, place->operands);
		place->operands++;
	}
}

int complete_line(char **words)
{
	struct place place = { 0 };

	enter(&place, &command_root);
	for (; words[0] && words[1]; words++)
		advance(&place, *words);

	const enum option_id *options = place.command->options ?: NO_OPTIONS;
	const char *typed = *words ?: "";

	if (place.pending)
		return offer_value(place.pending, typed);
	if (typed[0] == '-' && !place.after_options) {
		for (const enum option_id *id = options; *id; id++)
			offer(args_form(*id)->name, args_form(*id)->help, typed);
		return EXIT_SUCCESS;
	}
	if (place.command->members && place.operands == 0)
		for (const struct command *const *member = place.command->members; *member;
		     member++)
			offer((*member)->name, (*member)->summary, typed);
	return offer_operand(&place, typed);
}
