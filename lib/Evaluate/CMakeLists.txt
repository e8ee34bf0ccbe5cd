qgraph_add_library(QGraphEvaluate USES_IR SOURCES
  BlankSamples.cpp
  BlockRunner.cpp
  Blocks.cpp
  Masks.cpp
  Measure.cpp
  OutputMetrics.cpp
  Perturbation.cpp
  Sensitivity.cpp
  TunableLayers.cpp
  ValidationSet.cpp
  Work.cpp
  LINK QGraphCalibrate)
