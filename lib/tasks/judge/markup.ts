/** HTML that is safe to place as it is. Only `html` makes any. */
class Markup {
  constructor(readonly text: string) {}
}

export type { Markup };

type Content = Markup | string | number | undefined | false | readonly Content[];

/** A template tag that escapes every value, except those that `html` itself produced. */
export function html(fixed: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(fixed.map((piece, index) => piece + render(values[index])).join(""));
}

function render(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (Array.isArray(content)) return content.map(render).join("");
  if (content === undefined || content === false) return "";
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
