qgraph_add_library(QGraphTargets USES_IR SOURCES
  CPU/TuneForCpu.cpp
  CUDA/Gpu.cpp
  Linalg/LinalgTarget.cpp
  Lower.cpp
  Offload/Accelerators.cpp
  Offload/Offload.cpp
  Offload/Placement.cpp
  RuntimeTarget.cpp
  Targets.cpp
  LINK QGraphConvert QGraphLowering QGraphPrepare QGraphSupport)
