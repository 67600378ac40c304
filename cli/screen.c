#include "cli/screen.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "cli/terminal.h"
#include "common/clock.h"

/* xterm's: the other screen, with no cursor and no wrapping. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define CLEAR "\033[H\033[J"

struct screen {
	int signal_fd;
	int key_fd; /* or -1 */
	bool has_settings;
	struct termios users;
};

/* Ctrl-Z would leave the shell on our screen. */
static void take_keys(struct screen *screen)
{
	screen->has_settings =
		!terminal_is_anothers() && tcgetattr(STDIN_FILENO, &screen->users) == 0;
	screen->key_fd = screen->has_settings ? STDIN_FILENO : -1;

	struct termios ours = screen->users;

	ours.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	ours.c_cc[VMIN] = 1;
	ours.c_cc[VSUSP] = _POSIX_VDISABLE;
	if (screen->has_settings)
		tcsetattr(STDIN_FILENO, TCSANOW, &ours);
}

struct screen *screen_open(struct error *err)
{
	static const int watched[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGWINCH };
	scoped_heap struct screen *screen = NEW(struct screen);
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_LEN(watched); i++)
		sigaddset(&signals, watched[i]);
	screen->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (screen->signal_fd < 0) {
		fail_errno(err, "cannot watch for signals");
		return NULL;
	}
	sigprocmask(SIG_BLOCK, &signals, NULL);
	take_keys(screen);
	setvbuf(stdout, NULL, _IOFBF, 0); /* a picture that comes in one piece does not flicker */
	fputs(ENTER, stdout);
	return take(screen);
}

void screen_close(struct screen *screen)
{
	fputs(LEAVE, stdout);
	fflush(stdout);
	if (screen->has_settings)
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &screen->users);
	close(screen->signal_fd);
	free(screen);
}

size_t screen_clear(void)
{
	scoped_json *size = terminal_size();

	fputs(CLEAR, stdout);
	return (size_t)json_integer_value(json_object_get(size, "rows"));
}

bool screen_wait(struct screen *screen, int ms)
{
	struct pollfd watch[] = { { screen->signal_fd, POLLIN, 0 }, { screen->key_fd, POLLIN, 0 } };
	struct signalfd_siginfo info;
	char key = 0;

	if (fflush(stdout) != 0)
		return false;
	for (int64_t deadline = now_ms() + ms;
	     poll(watch, ARRAY_LEN(watch), timeout_until(deadline)) > 0;) {
		if (watch[0].revents)
			return read(screen->signal_fd, &info, sizeof(info)) > 0 &&
			       info.ssi_signo == SIGWINCH;
		if (read(screen->key_fd, &key, 1) != 1 || key == 'q')
			return false;
	}
	return true;
}
