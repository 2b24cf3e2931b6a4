// Test files run side by side. By default an idle OpenMP thread spins for milliseconds, on a core that another needs.
process.env.GOMP_SPINCOUNT ??= "1000";

let saved;

/** One process runs many test files, so a variable that a test sets must not outlive that test. */
export const mochaHooks = {
  beforeEach() {
    saved = { ...process.env };
  },
  afterEach() {
    for (const name of Object.keys(process.env)) delete process.env[name];
    Object.assign(process.env, saved);
  },
};
