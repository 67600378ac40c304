/*
 * How the daemon talks to the agent: one vsock connection per operation, in frames (frame.h).
 *
 * The host opens with FRAME_REQUEST, an object with "version" and "op". The agent closes with
 * FRAME_DONE, which can come at any time and has "error" and "kind" if the operation failed.
 * Commands and watchers belong to the agent, under ids of the host's choice, so they outlive any
 * connection. Paths and "seed" are bytes (json.h).
 *
 * Any request may also carry what a fresh clone lacks, which the agent applies first:
 *	"seed", "time_ms", "disk_mib"
 *	"network"	says that the link is up, and the agent waits until its kernel agrees. It
 *has the operator's "pip_index", "npm_registry", "apt_mirror", "apt_security_mirror" and
 *"certificates" (PEM), where there are any. Or it is false, and the agent waits until its kernel
 *has lost the link.
 *
 * The machine
 *
 * "ping"	does nothing more.
 *
 * "configure"	"env"		NAME=VALUE strings, added to those from before. They stay in memory,
 *				and go under each later program's own.
 *		"defaults"	"user" for later requests that name none, and "cwd" for their
 *				relative paths to start from
 *		"hostname"	also goes in /etc/hostname and /etc/hosts, and renews the machine's
 *id
 *
 * "freeze"	stops all programs and writes the disk out. Until "thaw" the disk is whole, and
 *		whoever writes to it waits, the agent too. Reading goes on.
 *		"trim"		first discards its free blocks, so that a save leaves them out
 *
 * "thaw"	undoes that, if need be. Takes all that "configure" does.
 *
 * "usage"	an ITEM with "cpu_per_mille", over a moment from now, and in bytes "memory",
 *		"memory_used", "memory_cached", "disk" and "disk_used"
 *
 * Programs
 *
 * "run"	"process"	a number of the host's choice
 *		"argv", "env"	arrays of strings, the second of NAME=VALUE
 *		"stdin"		a file to open and unlink, or AGENT_STDIN_STREAM; else none
 *		"user", "cwd", "terminal" ({"cols", "rows"}), "timeout_ms", "return_files"
 *		"linger_ms"	how long to wait for the output of what it left running
 *		"settle"	ENDED waits until that is gone
 *
 *		host:  (FILE FILE_DATA*)* START (STDIN | RESIZE)*
 *		agent: STARTED (STDOUT | STDERR)* ENDED (FILE FILE_DATA*)* DONE
 *
 *		ENDED has "status" (as from wait()), "timed_out", "out_of_memory", "wall_ms",
 *		"cpu_ms", "peak_memory_bytes" and "standby". What it left running is killed.
 *
 * "standby"	"kind": "python", "node" or "pandas". Is done once that interpreter has started and
 *		waits; it fails on a version that it does not know. The next "run" is given to it
 *		if nothing would differ (docs/standby.md), and its ENDED says so. For a VM that
 *		ends with that run, and whose files change only through it.
 *
 * "signal"	"process", "signal": signals that run's process group.
 *
 * "command.start"	as "run", with "id" in place of "process" and without "return_files"
 *		"tag", "note"	any text, to be listed with it
 *		"scrap"		a file to remove at its end
 *		"attach"	go on as "command.attach", from its first byte; else ITEM DONE
 *
 *		A command's ITEM has "id", "pid", "argv", "user", "cwd", "terminal", "tag", "note",
 *		"timeout_ms", "started_ms", "output_bytes", "dropped_bytes" and at last "end", which
 *		is as ENDED, with "cancelled" in place of "standby".
 *
 * "command.list"	ITEM* DONE. Here and below, "running" passes over those that have ended.
 *
 * The rest name a command by "id", or else the latest with that "pid" or "tag".
 *
 * "command.attach"	"from" (an offset in its output), "follow" (up to its end, not up to now)
 *
 *		host:  (STDIN | RESIZE)*
 *		agent: ITEM (STDOUT | STDERR)* ITEM DONE
 *
 * "command.input"	host: STDIN* START
 * "command.resize"	"cols", "rows"
 * "command.signal"	"signal"; "alone" spares the rest of its process group; "describe"
 *			asks for its ITEM
 * "command.kill"	is done when all that it started is gone
 *
 * Files
 *
 * Each has "path" and may have "user", from whose home a relative path starts and who owns what is
 * made. An entry is an ITEM: a file_entry, whose "type" may be "other", with "size", "owner",
 *"group" and "xattrs" (those named user.*, where it has any).
 *
 * With "lexical", a ".." takes away the name before it, even a link's. With "destinations", the
 * entry of a link that leads somewhere has a "destination": the "path", "type" and "mode" of that.
 *
 * "file.stat"		"follow"			an entry
 * "file.list"		"depth", "limit", "after"	entries
 * "file.mkdir"						an entry
 * "file.move"		"to"				an entry
 * "file.remove"	"recursive"
 * "file.read"						an entry, then FILE_DATA*
 * "file.write"		"mode", "mtime", "xattrs", "in_place"; host: FILE_DATA* START	an entry
 * "tree.read"		"follow"			(FILE FILE_DATA*)*
 * "tree.write"		host: (FILE FILE_DATA*)* START
 *
 * An event is an ITEM with "type", "path" and, if "entries" was set and the file is there, "entry",
 * as with "destinations".
 *
 * "watch"		"recursive", "entries"		STARTED, then events until the host hangs up
 * "watcher.add"	the same and "id"
 * "watcher.poll"	"id" alone			events
 * "watcher.remove"	"id" alone
 *
 * "workspace" and "workspace_changes" are in workspace_protocol.h.
 *
 * Ports
 *
 * "connect"	"port", on the loopback. After the agent's STARTED, which the host waits for, there
 *		are no more frames but that connection's bytes.
 */
#pragma once

#include "common/json.h"

#define AGENT_PROTOCOL_VERSION 1
#define AGENT_PORT 1024
#define AGENT_SEED_BYTES 32
#define AGENT_STDIN_STREAM "-"
#define AGENT_NO_SUCH_USER "the sandbox has no user" /* how that error begins */

/* Code that has no name of its own gets one that begins so. It is nobody's output. */
#define HIDDEN_CODE ".mayfly-code"

/* If the disk has this folder when the guest boots, it is the root, in place of the image. */
#define IMPORTED_ROOT "/.mayfly-root"

/* Where the programs of guest-agent/interpreter/ appear, whatever the image. */
#define INTERPRETER_FOLDER "/dev/mayfly/interpreter"

#define GUEST_USER "user"
#define GUEST_UID 1000
#define GUEST_HOME "/home/user"
#define GUEST_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* The "kind" of a failure. Only those that a request can be to blame for have one; else NULL. */
const char *agent_kind_name(enum error_kind kind);

/* Leaves `kind` alone unless `name`, which may be NULL, is one of those. */
void agent_kind_parse(const char *name, enum error_kind *kind);
