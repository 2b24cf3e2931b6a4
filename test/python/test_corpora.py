"""Reads corpora that pyarrow and `datasets` wrote, and has them open stores with kept fields."""

import datetime
import json
import os
import shutil
import unittest

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
from support import CLIPS, ROOT, CommandTest, arrays_of, read

CASE = ROOT / "test/golden/ssl/data2vec-repcodec"
MODEL = [
    *["--encoder", CASE / "encoder.pt", "--layer", 3],
    *["--quantizer", CASE / "repcodec.pkl", "--quantizer-config", CASE / "repcodec.yaml"],
]
TOKENS = [tokens.tolist() for tokens in arrays_of(CASE / "tokens.npz")]
datasets.disable_progress_bars()


class Corpora(CommandTest):
    def rows(self, *arguments):
        return [json.loads(line) for line in self.speechtok("tokenize", *arguments, *MODEL).stdout.splitlines()]

    def write_arrow(self, table, path):
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table, max_chunksize=3)

    def test_a_saved_dictionary_of_datasets_has_its_splits_in_order(self):
        def dataset(*numbers):
            audio = [{"bytes": CLIPS[number].read_bytes(), "path": f"{number}.flac"} for number in numbers]
            plain = datasets.Dataset.from_dict({"audio": audio, "sentence": [f"s{number}" for number in numbers]})
            return plain.cast_column("audio", datasets.Audio(decode=False))

        saved = self.folder / "saved"
        splits = datasets.DatasetDict({"zeta": dataset(0), "train": dataset(1, 2, 3)})
        splits.save_to_disk(saved, num_shards={"zeta": 1, "train": 2})
        expected = [
            {"id": f"{number}", "split": split, "text": f"s{number}", "tokens": TOKENS[number]}
            for number, split in enumerate(["zeta", "train", "train", "train"])
        ]
        self.assertEqual(self.rows(saved, "--keep", "split,text"), expected)
        self.assertEqual(self.rows(saved / "zeta", "--keep", "split,text"), expected[:1])

    def test_samples_and_fields_of_every_type_come_through_parquet_and_arrow(self):
        fields = {
            "big": pa.array([2**60 + 1, 1, None, -3]),
            "day": pa.array([datetime.date(2020, 1, 2)] * 4),
            "flag": pa.array([True, False, None, True]),
            "kind": pa.array(["a", "b", "a", None]).dictionary_encode(),
            "meta": pa.array([{"snr": 1.5, "tags": ["x"]}] * 4),
            "nested": pa.array([[[1], [], None, [2, None]], [], None, [[3]]]),
            "score": pa.array([3.1, 2.7, None, 0.1], pa.float32()),
        }
        expected = [
            {**row, "day": "2020-01-02", "id": f"{number}", "score": score, "tokens": TOKENS[number]}
            for number, (row, score) in enumerate(zip(pa.table(fields).to_pylist(), [3.1, 2.7, None, 0.1], strict=True))
        ]
        expected[0]["big"] = str(2**60 + 1)
        waves = [read(clip) for clip in CLIPS]
        floats = pa.array([{"array": wave, "sampling_rate": 16000} for wave in waves])
        shorts = pa.array([(wave * 32768).astype(np.int16) for wave in waves])
        tables = [
            pa.table({"id": range(4), "audio": floats, **fields}),
            pa.table({"id": range(4), "audio": shorts, "sr": [16000] * 4, **fields}),
        ]
        paths = [self.folder / name for name in ("a.parquet", "b.parquet", "a.arrow", "b.feather")]
        pq.write_table(tables[0], paths[0], row_group_size=3, data_page_size=4096)
        pq.write_table(tables[1], paths[1], data_page_version="2.0", compression="zstd")
        self.write_arrow(tables[0], paths[2])
        pyarrow.feather.write_feather(tables[1], paths[3], compression="uncompressed")
        for path in paths:
            with self.subTest(path.name):
                self.assertEqual(self.rows(path, "--keep", ",".join(fields)), expected)
        self.assertEqual(
            [row["id"] for row in self.rows(paths[0], "--where", "score>=3.1", "--where", "meta.snr>1")], ["0"]
        )

    def test_a_store_that_the_first_release_began_opens_with_kept_fields(self):
        store, corpus = self.folder / "store", self.folder / "corpus"
        shutil.copytree(ROOT / "test/fixtures/store-v1-killed", store)
        corpus.mkdir()
        fields = [{"score": 3, "mixed": 1}, {"score": 2}, {"score": 3.5, "mixed": "n/a"}, {"score": None, "late": True}]
        for number, clip in enumerate(CLIPS):
            os.utime(shutil.copy(clip, corpus / f"{number}.flac"), (1_700_000_000, 1_700_000_000))
            (corpus / f"{number}.json").write_text(json.dumps(fields[number]))
        for shard in ("1/2", "0/2"):
            self.speechtok("tokenize", corpus, *MODEL, "--keep", "all", "--shard", shard, "--out", store)
        self.speechtok("export", store, "--out", self.folder / "export.parquet")
        expected = {
            "score": [3, 2, 3.5, None],
            "mixed": ["1", None, "n/a", None],
            "late": [None, None, None, True],
            "tokens": TOKENS,
        }
        for files in (str(store / "*.parquet"), str(self.folder / "export.parquet")):
            loaded = datasets.load_dataset("parquet", data_files=files, split="train", cache_dir=self.folder / "cache")
            self.assertEqual(loaded.sort("id").select_columns(list(expected)).to_dict(), expected)
        table = pq.read_table(store).sort_by("id")
        self.assertEqual(table.select(list(expected)).to_pydict(), expected)
        self.assertEqual(
            (table.schema.field("score").type, table.schema.field("late").type), (pa.float64(), pa.bool_())
        )


if __name__ == "__main__":
    unittest.main()
