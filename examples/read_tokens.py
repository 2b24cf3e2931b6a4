"""Reads a store, or a .parquet that speechtok wrote: python examples/read_tokens.py tokens/"""

import sys

import pyarrow.parquet

table = pyarrow.parquet.read_table(sys.argv[1], ignore_prefixes=[".", "_", "failures"])
for row in table.select(["id", "tokens"]).to_pylist():
    print(row["id"], len(row["tokens"]), row["tokens"][:8])
