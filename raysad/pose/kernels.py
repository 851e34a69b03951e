"""What makes the network fast on a CPU: its two main operations, threads and memory."""

import ctypes
import platform
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# `torch.mm` goes to MKL, which leaves AVX-512 unused on AMD processors. oneDNN, which torch also
# ships, runs at twice its speed there, and adds a bias or a second term without another pass.
_HAS_ONEDNN = torch.backends.mkldnn.is_available()
# Elsewhere bfloat16 is emulated, and slower than float32.
HAS_BFLOAT16 = _HAS_ONEDNN and torch.cpu._is_avx512_bf16_supported()


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, and every step would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**29)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)


@contextmanager
def separate_threads() -> Iterator[ThreadPoolExecutor]:
    """torch's threads, as a pool in which each does its own work.

    These products are too small to share. Threads that do share them meet after each one,
    which on a busy machine takes over twice as long.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield pool
    finally:
        torch.set_num_threads(threads)


def product(
    left: Tensor, right: Tensor, plus: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    """`left @ right + plus + bias`, of matrices."""
    if torch.is_grad_enabled() and left.is_cpu:
        return _Product.apply(left, right, plus, bias)
    # oneDNN would first copy a transposed `left`, which pays only for a wide `right`.
    direct = left.is_contiguous() or right.shape[1] >= 64
    if _HAS_ONEDNN and left.is_cpu and direct and left.dtype != torch.float64:
        linear = torch.ops.mkldnn._linear_pointwise
        if plus is None:
            return linear.default(left, right.T, bias, "none", [], "")
        return linear.binary(left, plus, right.T, bias, "add")
    result = left @ right if plus is None else torch.addmm(plus, left, right)
    return result if bias is None else result.add_(bias)


def activated_product(left: Tensor, right: Tensor, bias: Tensor, slope: float) -> Tensor:
    """PReLU of `left @ right + bias`, in one pass. It has no gradient."""
    if _HAS_ONEDNN and left.is_cpu:
        return torch.ops.mkldnn._linear_pointwise(left, right.T, bias, "leaky_relu", [slope], "")
    return functional.leaky_relu_(torch.addmm(bias, left, right), slope)


def prelu(x: Tensor, slope: Tensor) -> Tensor:
    return _Prelu.apply(x, slope) if x.is_cpu else functional.prelu(x, slope.to(x.dtype))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, plus: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(left, right)
        return product(left, right, plus, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        left, right = ctx.saved_tensors
        needed = ctx.needs_input_grad
        return (
            product(gradient, right.T) if needed[0] else None,
            product(left.T, gradient) if needed[1] else None,
            gradient if needed[2] else None,
            gradient.sum(0) if needed[3] else None,
        )


class _Prelu(torch.autograd.Function):
    """torch's own gradient for PReLU is not vectorised."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, slope: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        ctx.slope = slope.item()
        return functional.leaky_relu(x, ctx.slope)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        (x,) = ctx.saved_tensors
        on_slope = torch.dot(gradient.flatten(), x.clamp_max(0).flatten())
        return torch.ops.aten.leaky_relu_backward(gradient, x, ctx.slope, False), on_slope[None]
