/*
 * Snapshots. The caller holds the instance's lock, has checked its state, and has checked `request`
 * against its shape. A failure changes neither the instance nor any file.
 */
#pragma once

#include "api/firecracker/instance.h"

bool snapshot_create(struct instance *instance, const json_t *request, struct error *err);
bool snapshot_load(struct instance *instance, const json_t *request, struct error *err);
