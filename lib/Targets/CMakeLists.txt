qgraph_add_library(QGraphTargets USES_IR SOURCES
  CPU/CpuTarget.cpp
  CPU/InvokeTransposes.cpp
  CPU/TuneForCpu.cpp
  CUDA/CudaTarget.cpp
  CUDA/EmitCudaCalls.cpp
  CUDA/GpuLoops.cpp
  CUDA/GuardGpuMemory.cpp
  CheckTarget.cpp
  Linalg/LinalgTarget.cpp
  Lower.cpp
  Offload/Ascend.cpp
  Offload/OffloadTarget.cpp
  Offload/Xpu.cpp
  Placement.cpp
  RuntimeTarget.cpp
  Targets.cpp
  LINK QGraphConvert QGraphLowering QGraphSupport)
