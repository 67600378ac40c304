#include "cli/site.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "common/io.h"
#include "common/paths.h"
#include "common/scope.h"
#include "common/unix.h"

#define SOCKET_NAME "api.sock"

/* The service keeps its folder through a restart, while the socket comes and goes. */
#define SYSTEM_FOLDER "/run/mayfly"
#define SYSTEM_SOCKET SYSTEM_FOLDER "/" SOCKET_NAME

/* Beside the VMs, that unit has one task of its own. */
#define SYSTEM_VMS_TASKS "/sys/fs/cgroup/mayfly.slice/mayfly-vms.service/pids.current"

/* An empty variable counts as unset. */
static const char *setting(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

static bool make_absolute(char out[PATH_MAX], const char *path, struct error *err)
{
	char cwd[PATH_MAX] = "";

	if (path[0] != '/' && !getcwd(cwd, sizeof(cwd)))
		return fail_errno(err, "cannot find %s from the working directory", path);
	if (snprintf(out, PATH_MAX, "%s%s%s", cwd, *cwd ? "/" : "", path) >= PATH_MAX)
		return fail_as(err, ERROR_INVALID, "this path is too long: %s", path);
	return true;
}

static char *choose_home(struct error *err)
{
	const char *home = setting("MAYFLY_HOME");
	const char *data = setting("XDG_DATA_HOME");
	const char *user_home = setting("HOME");

	if (home)
		return xstrdup(home);
	if (data && data[0] == '/') /* the XDG specification has a relative one ignored */
		return xasprintf("%s/mayfly", data);
	if (!user_home) {
		const struct passwd *account = getpwuid(getuid());

		if (!account) {
			fail(err, "this account has no home folder; set MAYFLY_HOME");
			return NULL;
		}
		user_home = account->pw_dir;
	}
	return xasprintf("%s/.local/share/mayfly", user_home);
}

/* Whether the socket is the home's under another spelling, such as through a link. */
static bool socket_is_in_home(const struct site *site)
{
	struct stat folder, home;

	if (!ends_with(site->socket, "/" SOCKET_NAME))
		return false;

	scoped_heap char *path =
		xasprintf("%.*s", (int)(strlen(site->socket) - strlen(SOCKET_NAME)), site->socket);

	return stat(path, &folder) == 0 && stat(site->home, &home) == 0 &&
	       folder.st_dev == home.st_dev && folder.st_ino == home.st_ino;
}

bool site_from_environment(struct site *site, struct error *err)
{
	const char *named = setting("MAYFLY_SOCKET");
	scoped_heap char *home = choose_home(err);

	if (!home)
		return false;
	for (size_t len = strlen(home); len > 1 && home[len - 1] == '/'; len--)
		home[len - 1] = '\0';
	if (!make_absolute(site->home, home, err))
		return false;

	scoped_heap char *own = site_path(site, SOCKET_NAME);

	if (!make_absolute(site->socket, named ? named : own, err))
		return false;
	site->is_private = streq(site->socket, own) || socket_is_in_home(site);
	return true;
}

static bool is_named(void)
{
	return setting("MAYFLY_HOME") || setting("MAYFLY_SOCKET");
}

bool site_find(struct site *site, struct error *err)
{
	if (is_named() || access(SYSTEM_FOLDER, F_OK) < 0)
		return site_from_environment(site, err);
	*site = (struct site){ .socket = SYSTEM_SOCKET };
	return true;
}

bool site_is_system(const struct site *site)
{
	return streq(site->socket, SYSTEM_SOCKET);
}

bool site_is_restarting(const struct site *site)
{
	struct error err;

	if (!site_is_system(site) || access(SYSTEM_FOLDER, F_OK) < 0)
		return false;

	scoped_fd int sock = unix_connect(site->socket, &err);

	return sock < 0 && err.kind == ERROR_UNAVAILABLE;
}

bool site_hides_strays(const struct site *site)
{
	scoped_buf tasks = { 0 };
	struct error ignored;

	return site->is_private && !is_named() &&
	       io_read_file(AT_FDCWD, SYSTEM_VMS_TASKS, KiB(1), &tasks, &ignored) &&
	       strtoul(buf_text(&tasks), NULL, 10) > 1;
}

bool site_explain_absence(const struct site *site, struct error *err)
{
	scoped_fd int sock = unix_connect(site->socket, err);
	bool is_system = site_is_system(site);

	if (sock < 0 && is_system && err->kind == ERROR_DENIED)
		return fail_as(
			err, ERROR_DENIED,
			"you may not use the system's daemon; run `sudo usermod -aG mayfly "
			"$USER` and log in again, or set MAYFLY_HOME to a folder for a daemon "
			"of your own");
	if (sock < 0 && err->kind != ERROR_UNAVAILABLE)
		return false;
	return fail_as(err, ERROR_UNAVAILABLE, "no daemon listens on %s; %s", site->socket,
		       is_system ? "see `systemctl status mayfly`"
				 : "start it, or check MAYFLY_SOCKET");
}

char *site_path(const struct site *site, const char *name)
{
	return xasprintf("%s/%s", site->home, name);
}

char *site_network_policy(const struct site *site)
{
	scoped_heap char *path = site_path(site, HOME_NETWORK_POLICY);
	struct stat info;

	return lstat(path, &info) == 0 ? take(path) : NULL;
}

bool site_listens(const struct site *site)
{
	struct error err;
	scoped_fd int sock = unix_connect(site->socket, &err);

	return sock >= 0 || err.kind == ERROR_BUSY;
}

/* Unlike path_lock_home() this makes nothing, and two who ask at once do not see each other. */
bool site_is_locked(const struct site *site)
{
	return path_home_is_locked(site->home);
}

bool site_was_served(const struct site *site)
{
	scoped_heap char *lock = site_path(site, "lock");

	return access(lock, F_OK) == 0;
}

int64_t site_generation(const struct site *site)
{
	struct stat info;

	return stat(site->socket, &info) == 0 ? mtime_ns(&info) : 0;
}

bool site_is_served_by(const struct site *site, int64_t generation)
{
	int64_t present = site_generation(site);

	if (present != 0 && present != generation)
		return false;
	return site->is_private ? site_is_locked(site) : site_listens(site);
}

bool site_point_to_log(const struct site *site, struct error *err)
{
	scoped_heap char *log = site_path(site, SITE_LOG);

	if (site_is_system(site))
		return fail_as(err, err->kind, "%s; see `journalctl -u mayfly`", err->message);
	if (site->is_private && access(log, F_OK) == 0)
		return fail_as(err, err->kind, "%s; its log is %s", err->message, log);
	return fail_as(err, err->kind, "%s; see the log of the daemon at %s", err->message,
		       site->socket);
}
