target_sources(qrt_cpu PRIVATE
  ConvLayer.cpp
  Sliding.cpp
  Winograd.cpp)
