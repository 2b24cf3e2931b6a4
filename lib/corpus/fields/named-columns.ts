// What --columns says.

import { quote, usageError } from "../../core/index.js";
import type { CorpusOptions } from "../../core/options.js";
import { type Role, TIME_ROLES, UNITS, type Unit, VOCABULARY } from "./vocabulary.js";

export interface NamedColumns {
  /** The column of each field that is named. An empty name says that the corpus does not have that field. */
  roles: Partial<Record<Role, { name: string; unit?: Unit }>>;
  /** For a list without a header: the names of its columns, in order. An empty name is a column to pass over. */
  header?: string[];
}

/** @throws {@link SpeechError} `INVALID_ARGUMENT` */
export function parseColumns(given: NonNullable<CorpusOptions["columns"]>): NamedColumns {
  const items: readonly string[] =
    typeof given === "string"
      ? given.split(",")
      : Array.isArray(given)
        ? given
        : Object.entries(given).map((pair) => pair.join("="));
  const refuse = (problem: string) => usageError(`--columns ${items.join(",")}: ${problem}`);
  const byPosition = !items.some((item) => item.includes("="));
  const columns: NamedColumns = byPosition ? { roles: {}, header: [] } : { roles: {} };
  for (const item of items) {
    const equals = item.indexOf("=");
    if (!byPosition && equals < 0) {
      throw refuse("Give only pairs, as in audio=source,text=target, or only names, as in audio,speaker,,text.");
    }
    const column = withUnit(item.slice(equals + 1).trim());
    const role = byPosition ? column.name : item.slice(0, equals).trim();
    columns.header?.push(column.name);
    if (!isRole(role)) {
      if (byPosition) continue;
      throw refuse(`There is no field ${quote(role)}. The fields are ${Object.keys(VOCABULARY).join(", ")}.`);
    }
    if (columns.roles[role]) throw refuse(`${role} is named twice. Name one column for it.`);
    columns.roles[role] = TIME_ROLES.some((time) => time === role) ? column : { name: item.slice(equals + 1).trim() };
  }
  if (byPosition && !columns.roles.audio && !columns.roles.id) {
    throw refuse("One of the columns must be audio or id. For a file with a header, give pairs, as in text=words.");
  }
  return columns;
}

function isRole(name: string): name is Role {
  return Object.hasOwn(VOCABULARY, name);
}

/** Reads `t0:ms`. */
function withUnit(text: string): { name: string; unit?: Unit } {
  const colon = text.lastIndexOf(":");
  const unit = colon < 0 ? undefined : UNITS.get(text.slice(colon + 1).toLowerCase());
  return unit === undefined ? { name: text } : { name: text.slice(0, colon), unit };
}
