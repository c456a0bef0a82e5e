"""Tuned operators for the CPU and for CUDA GPUs, registered with PyTorch as torch.ops.winnow.*."""

from winnow.ops._broadcast import masked_row_broadcast, masked_row_broadcast_
from winnow.ops._csr import CsrPlan, csr_max

__all__ = ["CsrPlan", "csr_max", "masked_row_broadcast", "masked_row_broadcast_"]
