qgraph_add_library(QGraphAlgorithms USES_IR SOURCES
  Awq.cpp
  BiasCorrection.cpp
  Chains.cpp
  ChannelScaling.cpp
  Channels.cpp
  Clip.cpp
  Equalize.cpp
  Feedback.cpp
  Gptq.cpp
  Hessians.cpp
  NoiseModel.cpp
  Registry.cpp
  Rescaling.cpp
  Run.cpp
  SmoothQuant.cpp
  WeightMatrix.cpp
  LINK QGraphCalibrate)
# Eigen is only headers, so nothing that links the library needs it.
target_include_directories(QGraphAlgorithms SYSTEM PRIVATE
  $<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>)
