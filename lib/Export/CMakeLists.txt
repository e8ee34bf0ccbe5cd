qgraph_add_library(QGraphExport USES_IR SOURCES
  ExportCheckpoint.cpp
  ExportFolder.cpp
  LayerWeight.cpp
  Origins.cpp
  ToUpstream.cpp
  LINK QGraphConvert QGraphFormats QGraphLowering QGraphSupport)
