// Work that news calls for, done once for a whole burst of it.

const GATHER_MS = 300;

/**
 * Gives a function that asks for `work`. It then runs soon, but no sooner than `pauseMs` after its
 * last run. Waits are stretched by chance, so that pages which hear the same news do not ask at once.
 */
export function paced(pauseMs, work) {
  let isDue = false;
  let lastRun = -Infinity;
  return () => {
    if (isDue) return;
    isDue = true;
    const wait = Math.max(GATHER_MS, lastRun + pauseMs - performance.now());
    setTimeout(run, wait * (1 + Math.random()));
  };

  function run() {
    [isDue, lastRun] = [false, performance.now()];
    work();
  }
}
