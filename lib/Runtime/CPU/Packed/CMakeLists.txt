target_sources(qrt_cpu PRIVATE
  PackedGemm.cpp
  Repack.cpp
  Rows.cpp)
