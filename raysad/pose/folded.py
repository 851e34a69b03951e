"""A trained U-Net with everything constant worked out ahead: the same function, in fewer passes."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from raysad.pose.kernels import activated_product, product
from raysad.pose.unet import Layer, Resize, UNet, to_places, walk
from raysad.pose.windows import FUTURE


def _affine(norm: nn.Module, like: Tensor) -> tuple[Tensor, Tensor]:
    """The scale and offset that a batch norm comes to, for each row of `like`."""
    if not isinstance(norm, nn.BatchNorm1d):
        return like.new_ones(len(like)), like.new_zeros(len(like))
    assert norm.running_var is not None and norm.running_mean is not None
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return scale, norm.bias - norm.running_mean * scale


class _FoldedLayer:
    def __init__(self, layer: Layer, dtype: torch.dtype) -> None:
        scale, bias = _affine(layer.channels_norm, layer.channels.weight)
        channels, shortcut = layer.channels.weight.T * scale, None
        if layer.shortcut is not None:
            scale, offset = _affine(layer.shortcut_norm, layer.shortcut.weight)
            shortcut, bias = layer.shortcut.weight.T * scale, bias + offset
        self.widens = layer.before < layer.after
        if self.widens and shortcut is not None:
            channels, shortcut = torch.cat([channels, shortcut]), None
        self.mixing, self.channels = layer.mixing().to(dtype), channels.contiguous().to(dtype)
        self.shortcut = None if shortcut is None else shortcut.contiguous().to(dtype)
        self.bias = (bias if layer.bias is None else bias + layer.bias).to(dtype)
        self.slope = 1 if layer.slope is None else layer.slope.item()

    def __call__(self, x: Tensor, shift: Tensor) -> Tensor:
        # A contiguous shift adds as one long row rather than as many short ones.
        return self._activated(x).view(*x.shape[:2], -1).add_(shift.contiguous())

    def _activated(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, 1)
        if self.shortcut is not None:
            narrow = product(rows, self.channels)
            mixed = product(self.mixing, narrow.view(len(x), -1)).view_as(narrow)
            y = product(rows, self.shortcut, mixed, self.bias)
        else:
            mixed = product(self.mixing, x.flatten(1)).view_as(rows)
            if self.widens:
                # Joining the narrow inputs costs less than two more passes over the wide output.
                joined = torch.cat([mixed, rows], dim=1)
                return activated_product(joined, self.channels, self.bias, self.slope)
            y = product(mixed, self.channels, rows, self.bias)
        return y if self.slope == 1 else functional.leaky_relu_(y, self.slope)


class _FoldedResize:
    def __init__(self, resize: Resize, dtype: torch.dtype) -> None:
        scale, offset = _affine(resize.norm, resize.weight)
        self.weight = (resize.weight * scale[:, None]).to(dtype).repeat(FUTURE, 1, 1)
        self.offset = offset[:, None].to(dtype) if offset.any() else None

    def __call__(self, x: Tensor, skip: Tensor | None) -> Tensor:
        frames = x.view(FUTURE, self.weight.shape[2], -1)
        if skip is None:
            y = torch.bmm(self.weight, frames)
        else:
            y = skip.view(FUTURE, -1, frames.shape[2]).baddbmm_(self.weight, frames)
        return (y if self.offset is None else y.add_(self.offset)).view(-1, *x.shape[1:])


class FoldedUNet:
    @torch.no_grad()
    def __init__(self, unet: UNet, dtype: torch.dtype = torch.float32) -> None:
        self._unet, self._dtype = unet, dtype
        self._stages = [[_FoldedLayer(layer, dtype) for layer in stage] for stage in unet.stages]
        self._resizes = [
            _FoldedResize(each, dtype) for each in unet.resizes if isinstance(each, Resize)
        ]
        self._shifts = unet.shifts.weight.T.contiguous().to(dtype)
        self._shifts_bias = unet.shifts.bias.to(dtype)

    @torch.no_grad()
    def __call__(self, poses: Tensor, condition: Tensor) -> Tensor:
        """As `UNet.forward`. The input is added back at full precision."""
        condition = functional.silu(condition).to(self._dtype)
        shifts = product(condition, self._shifts, bias=self._shifts_bias)
        x = to_places(poses).to(self._dtype)
        x = walk(x, self._stages, self._resizes, shifts.split(self._unet.widths, dim=1)).float()
        return self._unet.output(x, poses)
