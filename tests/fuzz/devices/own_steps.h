/* The steps that know what a model's requests and its host's end look like. */
#pragma once

#include "tests/fuzz/devices/script.h"

/* Each model has four, and any `choice` picks one. */
void take_own_step(struct script *script, unsigned choice);
