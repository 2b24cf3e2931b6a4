"""Reads a Hugging Face encoder from a folder or from the Hub. transformers is not needed."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from config_fields import Fields
from encoder_checkpoint import EncoderCheckpoint, Naming, strip_prefix
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch_files import ExportError, load_checkpoint, tensors_of
from wav2vec2_model import Activation, Architecture, ConvShape, PositionStyle

MODEL_TYPES = {name: name for name in ("wav2vec2", "hubert", "data2vec-audio", "wavlm")}
ACTIVATIONS: dict[str, Activation] = {
    "gelu": "gelu",
    "gelu_python": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_accurate": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
}
FIRST_KEY = "feature_extractor.conv_layers.0.conv.weight"
# Offline, a file that is not cached may or may not exist. Without these, the normalisation would be a guess.
NEEDED_OFFLINE = ("config.json", "preprocessor_config.json")

# Gives the local path of one of a model's files, or None if it has no such file.
Finder = Callable[[str], Path | None]


def read_folder(folder: Path) -> EncoderCheckpoint:
    return read_model(str(folder), lambda name: folder / name if (folder / name).is_file() else None)


def read_hub(repository: str) -> EncoderCheckpoint:
    def download(name: str) -> Path | None:
        try:
            return Path(hf_hub_download(repository, name))
        except LocalEntryNotFoundError as error:
            known_absent = try_to_load_from_cache(repository, name) is not None
            if known_absent or name not in NEEDED_OFFLINE:
                return None
            raise ExportError(f"{name} of {repository} is not cached, and the Hub can't be reached.") from error
        except EntryNotFoundError:
            return None
        except Exception as error:  # The Hub's errors have no common base, and change with its HTTP library.
            reason = str(error).partition("\n")[0]
            raise ExportError(f"{repository} is not a local path, and the Hub did not give it ({reason}).") from error

    return read_model(repository, download)


def read_model(source: str, find: Finder) -> EncoderCheckpoint:
    config = read_json(find("config.json"))
    if config is None:
        raise ExportError(f"No config.json was found for {source}. Name a Hugging Face model or a fairseq checkpoint.")
    net = read_architecture(Fields(source, config.get))
    # transformers 5 saves a processor's feature extractor inside the processor's own file, and looks there first.
    processor = read_json(find("processor_config.json")) or {}
    extractor = processor.get("feature_extractor") or read_json(find("preprocessor_config.json"))
    if not isinstance(extractor, dict):
        # In fairseq's recipes, the models with layer norms in the front end are those trained on normalised audio.
        extractor = {"do_normalize": net.conv_layer_norm}
        print(f"{source} has no preprocessor_config.json. Assuming 16000 Hz and {extractor}.", file=sys.stderr)

    weights = read_weights(source, find)
    prefixes = [key.removesuffix(FIRST_KEY) for key in weights if key.endswith(FIRST_KEY)]
    if len(prefixes) != 1:
        raise ExportError(f"{source} holds {len(prefixes)} encoders. Save the one to export alone.")
    audio = Fields(source, extractor.get)
    return EncoderCheckpoint(
        source=source,
        net=net,
        naming=naming_for(net),
        weights=strip_prefix(weights, prefixes[0]),
        sample_rate=audio.size("sampling_rate", 16000),
        normalize=audio.flag("do_normalize", True),
        normalize_eps=1e-7,
    )


def read_json(path: Path | None) -> dict[str, Any] | None:
    if path is None:
        return None
    try:
        fields = json.loads(path.read_bytes())
    except ValueError as error:
        raise ExportError(f"{path} has malformed JSON ({error}). Download it again.") from error
    if not isinstance(fields, dict):
        raise ExportError(f"{path} does not map names to values. Download it again.")
    return fields


def read_weights(source: str, find: Finder) -> dict[str, Tensor]:
    for name in ("model.safetensors", "pytorch_model.bin"):
        if path := find(name):
            return read_weights_file(path)
        if index := read_json(find(f"{name}.index.json")):
            weights: dict[str, Tensor] = {}
            for shard in sorted({str(shard) for shard in index.get("weight_map", {}).values()}):
                path = find(shard) if Path(shard).name == shard else None
                if path is None:
                    raise ExportError(f"{source} lists the shard {shard!r}, which is not a file of its own folder.")
                weights |= read_weights_file(path)
            return weights
    raise ExportError(f"{source} has neither model.safetensors nor pytorch_model.bin. Download its PyTorch weights.")


def read_weights_file(path: Path) -> dict[str, Tensor]:
    if path.suffix != ".safetensors":
        return tensors_of(load_checkpoint(path))
    try:
        return load_file(path)
    except SafetensorError as error:
        raise ExportError(f"{path} is cut short or damaged ({error}). Download it again.") from error


def read_architecture(config: Fields) -> Architecture:
    """Each field counts only for the model types whose class reads it: converted configs carry others along."""
    kind = config.choice("model_type", "", MODEL_TYPES)
    is_data2vec = kind == "data2vec-audio"
    for field in ("adapter_attn_dim", "add_adapter"):
        if config.get(field):
            raise config.wrong(field, "unset, since adapters cannot be exported")
    if config.choice("feat_extract_activation", "gelu", ACTIVATIONS) != "gelu":
        raise config.wrong("feat_extract_activation", "gelu; nothing else can be exported")
    widths = config.sizes("conv_dim", [512] * 7)
    kernels = config.sizes("conv_kernel", [10, 3, 3, 3, 3, 2, 2])
    strides = config.sizes("conv_stride", [5, 2, 2, 2, 2, 2, 2])
    if not len(widths) == len(kernels) == len(strides):
        raise config.wrong("conv_dim", "as long as conv_kernel and conv_stride")
    has_batch_norm = kind == "hubert" and config.flag("conv_pos_batch_norm", False)
    single: PositionStyle = "batch_norm" if has_batch_norm else "weight_norm"
    # For data2vec this field counts the stages; for the other types it is the kernel.
    position_size = config.size("num_conv_pos_embeddings", 5 if is_data2vec else 128)
    return Architecture(
        convs=tuple(map(ConvShape, widths, kernels, strides)),
        conv_bias=config.flag("conv_bias", False),
        conv_layer_norm=is_data2vec or config.choice("feat_extract_norm", "group", {"group": False, "layer": True}),
        crop_multiple=1,
        feature_norm=kind != "hubert" or config.flag("feat_proj_layer_norm", True),
        projection=True,
        position_style="stacked" if is_data2vec else single,
        position_stages=position_size if is_data2vec else 1,
        position_kernel=config.size("conv_pos_kernel_size", 19) if is_data2vec else position_size,
        position_groups=config.size("num_conv_pos_embedding_groups", 16),
        blocks=config.size("num_hidden_layers", 12),
        width=config.size("hidden_size", 768),
        feed_forward_width=config.size("intermediate_size", 3072),
        heads=config.size("num_attention_heads", 12),
        pre_norm=not is_data2vec and config.flag("do_stable_layer_norm", False),
        activation=config.choice("hidden_act", "gelu", ACTIVATIONS),
        norm_eps=config.number("layer_norm_eps", 1e-5),
        buckets=config.size("num_buckets", 320) if kind == "wavlm" else 0,
        max_distance=config.size("max_bucket_distance", 800),
    )


def naming_for(net: Architecture) -> Naming:
    return Naming(
        conv="feature_extractor.conv_layers.{}.conv",
        conv_norm="feature_extractor.conv_layers.{}.layer_norm",
        feature_norm="feature_projection.layer_norm",
        projection="feature_projection.projection",
        position_conv="encoder.pos_conv_embed." + ("layers.{}.conv" if net.position_style == "stacked" else "conv"),
        position_norm="encoder.pos_conv_embed.batch_norm",
        attention="attention",
        attention_norm="layer_norm",
        expand="feed_forward.intermediate_dense",
        contract="feed_forward.output_dense",
        gate="gru_rel_pos_linear",
        gate_scale="gru_rel_pos_const",
        relative_bias="rel_attn_embed",
    )
