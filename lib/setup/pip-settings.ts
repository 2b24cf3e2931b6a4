import { homedir } from "node:os";
import { join } from "node:path";
import { readOrEmpty } from "./files.js";

export interface PipSettings {
  /** The package indexes, in the order to try them. The list is empty if `no-index` is set. */
  indexes: string[];
  /** Folders that may already hold the wheels. */
  findLinks: string[];
  proxy?: string;
  caFile?: string;
  timeoutSeconds?: number;
}

/** Later sections override earlier ones. */
const SECTIONS = ["global", "install", "download"];

/** What `pip download` would take from its configuration files and the environment. */
export function readPipSettings(env = process.env): PipSettings {
  const files = configFiles(env).map(readIni);
  const settings = new Map(SECTIONS.flatMap((section) => files.flatMap((file) => [...(file.get(section) ?? [])])));
  for (const [name, value] of Object.entries(env)) {
    if (name.startsWith("PIP_") && value) settings.set(normalKey(name.slice("PIP_".length)), value);
  }
  const list = (key: string) => settings.get(key)?.split(/\s+/).filter(Boolean) ?? [];
  const noIndex = /^(1|on|yes|true)$/i.test(settings.get("no-index") ?? "");
  return {
    indexes: noIndex ? [] : [settings.get("index-url") || "https://pypi.org/simple", ...list("extra-index-url")],
    findLinks: list("find-links"),
    proxy: settings.get("proxy"),
    caFile: settings.get("cert") || env.REQUESTS_CA_BUNDLE,
    timeoutSeconds: Number(settings.get("timeout") ?? settings.get("default-timeout")) || undefined,
  };
}

/** Lists pip's configuration files. Later ones override earlier ones. */
function configFiles(env: NodeJS.ProcessEnv): string[] {
  if (env.PIP_CONFIG_FILE === "/dev/null") return [];
  const home = env.HOME || homedir();
  const environment = env.VIRTUAL_ENV || env.CONDA_PREFIX;
  return [
    ...(env.XDG_CONFIG_DIRS || "/etc/xdg").split(":").map((folder) => join(folder, "pip/pip.conf")),
    "/etc/pip.conf",
    join(home, ".pip/pip.conf"),
    join(env.XDG_CONFIG_HOME || join(home, ".config"), "pip/pip.conf"),
    ...(environment ? [join(environment, "pip.conf")] : []),
    ...(env.PIP_CONFIG_FILE ? [env.PIP_CONFIG_FILE] : []),
  ];
}

function readIni(path: string): Map<string, Map<string, string>> {
  const sections = new Map<string, Map<string, string>>();
  let section = new Map<string, string>();
  let last: { key: string; indent: number } | undefined;
  // Like pip, skip a file that can't be read.
  for (const line of readOrEmpty(path).split("\n")) {
    const text = line.trim();
    if (text === "" || /^[#;]/.test(text)) continue;
    const indent = line.search(/\S/);
    const heading = /^\[(.+)\]$/.exec(text)?.[1];
    const [, key, value = ""] = /^([^=:]+?)\s*[=:]\s*(.*)$/.exec(text) ?? [];
    if (last && indent > last.indent) {
      section.set(last.key, `${section.get(last.key)} ${text}`.trim());
    } else if (heading) {
      section = sections.get(heading) ?? new Map();
      sections.set(heading, section);
      last = undefined;
    } else if (key) {
      last = { key: normalKey(key), indent };
      section.set(last.key, value);
    }
  }
  return sections;
}

function normalKey(key: string): string {
  return key.toLowerCase().replaceAll("_", "-");
}
