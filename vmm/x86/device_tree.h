/* Describes the machine to Linux, in place of ACPI (arch/x86/kernel/devicetree.c). */
#pragma once

#include "common/error.h"

/* Builds the flat tree in the `room` bytes at `tree`, and returns its length, or -1. */
int device_tree_build(void *tree, size_t room, unsigned vcpu_count, unsigned device_count,
		      struct error *err);
