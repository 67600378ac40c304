/* The limits of mayfly-firecracker. docs/firecracker.md lists them. */
#pragma once

#include "common/bounds.h"
#include "common/clock.h"

#define FIRECRACKER_VERSION "1.16.0" /* whose API this is */

#define BODY_BYTES_DEFAULT 51200
#define CONFIG_FILE_BYTES_MAX MiB(1)
#define ID_BYTES_MAX 64
#define TOKENS_MAX (UINT64_C(1) << 53) /* and milliseconds; what any JSON library holds exactly */
#define METRICS_INTERVAL MINUTES(1)

#define HANDSHAKE_BYTES_MAX 32
#define HANDSHAKES_MAX 256 /* that are unfinished; one more ends the oldest */

#define SNAPSHOT_FILE_BYTES_MAX MiB(64)

#define VMM_ANSWER_TIMEOUT SECONDS(30)
#define VMM_WORK_TIMEOUT MINUTES(10)	 /* to boot, to load or to dump */
#define CONSOLE_DRAIN_TIMEOUT SECONDS(5) /* for the guest's last words to be read */

#define LETTERS_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
