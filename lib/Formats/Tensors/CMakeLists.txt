target_sources(QGraphFormats PRIVATE
  ByteSource.cpp
  ElementType.cpp
  Json.cpp
  Npy.cpp
  Safetensors.cpp
  SampleFile.cpp
  Samples.cpp
  StoredArray.cpp
  Tensor.cpp
  TensorFile.cpp
  ZipReader.cpp
  ZipWriter.cpp)
