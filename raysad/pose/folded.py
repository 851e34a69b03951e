"""A trained U-Net with everything constant worked out ahead: the same function, in fewer passes."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from raysad.pose.kernels import activated_product, product
from raysad.pose.unet import Layer, Resize, UNet, mix
from raysad.pose.windows import FUTURE


def _affine(norm: nn.Module, like: Tensor) -> tuple[Tensor, Tensor]:
    """The scale and offset that a batch norm comes to, for each row of `like`."""
    if not isinstance(norm, nn.BatchNorm1d):
        return like.new_ones(len(like)), like.new_zeros(len(like))
    assert norm.running_var is not None and norm.running_mean is not None
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return scale, norm.bias - norm.running_mean * scale


class _FoldedLayer:
    def __init__(self, layer: Layer) -> None:
        self.mixing = layer.mixing()
        scale, self.bias = _affine(layer.channels_norm, layer.channels.weight)
        self.channels = (layer.channels.weight.T * scale).contiguous()
        self.shortcut = None
        if layer.shortcut is not None:
            scale, offset = _affine(layer.shortcut_norm, layer.shortcut.weight)
            self.shortcut = (layer.shortcut.weight.T * scale).contiguous()
            self.bias += offset
        if layer.bias is not None:
            self.bias += layer.bias
        self.slope = None if layer.slope is None else layer.slope.item()
        self.stacked = None
        if self.shortcut is not None and layer.before < layer.after:
            self.stacked = torch.cat([self.channels, self.shortcut])

    def __call__(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, 1)
        if self.stacked is not None and self.slope is not None:
            # Joining the narrow inputs costs less than two more passes over the wide output.
            mixed = product(self.mixing, x.view(len(x), -1)).view_as(rows)
            y = activated_product(torch.cat([mixed, rows], 1), self.stacked, self.bias, self.slope)
            return y.view(len(x), x.shape[1], -1)
        if self.shortcut is None:
            y = mix(x, self.mixing, self.channels, rows, self.bias)
        else:
            y = mix(x, self.mixing, self.channels, product(rows, self.shortcut, bias=self.bias))
        if self.slope is not None:
            functional.leaky_relu_(y, self.slope)
        return y.view(len(x), x.shape[1], -1)


class _FoldedResize:
    def __init__(self, resize: Resize) -> None:
        scale, offset = _affine(resize.norm, resize.weight)
        self.weight = (resize.weight * scale[:, None]).expand(FUTURE, -1, -1)
        self.offset = offset[:, None] if offset.any() else None

    def __call__(self, x: Tensor) -> Tensor:
        y = torch.bmm(self.weight, x.view(FUTURE, self.weight.shape[2], -1))
        return (y if self.offset is None else y.add_(self.offset)).view(-1, *x.shape[1:])


class FoldedUNet:
    @torch.no_grad()
    def __init__(self, unet: UNet) -> None:
        self._unet = unet
        self._stages = [[_FoldedLayer(layer) for layer in stage] for stage in unet.stages]
        self._resizes = [_FoldedResize(step) for step in unet.resizes if isinstance(step, Resize)]

    @torch.no_grad()
    def __call__(self, poses: Tensor, condition: Tensor) -> Tensor:
        """As `UNet.forward`. A `condition` of one row serves the whole batch."""
        shifts = self._unet.shifts(functional.silu(condition)).expand(len(poses), -1)
        # Contiguous shifts add as one long row rather than as many short ones.
        parts = (part.contiguous() for part in shifts.split(self._unet.widths, dim=1))
        return self._unet.walk(poses, self._stages, self._resizes, parts)
