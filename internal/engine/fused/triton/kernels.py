"""Every kernel, by the name that package fused launches it under."""

from delta import delta_forward, delta_solve, delta_step
from delta_back import delta_backward, delta_grads
from draw import draw
from experts import experts_product, experts_weight_grad
from flash import flash_forward, flash_key_grads, flash_query_grads
from paged import merge_splits, paged_attention
from pointers import BF16
from project import project

KERNELS = {
    "delta_backward": delta_backward,
    "delta_forward": delta_forward,
    "delta_grads": delta_grads,
    "delta_solve": delta_solve,
    "delta_step": delta_step,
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
