qgraph_add_library(QGraphSupport
  SOURCES
    DiagnosticPrinter.cpp
    ModelSource.cpp
    OutputFile.cpp
    Progress.cpp
    Tool.cpp
)
