"""w2v-BERT 2.0 to layer 17, with its released weights and a codebook fitted on other speakers."""

from pathlib import Path

from backends import Backends
from codebooks import fit_codebook, nearest
from transformers import Wav2Vec2BertModel

from workloads import Output, Speech, Workload, peers_on
from workloads.w2v_bert import LAYER, MODEL, Encoder, rows_and_mask


def prepare(speech: Speech, folder: Path) -> Workload:
    encoder = ["--encoder", MODEL, "--layer", LAYER]
    centres = fit_codebook(encoder, speech.others(200), folder / "codebook.npy")
    module = Encoder(Wav2Vec2BertModel.from_pretrained(MODEL).requires_grad_(False))
    backends = Backends(module, [rows_and_mask(clip) for clip in speech.others(30)], {0: "n"}, folder)
    peers = peers_on(backends, rows_and_mask, lambda features: Output(features, nearest(features, centres)))
    return Workload(speech.timed, [*encoder, "--quantizer", folder / "codebook.npy"], peers, ["fp32", "fast"])
