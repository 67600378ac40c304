#include "api/core/folder.h"

#include <ftw.h>
#include <stdio.h>

#include "common/paths.h"

#define OPEN_FOLDERS_MAX 8

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *where)
{
	(void)info;
	(void)type;
	(void)where;
	remove(path);
	return 0;
}

void folder_remove(const char *path)
{
	nftw(path, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

bool folder_make_empty(const char *path, struct error *err)
{
	folder_remove(path);
	return path_make_dirs(path, 0700, err);
}
