/** Reads a stream as if it were a file, as long as no read starts before the one that went before it. */
export class ForwardReader {
  readonly #stream: AsyncIterator<Buffer>;
  /** The pieces from `#start` on. */
  readonly #held: Buffer[] = [];
  #start = 0;

  constructor(stream: AsyncIterable<Buffer>) {
    this.#stream = stream[Symbol.asyncIterator]();
  }

  /** As `read` of a file handle. It gives fewer bytes only at the end of the stream. */
  async read(target: Buffer, at: number, length: number, position: number): Promise<{ bytesRead: number }> {
    let [bytesRead, index, pieceStart] = [0, 0, this.#start];
    while (bytesRead < length) {
      const piece = this.#held[index] ?? (await this.#next());
      if (!piece) break;
      const from = position + bytesRead - pieceStart;
      pieceStart += piece.length;
      if (pieceStart <= position) {
        this.#held.shift();
        this.#start = pieceStart;
        continue;
      }
      bytesRead += piece.copy(target, at + bytesRead, from, Math.min(piece.length, from + length - bytesRead));
      index++;
    }
    return { bytesRead };
  }

  async close(): Promise<void> {
    await this.#stream.return?.();
  }

  async #next(): Promise<Buffer | undefined> {
    const { done, value } = await this.#stream.next();
    if (!done) this.#held.push(value);
    return done ? undefined : value;
  }
}
