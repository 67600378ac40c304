/*
 * Learns how much of the jail this host gives, by jailing VMMs that run nothing. Kernels, security
 * modules and container runtimes each have ways to refuse, and only a trial meets them all.
 */
#pragma once

#include "vmm/launcher/cell.h"

/* Sets the prison's tree and features, and fills in `survey`. Fails if no VMM starts at all. */
bool survey_host(struct prison *prison, struct jail_survey *survey, struct error *err);
