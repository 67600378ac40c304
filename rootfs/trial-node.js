// What the first clone with a waiting Node runs; see trial.sh.

console.log(1);
