/** One line of what `speechtok doctor` reports. */
export interface Finding {
  name: string;
  /** Only a problem keeps speechtok from working. */
  status: "ok" | "note" | "problem";
  found: string;
  cure?: string;
}
