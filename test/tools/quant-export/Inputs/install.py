"""Installs an environment without packages over the remains of an interrupted one."""

from pathlib import Path

from qgraph_export.environment import Environment

requirements = Path("requirements.txt").resolve()
requirements.write_text("# None.\n")
environment = Environment("test", requirements)
witness = environment.folder / "witness"

environment.python.parent.mkdir(parents=True)
environment.python.touch()
witness.touch()
assert not environment.is_installed()
environment.install()
assert environment.is_installed() and not witness.exists()

witness.touch()
environment.install()
assert witness.exists()

requirements.write_text("# Other pins.\n")
assert not environment.is_installed()
