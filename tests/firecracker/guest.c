/*
 * The init of the tests' initrd. It takes commands from the console and from vsock, a line each,
 * and answers each with a line. It also echoes on vsock, and on UDP if it has a NIC.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <termios.h>

#include <linux/vm_sockets.h>

#include "common/scope.h"
#include "common/util.h"

#define COMMAND_PORT 52
#define ECHO_PORT 7
#define ADDRESS "10.9.0.2"
#define LINE_BYTES 4096

/* Each of these leaves a string in `answer`, or is false and sets errno. */

static bool read_text(const char *path, const char *rest, char *answer)
{
	scoped_fd int fd = open(path, O_RDONLY);

	(void)rest;
	return fd >= 0 && read(fd, answer, LINE_BYTES - 1) >= 0;
}

static bool read_number(const char *path, const char *rest, char *answer)
{
	scoped_fd int fd = open(path, O_RDONLY);
	uint64_t number;

	(void)rest;
	return fd >= 0 && read(fd, &number, sizeof(number)) > 0 &&
	       sprintf(answer, "%lx", number) > 0;
}

static bool write_text(const char *path, const char *text, char *answer)
{
	scoped_fd int fd = open(path, O_WRONLY | O_CREAT, 0600);

	return fd >= 0 && write(fd, text, strlen(text) + 1) > 0 && fsync(fd) == 0 &&
	       sprintf(answer, "written") > 0;
}

static struct sockaddr_vm vsock_address(unsigned cid, unsigned long port)
{
	return (struct sockaddr_vm){ .svm_family = AF_VSOCK,
				     .svm_cid = cid,
				     .svm_port = (unsigned)port };
}

static bool dial(const char *port, const char *text, char *answer)
{
	struct sockaddr_vm host = vsock_address(VMADDR_CID_HOST, strtoul(port, NULL, 10));
	scoped_fd int sock = socket(AF_VSOCK, SOCK_STREAM, 0);
	struct timeval patience = { .tv_sec = 120 };

	setsockopt(sock, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT, &patience, sizeof(patience));
	return connect(sock, (struct sockaddr *)&host, sizeof(host)) == 0 &&
	       write(sock, text, strlen(text)) > 0 && read(sock, answer, LINE_BYTES - 1) >= 0;
}

static void obey(int input, int output)
{
	static const struct {
		const char *verb;
		bool (*perform)(const char *object, const char *rest, char *answer);
	} commands[] = {
		{ "read", read_text },
		{ "number", read_number },
		{ "write", write_text },
		{ "dial", dial },
	};
	FILE *lines = fdopen(input, "r");

	for (char line[LINE_BYTES]; fgets(line, sizeof(line), lines);) {
		char *rest = line, answer[LINE_BYTES] = "";
		const char *verb = strsep(&rest, " \n"), *object = strsep(&rest, " \n");

		for (size_t i = 0; i < ARRAY_LEN(commands) && object; i++)
			if (strcmp(verb, commands[i].verb) == 0 &&
			    !commands[i].perform(object, strsep(&rest, "\n") ?: "", answer))
				sprintf(answer, "%m");
		dprintf(output, "%.*s\n", (int)strcspn(answer, "\n"), answer);
		if (strcmp(verb, "reboot") == 0) {
			/* Once the asker hangs up or says more, he has his answer. */
			(void)!fgets(line, sizeof(line), lines);
			reboot(RB_AUTOBOOT);
		}
	}
	fclose(lines);
}

static void echo(int input, int output)
{
	char bytes[KiB(64)];

	for (ssize_t len; (len = read(input, bytes, sizeof(bytes))) > 0;)
		if (write(output, bytes, (size_t)len) != len)
			return;
}

static void serve_vsock(unsigned port, void (*talk)(int input, int output))
{
	struct sockaddr_vm address = vsock_address(VMADDR_CID_ANY, port);
	scoped_fd int listener = socket(AF_VSOCK, SOCK_STREAM, 0);

	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, SOMAXCONN) < 0 || fork() != 0)
		return;
	for (;;) {
		scoped_fd int sock = accept(listener, NULL, NULL);

		if (sock >= 0 && fork() == 0) {
			talk(sock, sock);
			_exit(0);
		}
	}
}

static void serve_udp(void)
{
	struct sockaddr_in address = { AF_INET, htons(ECHO_PORT), { inet_addr(ADDRESS) }, { 0 } };
	struct ifreq named = { .ifr_name = "eth0" },
		     up = { .ifr_name = "eth0", .ifr_flags = IFF_UP };
	scoped_fd int sock = socket(AF_INET, SOCK_DGRAM, 0);
	char bytes[KiB(64)];

	memcpy(&named.ifr_addr, &address, sizeof(address));
	if (ioctl(sock, SIOCSIFADDR, &named) < 0 || ioctl(sock, SIOCSIFFLAGS, &up) < 0 ||
	    bind(sock, (struct sockaddr *)&address, sizeof(address)) < 0 || fork() != 0)
		return;
	for (;;) {
		struct sockaddr from;
		socklen_t from_len = sizeof(from);
		ssize_t len = recvfrom(sock, bytes, sizeof(bytes), 0, &from, &from_len);

		if (len >= 0)
			sendto(sock, bytes, (size_t)len, 0, &from, from_len);
	}
}

int main(void)
{
	static const char *const mounts[][2] = {
		{ "devtmpfs", "/dev" },
		{ "proc", "/proc" },
		{ "sysfs", "/sys" },
	};
	struct termios console;

	for (size_t i = 0; i < ARRAY_LEN(mounts); i++) {
		mkdir(mounts[i][1], 0755);
		mount("none", mounts[i][1], mounts[i][0], 0, NULL);
	}
	if (tcgetattr(STDIN_FILENO, &console) == 0) {
		console.c_lflag &= ~(tcflag_t)(ECHO | ISIG);
		tcsetattr(STDIN_FILENO, TCSANOW, &console);
	}
	signal(SIGCHLD, SIG_IGN);
	serve_vsock(COMMAND_PORT, obey);
	serve_vsock(ECHO_PORT, echo);
	serve_udp();
	dprintf(STDOUT_FILENO, "the guest is ready\n");
	obey(STDIN_FILENO, STDOUT_FILENO);
	return 0;
}
