"""Configuration of the lit tests. CMake's lit.site.cfg.py supplies the paths."""

import os
import shlex
from pathlib import Path

import lit.formats

config.name = "QGraph"
config.test_format = lit.formats.ShTest(execute_external=False)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "integration", "unit"]
config.test_source_root = f"{config.qgraph_source_root}/test"
config.test_exec_root = f"{config.qgraph_build_root}/test"

# lit clears the environment. The exporter needs the user's caches, package
# index, proxies and certificates.
KEPT_PREFIXES = ("CUDA_", "HF_", "LD_LIBRARY_PATH", "PIP_", "QGRAPH_", "XDG_", "SSL_CERT_")
KEPT_SUFFIXES = ("_CA_BUNDLE", "_PROXY", "_proxy")
for name, value in os.environ.items():
    if name == "HOME" or name.startswith(KEPT_PREFIXES) or name.endswith(KEPT_SUFFIXES):
        config.environment[name] = value
config.environment["PATH"] = os.pathsep.join(
    [f"{config.qgraph_build_root}/bin", config.llvm_tools_dir, os.environ["PATH"]]
)
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
# lit gives each core a test, so a thread that spins while it waits only slows the other tests.
config.environment["OMP_WAIT_POLICY"] = "passive"
config.environment["OPENBLAS_NUM_THREADS"] = "1"

# A test that computes has its program in %integration, in a folder named like the test's own.
# %python finds the helpers in integration/support, and the packages of tools/python.
integration = f"{config.test_source_root}/integration"
python_path = os.pathsep.join([integration, f"{config.qgraph_source_root}/tools/python"])
python = shlex.join(["env", f"PYTHONPATH={python_path}", config.python])
config.substitutions.append(("%python", python))
config.substitutions.append(("%integration", integration))
config.substitutions.append(("%root", config.qgraph_source_root))
config.substitutions.append(("%build", config.qgraph_build_root))

# Tests of random models give a `sanitized` build a few seeds that the other build leaves out.
config.available_features.update(config.package_features)
configure = [config.cmake, "-GNinja", f"-DMLIR_DIR={config.mlir_dir}"]
configure += [f"-DCMAKE_{name}_COMPILER={path}" for name, path in config.compilers.items()]
config.substitutions.append(("%configure", shlex.join(configure)))
config.substitutions.append(("%cmake", shlex.quote(config.cmake)))
config.substitutions.append(("%cpack", shlex.quote(config.cpack)))

if config.cuda_toolkit:
    config.available_features.add("cuda")
    config.environment["CUDA_HOME"] = config.cuda_toolkit
    config.substitutions.append(("%cuda", shlex.quote(config.cuda_toolkit)))
    if Path("/dev/nvidiactl").exists():
        config.available_features.add("gpu")

# Real models take too long under sanitizers.
data = os.environ.get("QGRAPH_TEST_DATA")
if data and "sanitized" not in config.available_features:
    config.available_features.add("test-data")
    config.substitutions.append(("%data", os.path.realpath(data)))

# The exporter installs its packages on first use, and MLIR_DIR asks for no installs.
if os.environ.get("QGRAPH_TEST_EXPORT", "0" if os.environ.get("MLIR_DIR") else "1") != "0":
    config.available_features.add("export")
