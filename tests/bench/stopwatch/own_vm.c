#include "api/core/core.h"
#include "api/templates/stock.h"
#include "tests/bench/stopwatch/steps.h"

struct own_vm {
	struct core *core;
	struct machine *machine;
};

static int connect_agent(struct trial *trial, struct error *err)
{
	const struct own_vm *vm = trial->own;

	return machine_connect(vm->machine, err);
}

static const struct guest guest = { .connect = connect_agent };

/* A boot ends with the agent's first answer. */
static bool take_steps(struct trial *trial, const char *key, struct error *err)
{
	struct own_vm *vm = trial->own;
	struct vm_size size = TEMPLATE_USUAL_SIZE;

	if (!vm->machine)
		vm->machine = template_boot(stock_base(vm->core->stock), &size, err);
	return vm->machine && steps_take(&guest, trial, key, err);
}

static bool prepare(struct trial *trial, struct error *err)
{
	struct own_vm *vm = trial->own = NEW(struct own_vm);
	struct core_settings settings = {
		.home = json_get_text(trial->job, "home"),
		.keep_results_ms = RESULTS_KEPT_DEFAULT,
		.jail = { .first_uid = JAIL_FIRST_UID_DEFAULT,
			  .uid_count = JAIL_UID_COUNT_DEFAULT },
		.disk_rates = { DISK_MIB_RATE_DEFAULT, DISK_REQUEST_RATE_DEFAULT },
	};

	vm->core = core_start(&settings, err);
	return vm->core &&
	       (!json_object_get(trial->job, "before") || take_steps(trial, "before", err));
}

static bool run(struct trial *trial, struct error *err)
{
	return take_steps(trial, "steps", err);
}

static void reap(struct trial *trial)
{
	scoped_heap struct own_vm *vm = take(trial->own);

	if (vm->machine)
		machine_free(vm->machine);
	if (vm->core)
		core_stop(vm->core);
}

const struct contender own_vm = { "own vm", prepare, run, .reap = reap };
