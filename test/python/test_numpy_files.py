"""Has NumPy open every kind of array that speechtok writes, and speechtok read the kinds that NumPy writes."""

import shutil

import numpy as np
import torch
from support import ROOT, CommandTest, arrays_of

GOLDEN = ROOT / "test/golden/ssl"
CASE = GOLDEN / "hubert-base-kmeans"
ENCODER = ["--encoder", CASE / "encoder.pt", "--layer", 2]
WIDTH = 48


def rows_of(path):
    return [[int(token) for token in line.split()] for line in path.read_text().splitlines()]


class NumpyFiles(CommandTest):
    def speechtok(self, *arguments, status=0):
        return super().speechtok(*arguments, status=status, quiet=False, cwd=GOLDEN)

    def assert_holds(self, path, expected, empty):
        """`expected` has each utterance's array, and `empty` is an array of no frames."""
        if path.suffix == ".npz":
            pairs = list(zip(arrays_of(path), expected, strict=True))
        else:
            self.assertEqual(rows_of(path.with_suffix(".len")), [[len(array)] for array in expected])
            pairs = [(np.load(path, mmap_mode=mode), np.concatenate([empty, *expected])) for mode in (None, "r")]
        for actual, wanted in pairs:
            self.assertEqual((actual.dtype, actual.shape), (empty.dtype, wanted.shape))
            np.testing.assert_allclose(actual, wanted, rtol=0, atol=1e-4)

    def two_codebooks(self):
        """The second has one code at the origin and the rest far away, so its token is known: that code's."""
        checkpoint = torch.load(CASE / "repcodec.pkl")
        weights = checkpoint["model"]["repcodec"]
        embed = torch.full_like(weights["quantizer.codebook.layers.0.embed"], 1e3)
        embed[:, 5] = 0
        weights["quantizer.codebook.layers.1.embed"] = embed
        torch.save(checkpoint, self.folder / "two.pkl")
        return self.folder / "two.pkl"

    def test_tokens_and_features_open_with_a_row_set_aside_and_as_an_empty_shard(self):
        kinds = [
            (["features"], "features.npz", np.empty((0, WIDTH), np.float32)),
            (["tokenize", "--quantizer", CASE / "km.bin"], "tokens-kmeans.npz", np.empty(0, np.int64)),
        ]
        for command, golden, empty in kinds:
            for suffix in (".npy", ".npz"):
                with self.subTest(golden=golden, suffix=suffix):
                    run = [*command, "gone.flac", "audio", *ENCODER, "--out", self.folder / f"{{shard}}{suffix}"]
                    self.speechtok(*run, "--shard", "0/1", status=3)
                    self.assert_holds(self.folder / f"0{suffix}", [empty, *arrays_of(CASE / golden)], empty)
                    self.speechtok(*run, "--shard", "0/20")
                    self.assert_holds(self.folder / f"0{suffix}", [], empty)

    def test_a_dump_opens_and_so_does_an_empty_one(self):
        for shards, expected in ((1, arrays_of(CASE / "features.npz")), (20, [])):
            self.speechtok("dump-hubert-feature", ".", "test", CASE / "encoder.pt", 2, shards, 0, self.folder)
            self.assert_holds(self.folder / f"test_0_{shards}.npy", expected, np.empty((0, WIDTH), np.float32))

    def test_several_codebooks_are_all_written(self):
        model = self.two_codebooks()
        expected = [np.stack([first, np.full_like(first, 5)]) for first in arrays_of(CASE / "tokens-repcodec.npz")]
        empty = np.empty((0, 2), np.int64)
        for name, arrays in (("x.npz", expected), ("x.npy", [array.T for array in expected])):
            self.speechtok("tokenize", "audio", *ENCODER, "--quantizer", model, "--out", self.folder / name)
            self.assert_holds(self.folder / name, arrays, empty)

        flags = ["--model", model, "--tsv_path", "test.tsv", "--n_shard", 2, "--out_dir", self.folder]
        self.speechtok("repcodec", CASE / "upstream", *flags)
        lines = (self.folder / "tokens").read_text().splitlines()[1:]
        columns = [[[int(token) for token in column.split()] for column in line.split("\t")[1:]] for line in lines]
        self.assertEqual(columns, [array.tolist() for array in expected])

    def test_features_that_numpy_saved_get_the_nearest_centre(self):
        features = np.load(CASE / "upstream/test_0_2.npy")
        shutil.copyfile(CASE / "upstream/test_0_2.len", self.folder / "x_0_1.len")
        centres = np.random.default_rng(0).standard_normal((20, WIDTH)).astype(np.float32)
        np.save(self.folder / "centres.npy", centres)
        for dtype, order, version in ((np.float16, "C", 1), (np.float32, "F", 2), (np.float64, "C", 3)):
            with self.subTest(dtype=dtype, order=order, version=version):
                saved = features.astype(dtype, order=order)
                with (self.folder / "x_0_1.npy").open("wb") as file:
                    np.lib.format.write_array(file, saved, version=(version, 0))
                self.speechtok("dump-km-label", self.folder, "x", self.folder / "centres.npy", 1, 0, self.folder)
                nearest = np.square(saved.astype(np.float64)[:, None] - centres).sum(-1).argmin(-1)
                self.assertEqual(np.concatenate(rows_of(self.folder / "x_0_1.km")).tolist(), nearest.tolist())
