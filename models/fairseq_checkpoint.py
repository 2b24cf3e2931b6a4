"""Reads fairseq checkpoints, and Microsoft's WavLM files, which descend from them. Neither toolkit is needed."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from config_fields import Fields
from encoder_checkpoint import EncoderCheckpoint, Naming, strip_prefix
from torch_files import ExportError, Record, load_checkpoint, members, tensors_of
from wav2vec2_model import Activation, Architecture, ConvShape, PositionStyle

PRETRAINED_TYPES = ("wav2vec2", "hubert", "data2vec_audio")
FINE_TUNED_PREFIXES = {
    "wav2vec_ctc": "w2v_encoder.w2v_model.",
    "hubert_ctc": "w2v_encoder.w2v_model.",
    "wav2vec_seq2seq": "encoder.w2v_model.",
    "hubert_seq2seq": "encoder.w2v_model.",
}
ACTIVATIONS: dict[str, Activation] = {
    "gelu": "gelu",
    "gelu_accurate": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "relu": "relu",
}
DEFAULT_CONVS = "[(512,10,5)] + [(512,3,2)] * 4 + [(512,2,2)] * 2"
INTERPOLATION = re.compile(r"\$\{(\.*)([\w.]+)\}")
MAX_INTERPOLATIONS = 32
MAX_CONVS = 64


@dataclass(frozen=True)
class Run:
    """One training run's config: dicts, Namespaces or omegaconf nodes. A flat one is its own model and task section."""

    path: Path
    root: object

    @property
    def model(self) -> Fields:
        return self.section("model")

    @property
    def task(self) -> Fields:
        return self.section("task")

    @property
    def type(self) -> str:
        return str(self.model.get("_name") or self.model.get("arch", ""))

    def section(self, name: str) -> Fields:
        keys = [name] if members(self.resolve(["model"])) else []
        return Fields(self.path, lambda field: self.resolve([*keys, field]))

    def resolve(self, keys: list[str], followed: int = 0) -> object:
        value = unwrap(self.root)
        for depth, key in enumerate(keys):
            value = unwrap(members(value).get(key))
            if isinstance(value, str) and "${" in value:
                reference = INTERPOLATION.fullmatch(value)
                value = None
                if reference and followed < MAX_INTERPOLATIONS:
                    # One dot is the section that holds the field, and each further dot goes up by one.
                    base = keys[: max(0, depth + 1 - len(reference[1]))] if reference[1] else []
                    value = self.resolve([*base, *reference[2].split(".")], followed + 1)
                if value is None:
                    raise ExportError(f"{self.path} has {'.'.join(keys)} as a reference that cannot be resolved.")
        return value


def unwrap(node: object) -> object:
    if isinstance(node, Record) and node.module.startswith("omegaconf."):
        node = members(node).get("_content", members(node).get("_val"))
    # An enum is pickled as a call of its class on the value, or as getattr(class, name).
    if isinstance(node, Record) and not members(node) and node.args and isinstance(node.args[-1], str):
        return node.args[-1]
    return None if isinstance(node, str) and node == "???" else node


def read_fairseq(path: Path) -> EncoderCheckpoint:
    saved = members(load_checkpoint(path))
    # As in fairseq, `args` wins where both are set.
    outer = pretraining = Run(path, saved.get("args") or saved.get("cfg"))
    if "dims" in saved:
        raise ExportError(f"{path} is a Whisper model, which has no export. Give the file itself to speechtok.")
    if not members(outer.root):
        raise ExportError(f"{path} has no fairseq config. For a Hugging Face model, name its folder.")
    prefix = FINE_TUNED_PREFIXES.get(outer.type, "")
    if prefix:
        pretraining = Run(path, outer.model.get("w2v_args"))
        if not members(pretraining.root):
            raise ExportError(
                f"{path} leaves its architecture to another file (w2v_path), and a path in a checkpoint is never "
                "opened. Copy that file's config into w2v_args, or use the model's Hugging Face version."
            )
    net = read_architecture(pretraining)
    return EncoderCheckpoint(
        source=str(path),
        net=net,
        naming=naming_for(net),
        weights=strip_prefix(tensors_of(saved.get("model")), prefix),
        sample_rate=outer.task.size("sample_rate", pretraining.task.size("sample_rate", 16000)),
        normalize=outer.task.flag("normalize", pretraining.task.flag("normalize", False)),
        normalize_eps=1e-5,
    )


def read_architecture(run: Run) -> Architecture:
    model = run.model
    is_wavlm = not run.type and model.get("relative_position_embedding") is not None
    if run.type not in PRETRAINED_TYPES and not is_wavlm:
        raise ExportError(f"{run.path} is a {run.type!r} model. Use wav2vec 2.0, HuBERT, data2vec-audio or WavLM.")
    if model.get("layer_type", "transformer") != "transformer":
        raise model.wrong("layer_type", "transformer; nothing else can be exported")
    if model.flag("quantize_input", False):
        raise model.wrong("quantize_input", "false; nothing else can be exported")
    convs = read_convs(model)
    width = model.size("encoder_embed_dim", 768)
    stages, kernel = model.size("pos_conv_depth", 1), model.size("conv_pos", 128)
    single: PositionStyle = "batch_norm" if model.flag("conv_pos_batch_norm", False) else "weight_norm"
    return Architecture(
        convs=convs,
        conv_bias=model.flag("conv_bias", False),
        conv_layer_norm=model.choice("extractor_mode", "default", {"default": False, "layer_norm": True}),
        crop_multiple=model.size("crop_seq_to_multiple", 1) if run.type == "wav2vec2" else 1,
        feature_norm=True,
        projection=run.type == "data2vec_audio" or convs[-1].channels != width,
        position_style="stacked" if stages > 1 else single,
        position_stages=stages,
        position_kernel=max(3, kernel // stages) if stages > 1 else kernel,
        position_groups=model.size("conv_pos_groups", 16),
        blocks=model.size("encoder_layers", 12),
        width=width,
        feed_forward_width=model.size("encoder_ffn_embed_dim", 3072),
        heads=model.size("encoder_attention_heads", 12),
        pre_norm=model.flag("layer_norm_first", False),
        activation=model.choice("activation_fn", "gelu", ACTIVATIONS),
        norm_eps=1e-5,
        buckets=model.size("num_buckets", 320) if model.flag("relative_position_embedding", False) else 0,
        max_distance=model.size("max_distance", 1280),
    )


def read_convs(model: Fields) -> tuple[ConvShape, ...]:
    try:
        layers = evaluate(ast.parse(str(model.get("conv_feature_layers", DEFAULT_CONVS)).strip(), mode="eval").body)
        if layers and all(isinstance(size, int) and size > 0 for layer in layers for size in layer):
            return tuple(ConvShape(*layer) for layer in layers)
    except (SyntaxError, TypeError, ValueError, RecursionError):
        pass
    raise model.wrong("conv_feature_layers", f"a list of up to {MAX_CONVS} (channels, kernel, stride)")


def evaluate(node: ast.expr) -> Any:
    """Whole numbers, lists, tuples, + and *. fairseq hands the same text to eval."""
    match node:
        case ast.Constant(value=int(number)):
            return number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [evaluate(item) for item in items]
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return evaluate(left) + evaluate(right)
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            repeated, times = sorted((evaluate(left), evaluate(right)), key=lambda value: isinstance(value, int))
            if isinstance(repeated, int) or len(repeated) * times <= MAX_CONVS:
                return repeated * times
    raise ValueError("not a list of conv layers")


def naming_for(net: Architecture) -> Naming:
    position = {"weight_norm": "0", "batch_norm": "1", "stacked": "{}.0"}[net.position_style]
    return Naming(
        conv="feature_extractor.conv_layers.{}.0",
        conv_norm="feature_extractor.conv_layers.{}." + ("2.1" if net.conv_layer_norm else "2"),
        feature_norm="layer_norm",
        projection="post_extract_proj",
        position_conv=f"encoder.pos_conv.{position}",
        position_norm="encoder.pos_conv.0",
        attention="self_attn",
        attention_norm="self_attn_layer_norm",
        expand="fc1",
        contract="fc2",
        gate="grep_linear",
        gate_scale="grep_a",
        relative_bias="relative_attention_bias",
    )
