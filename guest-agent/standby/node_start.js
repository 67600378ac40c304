// Runs as one of Node's own main scripts, with their `require` and `internalBinding`. See node.c.
'use strict';

if (!process.version.startsWith('v18.20.')) throw new Error('this is not Node 18.20');

const preparation = require('internal/process/pre_execution');
const { refreshTimeOrigin } = require('internal/perf/utils');
const { getTimeOrigin, milestones } = internalBinding('performance');
const { resolve } = require('path');

const prepare = preparation.prepareMainThreadExecution;
prepare();
const origin = getTimeOrigin();

// What the first console.log() loads. The streams wait, since making one changes its descriptor.
require('net');
require('internal/modules/run_main');
require('internal/util/inspect').formatWithOptions({}, '%s', 1, [{ a: 'b' }]);

function moveMilestones() {
  const slept = (getTimeOrigin() - origin) * 1e6;
  milestones.forEach((at, index) => at === -1 || (milestones[index] = at + slept));
  refreshTimeOrigin();
}

function adoptCode(code, rest) {
  const { options } = require('internal/options');
  options.get('--eval').value = code;
  options.get('[has_eval_string]').value = true;
  Object.defineProperty(process, '_eval', { value: code, configurable: true, enumerable: true });
  process.execArgv.push('-e', code);
  process.argv.splice(1, 1, ...rest);
}

// Says whether Node, given these arguments, would do just what is done here.
return function adopt(_, first, ...rest) {
  let entry;
  if (first === '-e') {
    const code = rest.shift();
    const optionsEnd = rest[0] === '--' && rest.shift();
    if (!optionsEnd && rest[0]?.startsWith('-')) return false;

    // A worker would get its execArgv from C++, where they are still the standby's.
    if (code === '' || '-\\'.includes(code[0]) || code.includes('worker_threads')) return false;
    adoptCode(code, rest);
  } else {
    entry = resolve(first);
    process.argv.splice(1, 1, entry, ...rest);
  }
  moveMilestones();
  preparation.prepareMainThreadExecution = () => entry;
  return (first === '-e' ? rest[0] : first) !== 'inspect';
};
