/*
 * How the daemon talks to the agent: one vsock connection per operation, in frames (frame.h).
 *
 * The host opens with FRAME_REQUEST, an object with "version" and "op". The agent closes with
 * FRAME_DONE, which can come at any time and has "error" if the operation failed.
 *
 * Any request may also carry what a fresh clone lacks, which the agent applies first:
 *	"seed" (bytes), "time_ms", "disk_mib"
 *
 * "ping"	does nothing more.
 *
 * "signal"	"process", "signal": signals that process's group.
 *
 * "run"	"process"	a number of the host's choice
 *		"argv", "env"	arrays of strings, the second of NAME=VALUE
 *		"stdin"		a file to open and unlink, or AGENT_STDIN_STREAM; else none
 *		"timeout_ms", "return_files"
 *
 *		host:  (FILE FILE_DATA*)* START STDIN*
 *		agent: STARTED (STDOUT | STDERR)* ENDED (FILE FILE_DATA*)* DONE
 *
 *		ENDED has "status" (as from wait()), "timed_out", "out_of_memory", "wall_ms",
 *		"cpu_ms" and "peak_memory_bytes".
 */
#pragma once

#define AGENT_PROTOCOL_VERSION 1
#define AGENT_PORT 1024
#define AGENT_SEED_BYTES 32
#define AGENT_STDIN_STREAM "-"

#define GUEST_USER "user"
#define GUEST_UID 1000
#define GUEST_HOME "/home/user"
