import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "../support/files.js";

const pages = readdirSync(join(ROOT, "docs"), { recursive: true })
  .filter((name) => name.endsWith(".md"))
  .map((name) => join("docs", name));

const proseOf = (page) => readFileSync(join(ROOT, page), "utf8").replace(/^```[\s\S]*?^```/gm, "");

/** The anchors that GitHub makes of a page's headings. */
const anchorsOf = (page) =>
  Array.from(proseOf(page).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

const linksOf = (page) =>
  Array.from(proseOf(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]*))?\)/g), ([link, path, anchor]) => ({
    place: `${page}: ${link}`,
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));

describe("the manual", () => {
  it("links only to pages and headings that exist", () => {
    const isBroken = ({ target, anchor }) =>
      !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
    const broken = ["README.md", ...pages].flatMap(linksOf).filter(isBroken);
    assert.deepEqual(
      broken.map(({ place }) => place),
      [],
    );
  });

  it("has every page in the README's index", () => {
    const indexed = linksOf("README.md").map(({ target }) => target);
    assert.deepEqual(
      pages.filter((page) => !indexed.includes(page)),
      [],
    );
  });

  it("names only source files that exist", () => {
    const named = pages.flatMap((page) => proseOf(page).match(/(?<=`)(lib|native|test|bench)\/[\w./-]+(?=`)/g) ?? []);
    assert.deepEqual(
      named.filter((path) => !existsSync(join(ROOT, path))),
      [],
    );
  });
});
