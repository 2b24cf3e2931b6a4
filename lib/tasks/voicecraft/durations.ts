// Which utterances get codes, and how many, as VoiceCraft's script decides it.

export const MIN_SECONDS = 0.2;

export function outsideLimits(seconds: number, lenCap: number): "tooShort" | "tooLong" | undefined {
  if (seconds < MIN_SECONDS) return "tooShort";
  return seconds > lenCap ? "tooLong" : undefined;
}

/** Rounds a tie to the even number, as Python does: 0.25 s at 50 frames a second is 12 frames. */
export function framesIn(seconds: number, frameRate: number): number {
  const exact = seconds * frameRate;
  const rounded = Math.round(exact);
  return rounded - exact === 0.5 && rounded % 2 === 1 ? rounded - 1 : rounded;
}
