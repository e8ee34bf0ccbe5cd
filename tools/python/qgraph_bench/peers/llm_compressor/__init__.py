"""Runs llm-compressor's GPTQ, in an environment of its own since it needs older packages."""

from pathlib import Path

from qgraph_export.environment import EXPORT, Environment

LLM_COMPRESSOR = Environment(
    "llm-compressor", Path(__file__).resolve().with_name("requirements.txt"), base=EXPORT
)
