// Prints all that a program can easily learn of how it was started.
const fs = require('fs');
const proc = (name) => fs.readFileSync(`/proc/${name}`, 'utf8');
const depth = (n) => { try { return depth(n + 1); } catch { return n; } };
const isFresh = (ms) => ms > 0 && ms < performance.now();

console.log(fs.readdirSync('/proc/self/fd').join(), Object.keys(require.cache));
console.log(process.argv, process.execArgv, process.argv0, process.execPath, process.title);
console.log(process._eval, require.main?.id, module.id, module.paths, __filename, __dirname);
console.log(new Error('here').stack, RegExp.lastMatch, depth(0) > 5000);
console.log(Object.getOwnPropertyNames(globalThis).sort().join());
console.log(Object.getOwnPropertyNames(process).sort().join(), process.eventNames());
console.log(require('module').builtinModules.join(), require('module').globalPaths);
console.log({ ...process.env }, process.cwd(), Intl.DateTimeFormat().resolvedOptions());
console.log(fs.readFileSync(0, 'utf8'), process.stdin.constructor.name, process.stdout.isTTY);
for (const thread of fs.readdirSync('/proc/self/task')) {
  console.log(proc(`self/task/${thread}/status`).match(/^(Uid|Gid|Cap|SigIgn|SigCgt).*/gm).join());
}

// The clocks agree with each other, whenever the standby was started.
const before = Date.now();
const [uptime, sinceOrigin] = [process.uptime() * 1000, performance.now()];
const [date, after] = [performance.timeOrigin + sinceOrigin, Date.now()];
console.log(date > before - 1000 && date < after + 1000, Math.abs(uptime - sinceOrigin) < 5000);
const { nodeStart, environment, bootstrapComplete } = performance.nodeTiming;
console.log([nodeStart, environment, bootstrapComplete].map(isFresh));

if (process.ppid === 1) { // It takes the agent to change these.
  console.log(JSON.stringify([proc('self/cmdline'), proc('self/environ')]));
  process.title = 'renamed';
  console.log(process.title, proc('self/cmdline').split('\0')[0]);
}
setTimeout(() => console.log('timer'), 0);
Promise.resolve().then(() => console.log('promise'));
process.nextTick(() => console.log('tick'));
process.on('beforeExit', () => console.log('before exit')).on('exit', (code) => console.log(code));
