target_sources(qrt_cpu PRIVATE
  Blocks.cpp
  DirectMatmul.cpp
  Layer.cpp
  Matmul.cpp
  Outliers.cpp
  PanelLayout.cpp
  RightOperand.cpp
  Stager.cpp
  Streams.cpp
  Threads.cpp)
