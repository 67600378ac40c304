/*
 * Node's standby. Once Node has booted, it picks one of its own scripts to run the program with.
 * This steps in there: node_start.js does what all those scripts begin with, the process waits, and
 * Node goes on with the script that suits the task. So no frame of ours lies under the task's.
 *
 * Node's and V8's functions are C++, and go by their mangled names. A v8::Local is one pointer.
 * The loader refuses a Node that lacks any of them, and node_start.js one of another version.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>

#include "guest-agent/standby/handover.h"

#define RUN_SCRIPT \
	"_ZN4node8builtins13BuiltinLoader14CompileAndCallEN2v85LocalINS2_7ContextEEEPKcPNS_" \
	"5RealmE"
#define OUR_SCRIPT "internal/main/standby"
#define FILE_SCRIPT "internal/main/run_main_module"
#define EVAL_SCRIPT "internal/main/eval_string"
#define NEIGHBOURS 32 /* how far the date of Node's start may lie from `time_origin` */
#define START_MICROSECONDS_MAX 600e6

typedef struct v8_object *local;
typedef local script_runner(void *loader, local context, const char *id, void *realm);

INTERPOSED script_runner run_script __asm__(RUN_SCRIPT);

void add_script(void *loader, const char *id, const char *path) __asm__(
	"_ZN4node8builtins13BuiltinLoader22AddExternalizedBuiltinEPKcS3_");
extern uint64_t start_time __asm__("_ZN4node11per_process15node_start_timeE");
extern uint64_t time_origin[] __asm__("_ZN4node11performance10timeOriginE");

void *current_isolate(void) __asm__("_ZN2v87Isolate10GetCurrentEv");
local new_string(void *isolate, const char *text, int type, int len) __asm__(
	"_ZN2v86String11NewFromUtf8EPNS_7IsolateEPKcNS_13NewStringTypeEi");
local call(local function, local context, local self, int argc, local *argv) __asm__(
	"_ZN2v88Function4CallENS_5LocalINS_7ContextEEENS1_INS_5ValueEEEiPS5_");
bool is_true(local value) __asm__("_ZNK2v85Value6IsTrueEv");
void *generator_of(void *isolate) __asm__("_ZN2v88internal7Isolate23random_number_generatorEv");
void set_seed(void *generator,
	      int64_t seed) __asm__("_ZN2v84base21RandomNumberGenerator7SetSeedEl");

char **uv_setup_args(int argc, char **argv);
uint64_t uv_hrtime(void);
int RAND_poll(void);

static double microseconds_since_1970(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* performance.timeOrigin has no symbol. Of its twin's neighbours, only it is a recent date. */
static double *find_start_date(void)
{
	double now = microseconds_since_1970();

	for (double *word = (double *)time_origin; word < (double *)time_origin + NEIGHBOURS;
	     word++)
		if (*word <= now && *word > now - START_MICROSECONDS_MAX)
			return word;
	return NULL;
}

/* As if Node had only just started, and had taken as long as it did. */
static void move_start(double *date, uint64_t slept_ns)
{
	start_time += slept_ns;
	*time_origin += slept_ns;
	*date = microseconds_since_1970() - (double)(uv_hrtime() - *time_origin) / 1e3;
}

/* Each context seeds its Math.random() from the isolate's generator, at first use. */
static void reseed(void *isolate)
{
	int64_t seed = 0;

	handover_require(getrandom(&seed, sizeof(seed), 0) == sizeof(seed) && RAND_poll() == 1,
			 "cannot reseed");
	set_seed(generator_of(isolate), seed);
}

static bool offer(local adopt, void *isolate, local context, const struct handover *task)
{
	local *argv = calloc((size_t)task->argc, sizeof(*argv));

	handover_require(argv, "out of memory");
	for (int i = 0; i < task->argc; i++)
		argv[i] = new_string(isolate, task->argv[i], 0, -1);

	local verdict = call(adopt, context, adopt, task->argc, argv);

	free(argv);
	return verdict && is_true(verdict);
}

/* Returns the script to go on with. */
static const char *stand_by(script_runner *real, void *loader, local context, void *realm)
{
	add_script(loader, OUR_SCRIPT, handover_path_of("node_start.js"));

	local adopt = real(loader, context, OUR_SCRIPT, realm);
	void *isolate = current_isolate();
	double *start_date = find_start_date();

	handover_require(adopt && start_date, "this Node does not suit");
	reseed(isolate);

	uint64_t asleep_since = uv_hrtime();
	struct handover task = handover_await();

	move_start(start_date, uv_hrtime() - asleep_since);
	reseed(isolate);
	uv_setup_args(task.argc, task.argv); /* process.title is written over them */
	handover_require(offer(adopt, isolate, context, &task), "it would show");
	handover_accept();
	return strcmp(task.argv[1], "-e") ? FILE_SCRIPT : EVAL_SCRIPT;
}

/* As `node NAME`. Node's boot and its workers come by here too, with other scripts. */
local run_script(void *loader, local context, const char *id, void *realm)
{
	script_runner *real = (script_runner *)dlsym(RTLD_NEXT, RUN_SCRIPT);

	if (strcmp(id, FILE_SCRIPT) == 0)
		id = stand_by(real, loader, context, realm);
	return real(loader, context, id, realm);
}
