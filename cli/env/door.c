#include "cli/env/door.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/file.h>

#include "cli/env/porter.h"
#include "common/paths.h"

#define FOLDER_HASH_BYTES 16

/* It is in the user's own home, even if that is not the daemon's. */
static char *find_folder(const struct site *site, struct error *err)
{
	uint8_t hash[FOLDER_HASH_BYTES];
	char name[2 * sizeof(hash) + 1] = "private";
	struct site own;

	if (!site->is_private) {
		crypto_generichash(hash, sizeof(hash), (const uint8_t *)site->socket,
				   strlen(site->socket), NULL, 0);
		sodium_bin2hex(name, sizeof(name), hash, sizeof(hash));
	}
	return site_from_environment(&own, err) ? xasprintf("%s/env/%s", own.home, name) : NULL;
}

static int lock_folder(const char *folder, struct error *err)
{
	if (!path_make_dirs(folder, 0700, err))
		return -1;

	scoped_fd int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0 && flock(fd, LOCK_EX) == 0)
		return take_fd(&fd);
	fail_errno(err, "cannot lock %s", folder);
	return -1;
}

struct door *door_find(const struct args *args, struct error *err)
{
	scoped(door) *door = NEW(struct door);

	door->folder =
		ask_prepare(&door->ask, args, err) ? find_folder(&door->ask.site, err) : NULL;
	door->lock = door->folder ? lock_folder(door->folder, err) : -1;
	if (door->lock < 0)
		return NULL;
	door->record = xasprintf("%s/port", door->folder);
	return take(door);
}

void door_free(struct door *door)
{
	close_fd(&door->lock);
	free(door->record);
	free(door->folder);
	free(door);
}

char *door_open(const struct door *door, struct error *err)
{
	scoped_reply status = REST_NO_REPLY;

	if (!ask_send(&door->ask, REST_GET("/v1/status"), &status, err))
		return NULL;
	if (json_get_text(status.body, "url"))
		return xstrdup(json_get_text(status.body, "url"));

	int port = porter_ensure(&door->ask, door->record, err);

	return port < 0 ? NULL : xasprintf("http://" DOOR_LOOPBACK "%d", port);
}

bool door_close(const struct door *door, struct error *err)
{
	return porter_stop(door->record, err);
}
