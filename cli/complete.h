/*
 * `mayfly --complete WORD...`, which the scripts in packaging/completion/ call. The words are those
 * after `mayfly` up to the cursor, so the last is the one being typed, and may be empty.
 */
#pragma once

/* The exit status that has the shell offer the names of files instead. */
#define COMPLETE_FILES 3

/* Prints a line for each candidate: the word, a tab and what it means. Starts no daemon. */
int complete_line(char **words);
