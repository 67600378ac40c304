#include "api/ops/metrics.h"

#include <time.h>

#include "api/core/process_memory.h"
#include "api/lasting/drain.h"
#include "api/ops/routes.h"

static double seconds(int64_t ms)
{
	return (double)ms / 1000;
}

static void expose_vms(struct exposition *out, const struct figures *figures)
{
	static const enum sandbox_state of_runs[] = { SANDBOX_STARTING, SANDBOX_RUNNING,
						      SANDBOX_FINISHING };

	expose_family(out, "mayfly_vms", "gauge", "Runs and sandboxes, by state.");
	for (size_t i = 0; i < ARRAY_LEN(of_runs); i++)
		expose_value(out, LABELS("kind", "run", "state", sandbox_state_name(of_runs[i])),
			     (double)figures->vms[false][of_runs[i]]);
	for (enum sandbox_state state = 0; state < SANDBOX_STATE_COUNT; state++)
		expose_value(out, LABELS("kind", "sandbox", "state", sandbox_state_name(state)),
			     (double)figures->vms[true][state]);
	expose_family(out, "mayfly_vm_cpu_seconds_total", "counter",
		      "CPU time that VMs have used.");
	expose_value(out, NULL, seconds(figures->cpu_ms));
}

static void expose_runs(struct exposition *out, const struct figures *figures)
{
	expose_family(out, "mayfly_runs_total", "counter", "Runs that have ended, by reason.");
	for (enum run_reason reason = 0; reason < RUN_REASON_COUNT; reason++)
		expose_value(out, LABELS("reason", run_reason_name(reason)),
			     (double)figures->runs[reason]);
	expose_family(out, "mayfly_run_start_seconds", "histogram",
		      "From a run's request until its task began.");
	expose_histogram(out, NULL, &figures->start);
	expose_family(out, "mayfly_run_duration_seconds", "histogram",
		      "From a run's request until its end.");
	expose_histogram(out, NULL, &figures->total);
	expose_family(out, "mayfly_run_phase_seconds", "histogram", "Where the runs' time went.");
	for (enum run_phase phase = 0; phase < PHASE_COUNT; phase++)
		expose_histogram(out, LABELS("phase", phase_name(phase)), &figures->phase[phase]);
}

static double tenant_vms(const struct tenant_figures *its)
{
	return (double)its->figures.live_vms;
}

static double tenant_memory(const struct tenant_figures *its)
{
	return (double)MiB(its->figures.memory_mib);
}

static double tenant_stored(const struct tenant_figures *its)
{
	return (double)its->tenant->stored_bytes;
}

static double tenant_cpu(const struct tenant_figures *its)
{
	return seconds(its->figures.cpu_ms);
}

static double tenant_runs(const struct tenant_figures *its)
{
	uint64_t runs = 0;

	for (enum run_reason reason = 0; reason < RUN_REASON_COUNT; reason++)
		runs += its->figures.runs[reason];
	return (double)runs;
}

static void expose_tenants(struct exposition *out, const struct tenant_figures *each, size_t count)
{
	static const struct {
		const char *name, *type, *help;
		double (*value)(const struct tenant_figures *its);
	} families[] = {
		{ "mayfly_tenant_vms", "gauge", "A tenant's VMs.", tenant_vms },
		{ "mayfly_tenant_memory_bytes", "gauge", "Memory that a tenant's VMs were given.",
		  tenant_memory },
		{ "mayfly_tenant_stored_bytes", "gauge", "What a tenant has stored.",
		  tenant_stored },
		{ "mayfly_tenant_cpu_seconds_total", "counter", "CPU time of a tenant's VMs.",
		  tenant_cpu },
		{ "mayfly_tenant_runs_total", "counter", "A tenant's runs that have ended.",
		  tenant_runs },
	};

	for (size_t i = 0; i < ARRAY_LEN(families); i++) {
		expose_family(out, families[i].name, families[i].type, families[i].help);
		for (const struct tenant_figures *its = each; its < each + count; its++)
			expose_value(out, LABELS("tenant", its->tenant->name),
				     families[i].value(its));
	}
}

static void expose_all_tenants(struct exposition *out, struct windows *windows)
{
	scoped_heap struct tenant_figures *each = xcalloc(TENANTS_IN_METRICS_MAX, sizeof(*each));
	size_t count = windows_figures(windows, each, TENANTS_IN_METRICS_MAX);
	size_t listed = MIN(count, TENANTS_IN_METRICS_MAX);

	expose_tenants(out, each, listed);
	expose_gauge(out, "mayfly_tenants_unlisted", "Active tenants that have no series.",
		     (double)(count - listed));
}

static void expose_host(struct exposition *out, struct core *core)
{
	struct capacity limit = core->settings.capacity, used = admission_used(core->admission);
	struct pool_level pool = pool_level(core->pool);
	struct error ignored;
	const struct {
		const char *name, *help;
		uint64_t value;
	} gauges[] = {
		{ "mayfly_capacity_vms", "VMs that may run at once.", limit.vms },
		{ "mayfly_capacity_vms_used", "VMs that have room.", used.vms },
		{ "mayfly_capacity_memory_bytes", "Memory for all VMs.", MiB(limit.memory_mib) },
		{ "mayfly_capacity_memory_used_bytes", "Memory that is set aside for VMs.",
		  MiB(used.memory_mib) },
		{ "mayfly_queue_limit", "Requests that may wait for room.", limit.queue },
		{ "mayfly_queue_length", "Requests that wait for room.", used.queue },
		{ "mayfly_pool_size", "VMs that the pool is to hold.", pool.size },
		{ "mayfly_pool_ready", "VMs that wait in the pool.", pool.ready },
		{ "mayfly_ready", "1 if /readyz succeeds.", ops_is_ready(core, &ignored) },
		{ "mayfly_draining", "1 while the host is drained.", drain_is_on(core->drain) },
		{ "mayfly_jail_complete", "1 if the host gives all of the VMMs' jail.",
		  !launcher_gaps(core->host.launcher)->feature },
	};

	for (size_t i = 0; i < ARRAY_LEN(gauges); i++)
		expose_gauge(out, gauges[i].name, gauges[i].help, (double)gauges[i].value);
}

static void expose_process(struct exposition *out, const struct monitor *monitor)
{
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	expose_family(out, "process_cpu_seconds_total", "counter",
		      "CPU time of the daemon itself.");
	expose_value(out, NULL, (double)used.tv_sec + (double)used.tv_nsec / 1e9);
	expose_gauge(out, "process_resident_memory_bytes", "Memory of the daemon itself.",
		     (double)process_memory(getpid()).resident_bytes);
	expose_gauge(out, "process_start_time_seconds", "When the daemon began to serve.",
		     seconds(monitor->started_wall_ms));
}

/* As in /v1/status, a key that names a tenant learns nothing of the host. */
static void expose(struct exposition *out, struct monitor *monitor, struct tenant *scope)
{
	scoped(window) *window = window_open(monitor->windows, scope);
	struct tenant_figures own = { .tenant = scope };

	bulletin_figures(window->bulletin, &own.figures);
	expose_family(out, "mayfly_build_info", "gauge", "The version, and how VMs are run.");
	expose_value(out,
		     LABELS("version", MAYFLY_VERSION, "accel",
			    monitor->core->settings.emulated ? "emulated" : "kvm"),
		     1);
	expose_vms(out, &own.figures);
	expose_runs(out, &own.figures);
	if (scope) {
		expose_tenants(out, &own, 1);
		return;
	}
	expose_host(out, monitor->core);
	expose_all_tenants(out, monitor->windows);
	traffic_expose(monitor->traffic, out);
	expose_process(out, monitor);
}

bool metrics_get(struct exchange *exchange, struct error *err)
{
	const char *headers[] = { "Content-Type", "text/plain; version=0.0.4; charset=utf-8",
				  NULL };
	struct exposition out = { 0 };

	(void)err;
	expose(&out, monitor_of(exchange), caller_of(exchange)->scope);
	exchange->state = out.text.data;
	exchange->release = free;
	return reply_lent(exchange, &(struct reply_head){ 200, out.text.len, headers },
			  out.text.data);
}
