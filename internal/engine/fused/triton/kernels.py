"""Every kernel, by the name that package fused launches it under."""

from draw import draw
from experts import experts_product, experts_weight_grad
from flash import flash_forward, flash_key_grads, flash_query_grads
from paged import merge_splits, paged_attention
from pointers import BF16
from project import project

KERNELS = {
    "draw": draw,
    "experts_product": experts_product,
    "experts_weight_grad": experts_weight_grad,
    "flash_forward": flash_forward,
    "flash_key_grads": flash_key_grads,
    "flash_query_grads": flash_query_grads,
    "merge_splits": merge_splits,
    "paged_attention": paged_attention,
    "project": project,
    "project_rounded": project,
}

# The buffers whose type is not the one in the kernel's signature.
OTHER_TYPES = {"project_rounded": {"partials": BF16}}
