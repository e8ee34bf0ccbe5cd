qgraph_add_library(QGraphSchemes USES_IR SOURCES
  A16W8.cpp
  A8W4.cpp
  Encodings.cpp
  Float.cpp
  IntegerCopy.cpp
  KernelBuilder.cpp
  PackedScheme.cpp
  QuantizedForm.cpp
  RowScaledMatmul.cpp
  Scheme.cpp
  StaticScheme.cpp
  Table.cpp
  TransposedConvolution.cpp
  W4A8Dynamic.cpp
  W8A8.cpp
  W8A8Dynamic.cpp
  WNA16.cpp
  LINK QGraphLayers)
