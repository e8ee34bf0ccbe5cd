target_sources(qrt_cpu PRIVATE
  Attention.cpp
  ByteOperands.cpp
  CodedRows.cpp
  FewQueries.cpp
  ManyQueries.cpp
  Mask.cpp)
