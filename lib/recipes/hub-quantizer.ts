import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { fetchHubFile, type HubOptions } from "./hub.js";
import { HubCache } from "./hub-cache.js";
import { HubClient } from "./hub-client.js";
import { soleQuantizer } from "./quantizer-names.js";

/** The local path of the one quantizer in a Hub repository. Offline, the repository is what the cache holds of it. */
export async function fetchHubQuantizer(name: string, options: HubOptions): Promise<string> {
  const choose = (files: string[]) => soleQuantizer(files, name, `hf://${name}/`);
  const cache = new HubCache(name);
  const cached = cache.commitOf("main");
  const offline = /^(1|on|yes|true)$/i.test(process.env.HF_HUB_OFFLINE ?? "");
  if (cached && offline) return join(cache.snapshot(cached), choose(await readdir(cache.snapshot(cached))));
  const client = new HubClient(name, options.signal);
  const listing = await client.list(await client.commitOf("main"), "");
  return fetchHubFile(name, choose([...listing.keys()]), options);
}
