/* Names a PC's virtio devices on Linux's command line, for a kernel that reads no ACPI. */
#pragma once

#include "common/buf.h"

/* Adds `given` to `line`, with the devices ahead of any `--`, after which the words are init's. */
void command_line_build(struct buf *line, const char *given, unsigned device_count);
