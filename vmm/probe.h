/* Finds out whether this host's KVM can run our guests. That it opens proves nothing. */
#pragma once

#include "common/kvm_probe.h"

/* Prints one line: the finding, and how to mend it. The process should exit afterwards. */
enum kvm_probe probe_kvm(void);
