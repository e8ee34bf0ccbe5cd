qgraph_add_library(QGraphEvaluate USES_IR SOURCES
  BlankSamples.cpp
  Blocks.cpp
  Disturbance.cpp
  Judge.cpp
  Masks.cpp
  Measure.cpp
  Sensitivity.cpp
  Switchboard.cpp
  Switches.cpp
  Work.cpp
  Yardstick.cpp
  LINK QGraphCalibrate)
