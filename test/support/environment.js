// Test files run side by side. By default an idle OpenMP thread spins for milliseconds, on a core that another needs.
process.env.GOMP_SPINCOUNT ??= "1000";

// Tests that expect a corpus's warnings listen for them. The others would only clutter the log.
const [printWarning] = process.listeners("warning");
if (printWarning)
  process.off("warning", printWarning).on("warning", (each) => each.name === "SpeechWarning" || printWarning(each));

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
