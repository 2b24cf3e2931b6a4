"""Checks what `train` writes, and what `report` finds, against PyTorch, scikit-learn and Hugging Face's tokenizers."""

import json
import subprocess
import unittest

import joblib
import numpy as np
import torch
import yaml
from reference_repcodec import Reference
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.metrics import homogeneity_score
from sklearn.metrics.cluster import contingency_matrix
from support import CLIPS, ROOT, CommandTest, arrays_of
from tokenizers import Tokenizer

CASE = ROOT / "test/golden/ssl/data2vec-repcodec"
MODEL = ["--encoder", CASE / "encoder.pt", "--layer", 3, "--quantizer", CASE / "repcodec.pkl"]
FEATURES = arrays_of(CASE / "features.npz")
TOKENS = arrays_of(CASE / "tokens.npz")
STACKED = np.concatenate(FEATURES)

ORIGINAL = {
    "model_params": yaml.safe_load((CASE / "repcodec.yaml").read_text()),
    "repr_reconstruct_loss_params": {"loss_type": "l2"},
    "lambda_vq_loss": 1.0,
    "lambda_repr_reconstruct_loss": 45.0,
    "model_optimizer_type": "Adam",
    "model_optimizer_params": {"lr": 1e-4, "betas": [0.5, 0.9], "weight_decay": 0.0},
    "model_scheduler_params": {"step_size": 200000, "gamma": 1.0},
    "grad_norm": -1,
}
UNUSUAL = {
    "model_params": ORIGINAL["model_params"]
    | {"enc_strides": [2, 3], "dec_strides": [3, 2], "enc_ratios": [1, 0.5], "dec_ratios": [0.5, 1.5]}
    | {"enc_block_dilations": [1, 3], "dec_block_dilations": [2], "code_dim": 20, "codebook_num": 2},
    "repr_reconstruct_loss_params": {"loss_type": "l1"},
    "lambda_vq_loss": 2.0,
    "lambda_repr_reconstruct_loss": 10.0,
    "model_optimizer_type": "AdamW",
    "model_optimizer_params": {"lr": 2e-3, "weight_decay": 0.5},
    "model_scheduler_params": {"step_size": 4, "gamma": 0.5},
    "grad_norm": 0.5,
}


class TrainingTest(CommandTest):
    def succeed(self, *arguments, **options):
        run = self.speechtok(*arguments, **options)
        return [json.loads(line) for line in run.stdout.splitlines()]


class RepCodec(TrainingTest):
    def batches(self, steps, size):
        """The crops that the command takes."""
        lengths = [len(features) for features in FEATURES]
        script = f"""import {{ Crops }} from "./dist/tasks/train/crops.js";
            console.log(JSON.stringify(new Crops({lengths}, 96, 1337).take(0, {steps * size})));"""
        rows = json.loads(subprocess.check_output(["node", "--input-type=module", "-e", script], cwd=ROOT))
        return torch.from_numpy(np.stack([STACKED[row : row + 96].T for row in rows])).split(size)

    def check_ten_steps(self, config, *flags):
        train = ["train", "repcodec", CASE / "features.npz", "--batch-size", 6, *flags]
        self.succeed(*train, "--steps", 0, "--out", self.folder / "start.pkl")
        reference = Reference(torch.load(self.folder / "start.pkl")["model"]["repcodec"], config)
        out = self.folder / "end.pkl"
        log = self.succeed(*train, "--steps", 10, "--log-every", 1, "--json", "--out", out)
        actual, expected = [line["loss"] for line in log], [reference.step(batch) for batch in self.batches(10, 6)]
        print(f"largest difference in loss: {np.abs(np.subtract(actual, expected)).max():.1e}")
        np.testing.assert_allclose(actual, expected, atol=1e-3, rtol=0)

        checkpoint = torch.load(self.folder / "end.checkpoint.pkl")
        trained = Reference(checkpoint["model"]["repcodec"], config)
        trained.optimizer.load_state_dict(checkpoint["optimizer"]["repcodec"])
        trained.scheduler.load_state_dict(checkpoint["scheduler"]["repcodec"])
        [batch] = self.batches(1, 6)
        for _ in range(2):
            self.assertAlmostEqual(trained.step(batch), reference.step(batch), delta=1e-3)

        final = Reference(torch.load(out)["model"]["repcodec"], config)
        [tokens] = self.arrays("tokenize", CLIPS[0], *MODEL[:4], "--quantizer", out)
        winners, _ = final.nearest(0, final.encode(torch.from_numpy(FEATURES[0].T)).T)
        self.assertGreater(np.mean(np.atleast_2d(tokens)[0] == winners.numpy()), 0.98)

    def test_the_defaults_give_the_losses_of_pytorch(self):
        self.check_ten_steps(ORIGINAL, "--codebook-size", 48)

    def test_so_does_a_config_that_changes_everything(self):
        (self.folder / "config.yaml").write_text(yaml.safe_dump(UNUSUAL))
        self.check_ten_steps(UNUSUAL, "--config", self.folder / "config.yaml")


class KMeansFiles(TrainingTest):
    def test_joblib_opens_an_estimator_as_good_as_scikit_learns(self):
        np.save(self.folder / "train_0_1.npy", STACKED)
        np.savetxt(self.folder / "train_0_1.len", [len(features) for features in FEATURES], fmt="%d")
        self.succeed("learn-kmeans", self.folder, "train", 1, self.folder / "km.bin", 20, "--percent", -1)
        model = joblib.load(self.folder / "km.bin")
        self.assertIsInstance(model, MiniBatchKMeans)
        self.assertIn("n_clusters=20", repr(model))
        self.assertEqual((model.cluster_centers_.shape, model.cluster_centers_.dtype), ((20, 48), np.float32))
        self.assertAlmostEqual(-model.score(STACKED) / model.inertia_, 1, delta=2e-3)
        theirs = [KMeans(20, n_init=1, random_state=seed).fit(STACKED).inertia_ for seed in range(5)]
        self.assertLess(-model.score(STACKED), max(theirs))

        self.succeed("dump-km-label", self.folder, "train", self.folder / "km.bin", 1, 0, self.folder)
        labels = (self.folder / "train_0_1.km").read_text().split()
        self.assertEqual(list(map(int, labels)), model.predict(STACKED).tolist())

    def test_numpy_reads_the_centres_past_the_notes(self):
        out = self.folder / "km.npy"
        self.succeed("train", "kmeans", CASE / "features.npz", "--clusters", 1, "--out", out)
        for mode in (None, "r"):
            np.testing.assert_allclose(np.load(out, mmap_mode=mode), STACKED.mean(0, keepdims=True), atol=1e-5)


class Tokens(TrainingTest):
    def setUp(self):
        super().setUp()
        self.store = self.folder / "store"
        self.succeed("tokenize", *CLIPS, *MODEL, "--out", self.store)

    def test_pnmi_and_purity_are_scikit_learns_in_every_format(self):
        random = np.random.default_rng(0)
        phones = [np.where(random.random(len(row)) < 0.6, row % 7, random.integers(0, 9, len(row))) for row in TOKENS]
        named = list(zip((clip.stem for clip in CLIPS), phones, strict=True))
        files = {
            "100Hz.tsv": "".join(f"{name}\t{','.join(map(str, row.repeat(2)))}\n" for name, row in named),
            "test.phn": "".join(" ".join(map(str, row)) + "\n" for row in phones),
            "test.ctm": "".join(f"{name} 1 {t / 50} 0.02 p{p}\n" for name, row in named for t, p in enumerate(row)),
        }
        (self.folder / "grids").mkdir()
        for name, row in named:
            tier = f'"IntervalTier" "phones" 0 {len(row) / 50} {len(row)}\n'
            tier += "".join(f'{t / 50} {(t + 1) / 50} "p{phone}"\n' for t, phone in enumerate(row))
            (self.folder / f"grids/{name}.TextGrid").write_text(f'"ooTextFile" "TextGrid" 0 9 <exists> 1\n{tier}')
        for name, text in files.items():
            (self.folder / name).write_text(text)

        truth, codes = np.concatenate(phones), np.concatenate(TOKENS)
        shares = contingency_matrix(truth, codes) / len(truth)
        expected = [homogeneity_score(truth, codes), shares.max(0).sum(), shares.max(1).sum()]
        for name in [*files, "grids"]:
            [report] = self.succeed("report", self.store, "--alignments", self.folder / name, "--json", quiet=False)
            actual = [report["phones"][figure] for figure in ("pnmi", "phonePurity", "clusterPurity")]
            np.testing.assert_allclose(actual, expected, rtol=1e-9, err_msg=name)

    def test_tokenizers_loads_the_bpe_and_gives_the_same_ids(self):
        path = self.folder / "tokenizer.json"
        self.succeed("train", "bpe", self.store, "--vocab-size", 110, "--out", path)
        theirs = Tokenizer.from_file(str(path))
        self.assertEqual(theirs.get_vocab_size(), 110)
        for row, ours in zip(TOKENS, self.succeed("export", self.store, "--bpe", path), strict=True):
            text = "".join(chr(0x4E00 + code) for code in row)
            self.assertEqual(ours["tokens"], theirs.encode(text).ids)
            self.assertLess(len(ours["tokens"]), len(row))
            self.assertEqual(theirs.decode(ours["tokens"]), text)

        theirs.save(str(self.folder / "saved.json"))
        again = self.succeed("export", self.store, "--bpe", self.folder / "saved.json")
        self.assertEqual(again, self.succeed("export", self.store, "--bpe", path))


if __name__ == "__main__":
    unittest.main()
