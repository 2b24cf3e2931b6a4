import { SpeechError } from "../core/index.js";

/** One recording may just be too long, but this many out-of-memory errors in a row mean that the device is full. */
const MOST_IN_A_ROW = 3;

/**
 * Passes outcomes on in their order, but ends the job where memory has run out for good: several times in a row, or
 * with nothing done at all. Such failures are held back until a success follows, so that a job which is ended has not
 * recorded them, and its next run tries them again.
 */
export async function* endIfDeviceIsFull<Outcome extends { result?: unknown; error?: SpeechError }>(
  outcomes: AsyncIterable<Outcome>,
  device: string,
): AsyncGenerator<Outcome, void> {
  const held: Outcome[] = [];
  let inARow = 0;
  let succeeded = false;
  for await (const outcome of outcomes) {
    if (outcome.result) {
      succeeded = true;
      inARow = 0;
    } else if (outcome.error?.code === "OUT_OF_MEMORY" && ++inARow === MOST_IN_A_ROW) {
      throw deviceIsFull(device, `for ${MOST_IN_A_ROW} utterances in a row`);
    }
    held.push(outcome);
    if (inARow === 0) yield* held.splice(0);
  }
  if (inARow > 0 && !succeeded) throw deviceIsFull(device, "before any utterance was done");
  yield* held;
}

function deviceIsFull(device: string, when: string): SpeechError {
  const cure =
    "Free some, choose another --device, or lower --max-chunk (which changes the tokens of recordings longer than a chunk).";
  const subject = `${device.includes(",") ? "One of the devices" : "The device"} ${device}`;
  return new SpeechError("OUT_OF_MEMORY", `${subject} ran out of memory ${when}, so the work was stopped. ${cure}`);
}
