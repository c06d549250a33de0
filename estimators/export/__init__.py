"""Export to ONNX. Only `to_onnx` imports the modules that need the `onnx` package."""

from .base import Exportable, LinearExport

__all__ = ["Exportable", "LinearExport"]
