"""Fetches a small instruction model from its makers and rewrites it in the format that llama.cpp reads."""

import json
from pathlib import Path

import gguf
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def read_json(name):
    return json.loads(Path(hf_hub_download(REPOSITORY, name)).read_text())


def add_shape(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, config):
    tokenizer = read_json("tokenizer.json")
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_json("tokenizer_config.json")["chat_template"])


def add_weights(writer, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, weight in load_file(hf_hub_download(REPOSITORY, "model.safetensors")).items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # The checkpoint rotates a head's two halves against each other, and llama.cpp neighbouring rows.
            weight = weight.view(-1, 2, head_size // 2, weight.shape[1]).transpose(1, 2).reshape(weight.shape)
        values = weight.half() if weight.dim() == 2 else weight.float()
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), values.numpy())


def gguf_file(folder):
    path = Path(folder) / "smollm2-135m-instruct.gguf"
    if not path.exists():
        config = read_json("config.json")
        partial = path.with_suffix(".partial")
        writer = gguf.GGUFWriter(partial, "llama")
        for add in (add_shape, add_tokenizer, add_weights):
            add(writer, config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        partial.rename(path)
    return path
