target_sources(qrt_cpu PRIVATE
  PackedGemm.cpp
  Prepare.cpp
  Rows.cpp)
