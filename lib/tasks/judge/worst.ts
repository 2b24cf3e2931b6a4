/** Keeps the `most` worst items offered, worst first. In a tie, the earlier item comes first. */
export class Worst<Item> {
  readonly items: Item[] = [];

  constructor(
    private readonly most: number,
    private readonly badness: (item: Item) => number,
  ) {}

  offer(item: Item): void {
    const place = this.items.findLastIndex((kept) => this.badness(kept) >= this.badness(item)) + 1;
    if (place >= this.most) return;
    this.items.splice(place, 0, item);
    if (this.items.length > this.most) this.items.pop();
  }
}
