#!/bin/sh
# From speech to BPE ids, with a quantizer of your own: examples/own-tokenizer.sh SPEECH FOLDER [CODES]
# If it is stopped, run it again.
set -eu
speech=$1
folder=$2
codes=${3:-500}

[ -e "$folder/kmeans.npy" ] || speechtok train kmeans "$speech" --clusters "$codes" --out "$folder/kmeans.npy"
speechtok tokenize "$speech" --model "$folder/kmeans.npy" --out "$folder/tokens/"
speechtok report "$folder/tokens/" --html "$folder/report.html"
speechtok train bpe "$folder/tokens/" --dedup --vocab-size $((4 * codes)) --out "$folder/tokenizer.json"
speechtok export "$folder/tokens/" --dedup --bpe "$folder/tokenizer.json" --out "$folder/ids.parquet"
