"""RepCodec's training in plain PyTorch, over its checkpoints' keys. It shares no code with the engine."""

import torch
from torch.nn import functional


class Reference:
    def __init__(self, state, config):
        self.model = config["model_params"]
        self.config = config
        self.buffers = {key: value.clone() for key, value in state.items() if key.startswith("quantizer.")}
        self.weights = {key: value.clone().requires_grad_() for key, value in state.items() if key not in self.buffers}
        kind = getattr(torch.optim, config["model_optimizer_type"])
        self.optimizer = kind(self.weights.values(), **config["model_optimizer_params"])
        self.scheduler = torch.optim.lr_scheduler.StepLR(self.optimizer, **config["model_scheduler_params"])

    def conv(self, key, x, stride=1, dilation=1):
        weight, bias = self.weights[f"{key}.weight"], self.weights.get(f"{key}.bias")
        if key.endswith("deconv"):
            return functional.conv_transpose1d(x, weight, bias, stride, (stride + 1) // 2, stride % 2)
        return functional.conv1d(x, weight, bias, stride, (weight.shape[2] - 1) // 2 * dilation, dilation)

    def units(self, block, x, dilations):
        for index, dilation in enumerate(dilations):
            hidden = self.conv(f"{block}.res_units.{index}.conv1.conv", functional.elu(x), dilation=dilation)
            x = x + self.conv(f"{block}.res_units.{index}.conv2", functional.elu(hidden))
        return x

    def encode(self, x):
        x = self.conv("encoder.conv.conv", x)
        for index, stride in enumerate(self.model["enc_strides"]):
            block = f"encoder.conv_blocks.{index}"
            x = self.conv(f"{block}.conv.conv", self.units(block, x, self.model["enc_block_dilations"]), stride)
        return self.conv("projector.project.conv", x)

    def decode(self, x):
        x = self.conv("decoder.conv1.conv", x)
        for index, stride in enumerate(self.model["dec_strides"]):
            block = f"decoder.conv_blocks.{index}"
            x = self.conv(f"{block}.conv.{'conv' if stride == 1 else 'deconv'}", x, stride)
            x = self.units(block, x, self.model["dec_block_dilations"])
        return self.conv("decoder.conv2.conv", x)

    def nearest(self, stage, rows):
        codes = self.buffers[f"quantizer.codebook.layers.{stage}.embed"].T
        winners = torch.cdist(rows.detach().double(), codes.double()).argmin(1)
        return winners, codes[winners]

    def average(self, stage, rows, winners):
        key = f"quantizer.codebook.layers.{stage}"
        size = self.model["codebook_size"]
        membership = functional.one_hot(winners, size).float()
        counts = self.buffers[f"{key}.cluster_size"].lerp_(membership.sum(0), 0.2)
        sums = self.buffers[f"{key}.embed_avg"].lerp_(rows.detach().T @ membership, 0.2)
        self.buffers[f"{key}.embed"] = sums / ((counts + 1e-5) / (counts.sum() + size * 1e-5) * counts.sum())

    def step(self, batch):
        """batch: [crops, width, frames]. Returns the loss."""
        projected = self.encode(batch).transpose(1, 2)
        rest = projected.flatten(0, 1)
        total, commitment = 0, 0
        for stage in range(self.model["codebook_num"]):
            winners, codes = self.nearest(stage, rest)
            self.average(stage, rest, winners)
            commitment = commitment + functional.mse_loss(rest, codes)
            through = rest + (codes - rest).detach()
            total, rest = total + through, rest - through
        rebuilt = self.decode(total.view(projected.shape).transpose(1, 2))
        absolute = self.config["repr_reconstruct_loss_params"]["loss_type"] == "l1"
        error = (functional.l1_loss if absolute else functional.mse_loss)(rebuilt, batch)
        loss = self.config["lambda_repr_reconstruct_loss"] * error + self.config["lambda_vq_loss"] * commitment
        self.optimizer.zero_grad()
        loss.backward()
        if self.config["grad_norm"] > 0:
            torch.nn.utils.clip_grad_norm_(self.weights.values(), self.config["grad_norm"])
        self.optimizer.step()
        self.scheduler.step()
        return loss.item()
