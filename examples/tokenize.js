// Tokenizes files and folders with the default preset: node examples/tokenize.js examples/

import { loadTokenizer, openCorpus } from "speechtok";

const tokenizer = await loadTokenizer();
for await (const result of tokenizer.tokenizeAll(openCorpus(process.argv.slice(2)))) {
  if (result.error) console.error(`${result.id}: ${result.error.message}`);
  else console.log(`${result.id}: ${result.tokens.length} tokens, from ${result.tokens.slice(0, 8).join(" ")}`);
}
await tokenizer.close();
