"""Exported files, checked by onnx and run by ONNX Runtime."""

import pytest


def session(exporter, folder):
    """A function from inputs to outputs by name, for anything that has `to_onnx`."""
    onnx = pytest.importorskip("onnx")
    runtime = pytest.importorskip("onnxruntime")
    path = folder / "model.onnx"
    exporter.to_onnx(path)
    onnx.checker.check_model(str(path), full_check=True)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    loaded = runtime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [output.name for output in loaded.get_outputs()]
    return lambda inputs: dict(zip(names, loaded.run(None, inputs)))
