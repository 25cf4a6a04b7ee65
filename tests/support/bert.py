"""A BERT model from the hub as an encoder's folder. The ONNX graph is written here, around the published weights."""

import json
import shutil
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper, save
from safetensors.numpy import load_file


def onnx_folder(name, parent):
    folder = parent / Path(name).name
    (folder / "1_Pooling").mkdir(parents=True)
    for file in ("tokenizer.json", "config.json", "1_Pooling/config.json"):
        shutil.copy(hf_hub_download(name, file), folder / file)
    config = json.loads((folder / "config.json").read_text())
    save(_Graph(config, load_file(hf_hub_download(name, "model.safetensors"))).model(), folder / "model.onnx")
    return folder


class _Graph:
    def __init__(self, config, weights):
        self.config, self.weights, self.nodes, self.constants = config, weights, [], []

    def model(self):
        ignored = self.op("Sub", self.constant(np.float32(1)), self.op("Cast", "attention_mask", to=TensorProto.FLOAT))
        mask = self.op("Unsqueeze", self.op("Mul", ignored, self.constant(np.float32(-1e4))), self.constant([1, 2]))
        hidden = self.embeddings()
        for number in range(self.config["num_hidden_layers"]):
            hidden = self.layer(f"encoder.layer.{number}", hidden, mask)
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["texts", "tokens"])
            for name in ("input_ids", "attention_mask")
        ]
        output = helper.make_tensor_value_info(hidden, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "bert", inputs, [output], self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)

    def embeddings(self):
        words, places, kinds = (
            self.weights[f"embeddings.{each}_embeddings.weight"] for each in ("word", "position", "token_type")
        )
        # At half precision, since this table is most of a multilingual model.
        looked_up = self.op("Gather", self.constant(words.astype(np.float16)), "input_ids")
        length = self.op("Shape", "input_ids", start=1)
        offsets = self.op("Slice", self.constant(places + kinds[0]), self.constant([0]), length)
        return self.normalised("embeddings", self.op("Cast", looked_up, to=TensorProto.FLOAT), offsets)

    def layer(self, name, hidden, mask):
        heads, width = self.config["num_attention_heads"], self.config["hidden_size"]

        def by_head(part, order):
            projected = self.dense(f"{name}.attention.self.{part}", hidden)
            return self.op("Transpose", self.op("Reshape", projected, self.constant([0, 0, heads, -1])), perm=order)

        scores = self.op("MatMul", by_head("query", [0, 2, 1, 3]), by_head("key", [0, 2, 3, 1]))
        scores = self.op("Add", self.op("Mul", scores, self.constant(np.float32((heads / width) ** 0.5))), mask)
        attended = self.op("MatMul", self.op("Softmax", scores), by_head("value", [0, 2, 1, 3]))
        attended = self.op("Reshape", self.op("Transpose", attended, perm=[0, 2, 1, 3]), self.constant([0, 0, width]))
        attended = self.dense(f"{name}.attention.output.dense", attended)
        hidden = self.normalised(f"{name}.attention.output", attended, hidden)
        widened = self.op("Gelu", self.dense(f"{name}.intermediate.dense", hidden))
        return self.normalised(f"{name}.output", self.dense(f"{name}.output.dense", widened), hidden)

    def dense(self, name, value):
        product = self.op("MatMul", value, self.constant(self.weights[f"{name}.weight"].T))
        return self.op("Add", product, self.constant(self.weights[f"{name}.bias"]))

    def normalised(self, name, *summands):
        scale, bias = (self.constant(self.weights[f"{name}.LayerNorm.{each}"]) for each in ("weight", "bias"))
        epsilon = self.config["layer_norm_eps"]
        return self.op("LayerNormalization", self.op("Add", *summands), scale, bias, epsilon=epsilon)

    def op(self, kind, *inputs, **attributes):
        self.nodes.append(helper.make_node(kind, inputs, [f"node{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self.constants)}"))
        return self.constants[-1].name
