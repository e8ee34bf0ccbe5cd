"""What the integration tests share: running the tools, writing models, and references."""
