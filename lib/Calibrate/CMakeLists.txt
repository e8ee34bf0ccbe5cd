qgraph_add_library(QGraphCalibrate USES_IR SOURCES
  Calibrate.cpp
  Fingerprint.cpp
  Functions.cpp
  Histogram.cpp
  ObservedRun.cpp
  Observer.cpp
  RangeSearch.cpp
  Sampling.cpp
  Statistics.cpp
  Step.cpp
  SteppedRun.cpp
  LINK QGraphExecution)
