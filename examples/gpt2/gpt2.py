"""The model and the batches of the example: GPT-2 with random weights."""

import argparse

import torch
from transformers import GPT2Config, GPT2LMHeadModel

SHAPES = {"cpu": [(1, 256), (1, 32)], "cuda": [(8, 1024), (1, 128)], "small": [(2, 24), (1, 7)]}


def options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--small", action="store_true", help="two narrow layers, for a quick test")
    return parser.parse_args()


def load(device, small):
    """GPT-2's smallest size, in float16 on a GPU, and two batches of tokens."""
    torch.manual_seed(0)
    sizes = {"n_layer": 2, "n_embd": 64, "n_head": 2, "vocab_size": 500, "bos_token_id": 0, "eos_token_id": 0}
    model = GPT2LMHeadModel(GPT2Config(**sizes if small else {}))
    model.to(device, torch.float16 if device == "cuda" else torch.float32).eval()
    shapes = SHAPES["small" if small else device]
    return model, [torch.randint(model.config.vocab_size, shape).to(device) for shape in shapes]
