/* Files on their way into the guest. What is made belongs to `owner`, wherever it goes. */
#pragma once

#include "guest-agent/tree.h"

enum upload_manner {
	UPLOAD_WHOLE,	 /* a file takes its name once it is whole */
	UPLOAD_FOR_TASK, /* at once, which is quicker: the task starts only if all are whole */
};

struct upload {
	const char *folder; /* where relative paths start */
	const struct account *owner;
	enum upload_manner manner;

	/* Out: some file may be one that programs read as they start, as those in ~/.local are. */
	bool has_setup_files;
};

/* Stores FILE and FILE_DATA frames until a FRAME_START. */
bool upload_tree(struct frame_reader *reader, struct upload *upload, struct error *err);

/*
 * Stores FILE_DATA frames until a FRAME_START, as the "file.write" `request` says, in the file that
 * `path` leads to.
 */
bool upload_file(struct frame_reader *reader, const char *path, const struct account *owner,
		 const json_t *request, struct error *err);

/* Each makes what is missing, and sets errno. A folder that was there keeps its owner and mode. */
bool upload_make_parents(const char *path, const struct account *owner);
bool upload_make_folder(const char *path, mode_t mode, const struct account *owner);
