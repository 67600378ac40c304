/* Prints the manual's section on commands as roff, from the tables that `mayfly` itself runs by. */
#include <stdio.h>
#include <string.h>

#include "cli/command.h"

static void put_escaped(const char *text, size_t len)
{
	static const char *const escapes[UINT8_MAX + 1] = {
		['\\'] = "\\e",	 ['-'] = "\\-",	  ['\''] = "\\(aq",
		['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha",
	};

	for (const char *letter = text; letter < text + len; letter++) {
		const char *escape = escapes[(uint8_t)*letter];

		if (escape)
			fputs(escape, stdout);
		else
			putchar(*letter);
	}
}

/* `before` and `after` are roff. */
static void put(const char *before, const char *text, const char *after)
{
	fputs(before, stdout);
	put_escaped(text, strlen(text));
	fputs(after, stdout);
}

/* An empty line parts paragraphs, and indented lines keep their layout. */
static void put_details(const char *text)
{
	bool was_literal = false;

	puts(".PP");
	while (*text) {
		size_t len = strcspn(text, "\n");
		bool is_literal = text[0] == ' ';

		if (is_literal != was_literal)
			puts(is_literal ? ".nf" : ".fi");
		was_literal = is_literal;
		fputs(len == 0 ? ".PP" : "\\&", stdout);
		put_escaped(text, len);
		putchar('\n');
		text += len + (text[len] == '\n');
	}
	if (was_literal)
		puts(".fi");
}

static void put_option(const struct option_form *form)
{
	puts(".TP");
	if (form->brief)
		put("\\fB", form->brief, "\\fR, ");
	put("\\fB", form->name, "\\fR");
	if (form->value)
		put(" \\fI", form->value, "\\fR");
	put("\n\\&", form->help, "\n");
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree of commands */
static void put_members(const struct command *group, const char *group_title)
{
	for (const struct command *const *member = group->members; member && *member; member++) {
		const struct command *command = *member;
		scoped_heap char *title = xasprintf("%s %s", group_title, command->name);

		put(".SS ", title, "\n");
		for (const char *const *form = command->forms; *form; form++) {
			put("\\fB", title, "\\fR");
			put(**form ? " " : "", *form, form[1] ? "\n.br\n" : "\n");
		}
		put(".PP\n", command->summary, ".\n");
		if (*command->details)
			put_details(command->details);
		for (const enum option_id *id = command->options; id && *id; id++)
			if (*id != OPTION_HELP)
				put_option(args_form(*id));
		put_members(command, title);
	}
}

int main(void)
{
	put_members(&command_root, command_root.name);
	return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
