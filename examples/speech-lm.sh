#!/bin/sh
# From long recordings to a few training steps, and back to sound: examples/speech-lm.sh [RECORDINGS [FOLDER]]
# It needs a Python with torch and datasets.
set -eu
examples=$(dirname "$0")
recordings=${1:-}
folder=${2:-speech-lm}
# In a clone, the command need not be on the PATH.
speechtok=$(command -v speechtok || echo "$examples/../bin/speechtok.js")

if [ -z "$recordings" ]; then
  recordings=$folder/recordings
  mkdir -p "$recordings"
  for talk in 1 2 3 4 5; do cp -p "$examples/../models/probe.flac" "$recordings/talk$talk.flac"; done
fi

echo "== Tokenize, and kill the job once it has saved something" >&2
set -- tokenize "$recordings" --segment vad --max-segment 15 --model mimi --codebooks 8 --out "$folder/tokens/"
SPEECHTOK_SAVE_SECONDS=0.2 "$speechtok" "$@" &
job=$!
while kill -0 "$job" 2>/dev/null && ! ls "$folder"/tokens/*.parquet >/dev/null 2>&1; do sleep 0.2; done
kill -KILL "$job" 2>/dev/null || true
wait "$job" || true
"$speechtok" status "$folder/tokens/"

echo "== The same command goes on" >&2
# Status 3 says that a bad file was set aside, and the rest is done.
"$speechtok" "$@" || [ $? = 3 ]

echo "== Export packed sequences" >&2
"$speechtok" export "$folder/tokens/" --template '0 {audio} 1' --offset 2 --pack 2048 --out "$folder/train.parquet"

echo "== Train" >&2
python3 "$examples/train_speech_lm.py" "$folder/train.parquet"

echo "== Listen to what the model saw" >&2
"$speechtok" decode "$folder/train.parquet" --index 0 --out "$folder/heard.wav"
