"""Checks exports for training against `tokenizers`, against layouts written out here, and in their own readers."""

import io
import json
import random
import unittest
import warnings

import datasets
import numpy as np
import pyarrow.parquet as pq
import soundfile
import torch
import webdataset
from huggingface_hub import hf_hub_download
from snac import SNAC
from support import CLIPS, ROOT, SHARED_DATA, CommandTest, arrays_of
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

with warnings.catch_warnings(action="ignore"):
    from megatron.core.datasets.indexed_dataset import IndexedDataset

GPT2 = "openai-community/gpt2"
CODECS = ROOT / "test/golden/codec"
MIMI = ["--codec", CODECS / "mimi-hf/model", "--codebooks", 3]
TEXTS = [
    "Hello there, it's 9:30.",
    "Un café <|endoftext|> noir",
    "你好 <|SPEECH_GENERATION_END|><|s_3|>",
    "<custom_token_3>",
]
AWKWARD = [
    "He said, “don't” — twice… I'LL go; we'VE gone.",
    "  two  spaces\tand a tab\n\nand lines \r\n",
    "naïve Ångström ﬁ ½ ٣٤٥ ²³ 1234567 3.14",
    "next\u0085line\u00a0hard\u2003wide\ufeffmark\u200bzero \u0085 x \ufeff y",
    "👩‍👩‍👧 🇫🇷 𠮷野家 ไทย हिन्दी Привет ΟΔΟΣ",
    "<|endoftext|> </s> [SEP] <s> __proto__ constructor",
    "a" * 300 + " !!!???...,,, $5+3=8 `x` ~^|",
]
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLASA_MARKERS = [
    f"<|{side}_{role}_{end}|>"
    for side in ("TEXT", "SPEECH")
    for role in ("GENERATION", "UNDERSTANDING")
    for end in ("START", "END")
]


def plain_ids(tokenizer, text):
    tokenizer.encode_special_tokens = True
    return tokenizer.encode(text, add_special_tokens=False).ids


def packed(sequences, length):
    rows = [[]]
    for sequence in sequences:
        if sum(map(len, rows[-1])) + len(sequence) > length:
            rows.append([])
        rows[-1].append(sequence)
    return rows


class ExportTest(CommandTest):
    def store(self, model, texts=TEXTS, clips=CLIPS):
        manifest = self.folder / "corpus.jsonl"
        rows = [
            {"id": f"take.{index}", "audio": str(clips[index % len(clips)]), "text": text, "speaker": "Zoë"}
            for index, text in enumerate(texts)
        ]
        manifest.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        self.speechtok("tokenize", manifest, *model, "--out", self.folder / "store")
        return self.arrays("export", self.folder / "store")

    def export(self, name, *flags):
        self.speechtok("export", self.folder / "store", "--out", self.folder / name, *flags)
        return self.folder / name

    def sequences(self, *flags):
        return pq.read_table(self.export("out.parquet", *flags))["input_ids"].to_pylist()

    def from_hub(self, name):
        self.require_on_hub(name, "tokenizer.json")
        return Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))

    def saved(self, tokenizer):
        tokenizer.save(str(self.folder / "tokenizer.json"))
        return self.folder

    def dataset(self, kind, *paths):
        files = [str(path) for path in paths]
        return datasets.load_dataset(kind, data_files=files, split="train", cache_dir=str(self.folder / "cache"))


class TextIds(ExportTest):
    def compare(self, texts, tokenizers):
        self.store(MIMI, texts, [self.wav(np.zeros(800, "float32"))])
        for name, tokenizer in tokenizers.items():
            with self.subTest(name):
                given = name if "/" in name else self.saved(tokenizer)
                rows = self.sequences("--template", "{text}{audio}", "--offset", 10**6, "--text-tokenizer", given)
                for text, row in zip(texts, rows, strict=True):
                    self.assertEqual([id for id in row if id < 10**6], plain_ids(tokenizer, text), repr(text))

    def test_real_transcripts(self):
        files = sorted(SHARED_DATA.glob("librispeech/**/*.trans.txt"))
        if not files:
            self.skipTest(f"{SHARED_DATA} is absent")
        texts = [line.split(" ", 1)[1] for file in files for line in file.read_text().splitlines()]
        self.compare(texts + [text.capitalize() for text in texts], {GPT2: self.from_hub(GPT2)})

    def test_awkward_text_in_each_kind_of_tokenizer(self):
        seeded = random.Random(0)
        texts = AWKWARD + ["x" + "".join(seeded.choices("".join(AWKWARD[:-1]), k=40)) + "y" for _ in range(200)]
        texts = [text.strip() for text in texts]
        steps = {
            "Llama 3": [
                pre_tokenizers.Split(Regex(LLAMA3_WORDS), "isolated"),
                pre_tokenizers.ByteLevel(False, use_regex=False),
            ],
            "prefix space": [pre_tokenizers.ByteLevel(True)],
            "SmolLM": [pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(False)],
            "whitespace": [pre_tokenizers.Whitespace()],
            "punctuation": [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Punctuation(), pre_tokenizers.Digits()],
            "metaspace": [pre_tokenizers.Metaspace()],
        }
        tokenizers = {GPT2: self.from_hub(GPT2)}
        for name, step in steps.items():
            tokenizer = tokenizers[name] = Tokenizer(models.BPE(unk_token="[UNK]"))
            # It is trained on whole texts, so that a word that is cut in the wrong place gets other ids.
            is_of_bytes = isinstance(step[-1], pre_tokenizers.ByteLevel)
            tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(False, use_regex=False) if is_of_bytes else None
            trainer = trainers.BpeTrainer(vocab_size=3000, special_tokens=["[UNK]"], show_progress=False)
            tokenizer.train_from_iterator(texts + [text.replace(" ", "▁") for text in texts], trainer)
            tokenizer.pre_tokenizer = pre_tokenizers.Sequence(step)
            tokenizer.add_tokens([AddedToken("twice", normalized=False)])
        words = tokenizers["words"] = Tokenizer(models.WordLevel({"[UNK]": 0, "naïve": 1, "said": 2}, "[UNK]"))
        words.pre_tokenizer = pre_tokenizers.Whitespace()
        cased = tokenizers["lower case"] = Tokenizer.from_str(tokenizers["whitespace"].to_str())
        cased.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])
        cased.add_tokens(["GONE"])
        self.compare(texts, tokenizers)


class Layouts(ExportTest):
    def test_a_template_in_each_format_and_its_own_reader(self):
        tokenizer, codes = self.from_hub(GPT2), self.store(MIMI)
        size = json.loads((CODECS / "mimi-hf/model/config.json").read_text())["codebook_size"]
        audio = [(70000 + rows.T + size * np.arange(3)).ravel().tolist() for rows in codes]
        expected = [[1, *plain_ids(tokenizer, text), 2, *ids, 50256] for text, ids in zip(TEXTS, audio, strict=True)]
        flags = ["--template", "1 {text} 2 {audio} <|endoftext|>", "--offset", 70000, "--text-tokenizer", GPT2]
        length = max(len(expected[0]) + len(expected[1]), *map(len, expected))
        rows = packed(expected, length)
        self.assertTrue(1 < len(rows) < len(expected))
        for kind, extension in (("parquet", "parquet"), ("json", "jsonl")):
            self.assertEqual(list(self.dataset(kind, self.export(f"a.{extension}", *flags))["input_ids"]), expected)
            table = self.dataset(kind, self.export(f"b.{extension}", *flags, "--pack", length))
            self.assertEqual(list(table["input_ids"]), [[id for each in row for id in each] for row in rows])
            self.assertEqual(list(table["lengths"]), [list(map(len, row)) for row in rows])
            self.assertEqual([id for ids in table["ids"] for id in ids], [f"take.{index}" for index in range(4)])
        recipe = json.loads(pq.read_metadata(self.folder / "b.parquet").metadata[b"speechtok.recipe"])
        self.assertEqual(recipe["sequences"]["vocabSize"], 70000 + 3 * size)
        for name, more, sizes in (("a", [], [1] * 4), ("b", ["--pack", length], list(map(len, rows)))):
            documents = IndexedDataset(str(self.export(f"{name}.bin", *flags, *more).with_suffix("")))
            self.assertEqual([documents[index].tolist() for index in range(len(documents))], expected)
            self.assertEqual(np.diff(documents.document_indices).tolist(), sizes)

    def test_orpheus_and_its_way_back_to_audio(self):
        config = {**json.loads((CODECS / "snac/model/config.json").read_text()), "codebook_size": 4096, "noise": False}
        torch.manual_seed(0)
        model = SNAC(**config).eval().requires_grad_(False)
        (self.folder / "config.json").write_text(json.dumps(config))
        torch.save(model.state_dict(), self.folder / "pytorch_model.bin")
        tokenizer, codes = self.from_hub(GPT2), self.store(["--codec", self.folder])
        kept = []
        for a, b, c in ((rows[0, ::4], rows[1, ::2], rows[2]) for rows in codes):
            frames = []
            for i in range(len(a)):
                if not frames or frames[-1][0] != a[i]:
                    frames.append([a[i], b[2 * i], c[4 * i], c[4 * i + 1], b[2 * i + 1], c[4 * i + 2], c[4 * i + 3]])
            kept.append(np.array(frames))
        self.assertLess(sum(map(len, kept)), sum(rows.shape[1] // 4 for rows in codes))
        audio = [(128266 + 4096 * np.arange(7) + frames).ravel().tolist() for frames in kept]
        for name, prefix in (("orpheus-speakers", "Zoë: "), ("orpheus", "")):
            expected = [
                [
                    128259,
                    128000,
                    *plain_ids(tokenizer, prefix + text),
                    128009,
                    128260,
                    128261,
                    128257,
                    *ids,
                    128258,
                    128262,
                ]
                for text, ids in zip(TEXTS, audio, strict=True)
            ]
            self.assertEqual(self.sequences("--template", name, "--text-tokenizer", GPT2), expected)

        self.speechtok("decode", self.folder / "out.parquet", "--index", 1, "--out", self.folder / "heard.wav")
        levels = [torch.from_numpy(kept[1][:, places].ravel())[None] for places in ([0], [1, 4], [2, 3, 5, 6])]
        heard, _ = soundfile.read(self.folder / "heard.wav", dtype="float32")
        np.testing.assert_allclose(heard, model.decode(levels)[0, 0], atol=1e-4)

    def test_llasa(self):
        case = json.loads((CODECS / "xcodec2/case.json").read_text())["checks"][0]
        plain, codes = self.from_hub(GPT2), self.store(["--codec", CODECS / "xcodec2" / case["codec"]])
        tokenizer = self.from_hub(GPT2)
        # Llasa's scripts add these as ordinary tokens, not as special ones.
        for added, offset in ((LLASA_MARKERS, 128264), ([f"<|s_{code}|>" for code in range(65536)], 50265)):
            tokenizer.add_tokens(added)
            start, end, speak, stop = (
                tokenizer.token_to_id(f"<|{name}_{side}|>")
                for name in ("TEXT_UNDERSTANDING", "SPEECH_GENERATION")
                for side in ("START", "END")
            )
            expected = [
                [start, *plain_ids(plain, text), end, speak, *(offset + row).tolist(), stop]
                for text, row in zip(TEXTS, codes, strict=True)
            ]
            self.assertEqual(self.sequences("--template", "llasa", "--text-tokenizer", self.saved(tokenizer)), expected)


class WebDataset(ExportTest):
    def test_shards_open_in_both_libraries(self):
        self.store(MIMI)
        self.export("x-{part}.tar")
        shard, expected = self.folder / "x-000000.tar", arrays_of(self.folder / "out.npz")
        samples = list(webdataset.WebDataset(str(shard), shardshuffle=False))
        self.assertEqual([sample["__key__"] for sample in samples], [f"take%2E{index}" for index in range(4)])
        for sample, tokens, text in zip(samples, expected, TEXTS, strict=True):
            np.testing.assert_array_equal(np.load(io.BytesIO(sample["npy"])), tokens, strict=True)
            self.assertEqual(json.loads(sample["json"])["text"], text)
        self.assertEqual(list(self.dataset("webdataset", shard)["npy"]), [tokens.tolist() for tokens in expected])


if __name__ == "__main__":
    unittest.main()
