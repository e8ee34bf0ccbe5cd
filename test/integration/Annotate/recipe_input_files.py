"""Writes recipes that are misspelt, badly pasted or huge."""

from pathlib import Path

HEAD, CHOICES = "version: 1\n", "{a,b}" * 10
for name, text in {
    "observer": HEAD + "rules:\n  - kind: linear\n    observer: Entrpy\n",
    "percent": HEAD + "observer: percentile:0.999\n",
    "fence": "```yaml\n" + HEAD + "```\n",
    "space": "version:\xa01\nqat: true\n",
    "tab": HEAD + "rules:\n  - kind: linear\n\tqat: true\n",
    "crlf": "version: 1\r\ninputs:\r\n",
    "cr": "version: 1\rinputs:\r",
    "braces": HEAD + f"rules:\n- name: '{CHOICES}{'[a]' * 300_000}'\n  qat: true\n",
    "rules": HEAD + "rules:\n" + f"- {{name: '{CHOICES}', qat: true}}\n" * 1000,
    "inherited": HEAD
    + f"scheme: 'W8A8{' ' * 10**6}'\nobserver: percentile:99.{'0' * 10**6}\nrules:\n"
    + "- qat: true\n" * 20_000
    + "- qat: last\n",
    "line": "{version: 1, rules: [" + f"{{qat: true}},{' ' * 200}" * 50_000 + "{qat: last}]}",
}.items():
    Path(f"{name}.yaml").write_bytes(text.encode())
