"""Downloads a SmolLM2 model and converts it for llama.cpp, so that tests can have a real LLM server.

python test/llm_to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct smollm2.gguf
"""

import argparse
import json
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download
from safetensors import safe_open


def add_hyperparameters(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, model_directory):
    tokenizer = json.loads((model_directory / "tokenizer.json").read_bytes())
    token_ids = tokenizer["model"]["vocab"]
    tokens = sorted(token_ids, key=token_ids.get)
    special_tokens = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special_tokens else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(model_directory, load_merges=True).add_to_gguf(writer)
    writer.add_add_bos_token(False)


def add_weights(writer, model_directory, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    with safe_open(model_directory / "model.safetensors", "pt") as tensors:
        for name in tensors.keys():  # noqa: SIM118 (not a dict)
            weights = tensors.get_tensor(name).float().numpy()
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                # Rotary pairs are half a head apart in transformers, and side by side in llama.cpp.
                weights = weights.reshape(-1, 2, head_size // 2, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
            quantization_type = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
            writer.add_tensor(
                names.get_name(name, [".weight"]),
                gguf.quantize(weights, quantization_type),
                raw_dtype=quantization_type,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists")
    file_patterns = ["config.json", "tokenizer*.json", "model.safetensors"]
    model_directory = Path(snapshot_download(arguments.model, allow_patterns=file_patterns))
    config = json.loads((model_directory / "config.json").read_bytes())
    writer = gguf.GGUFWriter(arguments.out, "llama")
    add_hyperparameters(writer, config)
    add_tokenizer(writer, model_directory)
    add_weights(writer, model_directory, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
