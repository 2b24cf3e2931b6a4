"""Has pyarrow open stores and Parquet files, and NumPy read Megatron's files by their layout."""

import re
import struct
import unittest

import numpy as np
import pyarrow.parquet as pq
import soundfile
from support import CLIPS, ROOT, CommandTest, arrays_of

CASE = ROOT / "test/golden/ssl/data2vec-repcodec"
ENCODER = ["--encoder", CASE / "encoder.pt", "--layer", 3]
MODEL = [*ENCODER, "--quantizer", CASE / "repcodec.pkl", "--quantizer-config", CASE / "repcodec.yaml"]


class Stores(CommandTest):
    def assert_golden(self, table):
        self.assertEqual(table["id"].to_pylist(), [clip.stem for clip in CLIPS])
        self.assertEqual(table["tokens"].to_pylist(), [tokens.tolist() for tokens in arrays_of(CASE / "tokens.npz")])
        self.assertEqual(table["duration"].to_pylist(), [soundfile.info(clip).duration for clip in CLIPS])
        for name, value in (("split", "train"), ("text", None), ("speaker", None)):
            self.assertEqual(table[name].to_pylist(), [value] * len(CLIPS))

    def test_the_folder_and_its_export_are_tables(self):
        store, export, direct = (self.folder / name for name in ("store", "export.parquet", "direct.parquet"))
        for shard in ("1/2", "0/2"):
            self.speechtok("tokenize", *CLIPS, *MODEL, "--shard", shard, "--out", store)
        self.assert_golden(pq.read_table(store, page_checksum_verification=True))
        self.speechtok("export", store, "--out", export)
        self.assert_golden(pq.read_table(export))
        self.assertIn(b"fingerprint", pq.read_metadata(export).metadata[b"speechtok.recipe"])
        self.speechtok("tokenize", *CLIPS, *MODEL, "--out", direct)
        self.assertEqual(direct.read_bytes(), export.read_bytes())

    def test_a_store_with_failures_opens_as_the_manual_says(self):
        store = self.folder / "store"
        self.speechtok("tokenize", *CLIPS, "missing.wav", *MODEL, "--out", store, status=3)
        self.assert_golden(pq.read_table(store, ignore_prefixes=[".", "_", "failures"]))
        self.assert_golden(pq.read_table(sorted(store.glob("*.parquet"))))

    def test_the_manuals_way_to_a_dataset_gives_the_latest_listing_by_split(self):
        store, manifest = self.folder / "store", self.folder / "corpus.csv"
        rows = [f"{clip},{split}" for clip, split in zip(CLIPS, ("train", "validation", "train", "train"), strict=True)]
        for listed in (rows, rows[:3]):
            manifest.write_text("\n".join(["audio,split", *listed]))
            self.speechtok("tokenize", manifest, *MODEL, "--out", store)
        manual = (ROOT / "docs/guides/python.md").read_text()
        self.assertNotRegex(manual, r"load_dataset\([^)]*tokens[/\"]")
        template = re.search(r"speechtok export tokens/ --out '(\S+\.parquet)'", manual)[1]
        self.speechtok("export", store, "--out", template, cwd=self.folder)
        for split, count in (("train", 2), ("validation", 1)):
            path = template.format(split=split)
            self.assertIn(f'"{split}": "{path}"', manual)
            self.assertEqual(pq.read_table(self.folder / path)["split"].to_pylist(), [split] * count)

    def test_an_empty_shard_can_be_mapped_as_megatron_does_and_not_merged_by_mistake(self):
        types = []
        for shard in (0, 1):
            self.speechtok("tokenize", CLIPS[0], *MODEL, "--shard", f"{shard}/2", "--out", self.folder / "{shard}.bin")
            np.memmap(self.folder / f"{shard}.bin", mode="r", order="C")
            types.append(struct.unpack_from("<BQ", (self.folder / f"{shard}.idx").read_bytes(), 17))
        self.assertEqual(sorted(types), [(4, 0), (8, 1)])

    def test_features_are_a_list_for_each_frame_even_across_pages(self):
        store, long = self.folder / "store", self.wav(np.sin(np.arange(16000 * 720) / 7) / 2)
        self.speechtok("features", *CLIPS, long, *ENCODER, "--out", store)
        *rows, last = (np.array(row, np.float32) for row in pq.read_table(store)["features"].to_pylist())
        for actual, expected in zip(rows, arrays_of(CASE / "features.npz"), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-4)
        self.assertGreater(last.size, 2**20)
        np.testing.assert_array_equal(last, self.arrays("export", store)[-1])

    def test_megatron_files_have_a_document_for_each_input(self):
        self.speechtok(
            "tokenize", CLIPS[0], "missing.wav", *CLIPS[1:], *MODEL, "--out", self.folder / "x.bin", status=3
        )
        index, data = ((self.folder / name).read_bytes() for name in ("x.idx", "x.bin"))
        self.assertEqual(struct.unpack_from("<9sQBQQ", index), (b"MMIDIDX\0\0", 1, 8, 5, 6))
        lengths = np.frombuffer(index, "<i4", 5, 34)
        pointers = np.frombuffer(index, "<i8", 5, 34 + lengths.nbytes)
        documents = np.frombuffer(index, "<i8", -1, 34 + lengths.nbytes + pointers.nbytes)
        self.assertEqual(documents.tolist(), [0, 1, 2, 3, 4, 5])
        first, *others = (tokens.tolist() for tokens in arrays_of(CASE / "tokens.npz"))
        sequences = [np.frombuffer(data, "<u2", *place).tolist() for place in zip(lengths, pointers, strict=True)]
        self.assertEqual(sequences, [first, [], *others])


if __name__ == "__main__":
    unittest.main()
